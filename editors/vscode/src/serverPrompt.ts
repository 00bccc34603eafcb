// Says that there is no server, for as long as that is so, and only where evals are written.
import * as vscode from "vscode";
import type { Server } from "./server";
import { setContext } from "./settings";
import { showError } from "./text";

// Only the server can tell an eval file by its content, so names must do here.
const EVAL_FILES = [
  "**/*.evalset.json",
  "**/{eval,test}_config.{json,yaml}",
  "**/eval-sets/*.json",
  "**/agents-cli-manifest.yaml",
];
const AGENT_FILES = ["**/agent.py", "**/root_agent.yaml", "**/uipath.json", "**/project.uiproj"];
const FOREIGN = "**/{node_modules,site-packages}/**";
const DECLINED = "declinedInstalling";

async function holds(globs: string[]): Promise<boolean> {
  const found = await Promise.all(globs.map((g) => vscode.workspace.findFiles(g, FOREIGN, 1)));
  return found.flat().length > 0;
}

function isEvalFile(document: vscode.TextDocument): boolean {
  return EVAL_FILES.some((pattern) => vscode.languages.match({ pattern }, document));
}

export function registerServerPrompt(server: Server, memory: vscode.Memento): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("evalset.server", vscode.StatusBarAlignment.Left);
  item.name = "Evalset Server";
  item.command = "evalset.setUpServer";
  item.backgroundColor = new vscode.ThemeColor("statusBarItem.warningBackground");
  let state: "running" | "missing" | "failed" | undefined;
  let failure: unknown;
  let hasEvals = false;
  let hasOffered = false;

  async function offer(): Promise<void> {
    hasOffered = true;
    const choice = await vscode.window.showInformationMessage(
      "Evalset needs its language server. Install it in a private environment? " +
        "This downloads its dependencies, and leaves your projects as they are.",
      "Install",
      "Not Now",
      "Don't Ask Again",
    );
    if (choice === "Install") {
      await server.restart({ install: true });
    } else if (choice === "Don't Ask Again") {
      await memory.update(DECLINED, true);
    }
  }

  async function explain(): Promise<void> {
    const choice = await showError(failure, "Try Again", "Show Log");
    if (choice === "Try Again") {
      await server.restart({ install: true });
    } else if (choice) {
      server.log.show();
    }
  }

  function show(): void {
    hasEvals ||= vscode.workspace.textDocuments.some(isEvalFile);
    setContext("server", state);
    item.text = `$(warning) Evalset: ${state === "missing" ? "install the server" : "no server"}`;
    if (state === "failed" || (state === "missing" && hasEvals)) {
      item.show();
    } else {
      item.hide();
    }
    if (state === "missing" && hasEvals && !hasOffered && !memory.get(DECLINED)) {
      void offer();
    }
  }

  async function look(): Promise<void> {
    hasEvals = await holds(EVAL_FILES);
    setContext("isAgentProject", hasEvals || (await holds(AGENT_FILES)));
    show();
  }

  server.on("started", () => {
    state = "running";
    show();
  });
  server.on("unavailable", (params) => {
    ({ failure } = params);
    state = failure ? "failed" : "missing";
    show();
    if (failure) {
      void explain();
    }
  });
  server.on("wanted", () => void (state === "missing" ? offer() : explain()));
  void look();
  return vscode.Disposable.from(
    item,
    vscode.workspace.onDidOpenTextDocument(() => state === "missing" && show()),
    vscode.workspace.onDidChangeWorkspaceFolders(look),
    vscode.commands.registerCommand("evalset.setUpServer", () =>
      state === "failed" ? explain() : state === "missing" ? offer() : undefined,
    ),
  );
}
