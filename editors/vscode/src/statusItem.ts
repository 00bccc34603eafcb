// The status bar's account of the active eval file.
import * as vscode from "vscode";
import type { FileStatus, Missing } from "./protocol";
import type { Server } from "./server";
import { setContext } from "./settings";
import { withoutIcons } from "./text";

export function registerStatusItem(server: Server): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("evalset", vscode.StatusBarAlignment.Left);
  item.name = "Evalset";
  item.command = {
    title: "Evalset's commands",
    command: "workbench.action.quickOpen",
    arguments: [">Evalset: "],
  };

  const lack = vscode.window.createStatusBarItem(
    "evalset.missing",
    vscode.StatusBarAlignment.Left,
    1,
  );
  lack.name = "Evalset Set-up";
  lack.command = "evalset.showMissing";
  lack.backgroundColor = new vscode.ThemeColor("statusBarItem.warningBackground");

  function showMissing(missing: Missing | undefined): void {
    if (missing) {
      lack.text = `$(warning) ${withoutIcons(missing.problem)}`;
      lack.tooltip = missing.step;
      lack.show();
    } else {
      lack.hide();
    }
  }

  function show(status: FileStatus | null): void {
    setContext("kind", status?.kind);
    setContext("isRunnable", status?.runnable);
    setContext("runsLocally", status?.runnable && status.runsLocally);
    setContext("canReplay", status?.canReplay);
    setContext("hasChoice", Object.keys(status?.chosen ?? {}).length > 0);
    showMissing(status?.missing[0]);
    if (!status) {
      item.hide();
      return;
    }
    const context = Object.entries(status.context).map(([name, value]) => `${name}: ${value}`);
    const parts = [...(context.length > 0 ? context : [status.kind]), status.summary];
    const icon = status.running ? "$(sync~spin)" : "$(beaker)";
    item.text = `${icon} ${withoutIcons(parts.filter(Boolean).join(" · "))}`;
    item.tooltip =
      status.runsLocally && status.runnable
        ? `${status.kind}, run with ${status.python}`
        : status.kind;
    item.show();
  }

  async function update(): Promise<void> {
    const document = vscode.window.activeTextEditor?.document;
    const status = document ? await server.status(document.uri) : null;
    if (document === vscode.window.activeTextEditor?.document) {
      show(status);
    }
  }

  server.on("started", () => void update());
  server.on("changed", () => void update());
  server.on("stopped", () => show(null));
  return vscode.Disposable.from(item, lack, vscode.window.onDidChangeActiveTextEditor(update));
}
