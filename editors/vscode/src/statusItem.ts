// The status bar's account of the active eval file.
import * as vscode from "vscode";
import type { FileStatus } from "./protocol";
import type { Server } from "./server";
import { withoutIcons } from "./text";

export function registerStatusItem(server: Server): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("evalset", vscode.StatusBarAlignment.Left);
  item.name = "Evalset";
  item.command = {
    title: "Evalset's commands",
    command: "workbench.action.quickOpen",
    arguments: [">Evalset: "],
  };

  function show(status: FileStatus | null): void {
    void vscode.commands.executeCommand("setContext", "evalset.kind", status?.kind);
    void vscode.commands.executeCommand("setContext", "evalset.isRunnable", status?.runnable);
    void vscode.commands.executeCommand("setContext", "evalset.canReplay", status?.canReplay);
    if (!status) {
      item.hide();
      return;
    }
    const context = Object.entries(status.context).map(([name, value]) => `${name}: ${value}`);
    const parts = [...(context.length > 0 ? context : [status.kind]), status.summary];
    const icon = status.running ? "$(sync~spin)" : "$(beaker)";
    item.text = `${icon} ${withoutIcons(parts.filter(Boolean).join(" · "))}`;
    item.tooltip = status.runnable ? `${status.kind}, run with ${status.python}` : status.kind;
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
  return vscode.Disposable.from(item, vscode.window.onDidChangeActiveTextEditor(update));
}
