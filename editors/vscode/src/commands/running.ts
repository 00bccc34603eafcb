// Commands that start and stop runs, and choose how they go.
import * as path from "node:path";
import * as vscode from "vscode";
import type { Server } from "../server";
import { SECTION } from "../settings";
import { activeFile, type Commands, onActiveFile, pick, selectedCases } from "./steps";

async function runCase(server: Server): Promise<unknown> {
  const file = await activeFile(server);
  return server.ask("runCase", { uri: file.uri, caseIds: selectedCases(file).map(({ id }) => id) });
}

async function chooseConfig(server: Server): Promise<void> {
  const { uri } = await activeFile(server);
  const folder = vscode.workspace.getWorkspaceFolder(vscode.Uri.parse(uri));
  if (!folder) {
    throw new Error("The choice is kept in a folder's settings. Open this file's folder first.");
  }
  const configs = (await server.ask("configs", { uri })).map((config) => {
    const relative = path.relative(folder.uri.fsPath, config).replaceAll(path.sep, "/");
    return { label: relative, setting: relative };
  });
  const automatic = {
    label: "Automatic",
    description: "the nearest to each set",
    setting: undefined,
  };
  const { setting } = await pick([automatic, ...configs], "Run with which config?", "");
  await vscode.workspace
    .getConfiguration(SECTION, folder)
    .update("config", setting, vscode.ConfigurationTarget.WorkspaceFolder);
}

export const runCommands: Commands = {
  runCase,
  runSet: onActiveFile("runSet"),
  runFailed: onActiveFile("runFailed"),
  cloudRun: onActiveFile("runSet", { cloud: true }),
  cloudStart: onActiveFile("cloudStart"),
  cloudStatus: onActiveFile("cloudStatus"),
  cancel: (server) => server.ask("cancel"),
  chooseConfig,
  restart: (server) => server.restart(),
  showLog: (server) => server.log.show(),
};
