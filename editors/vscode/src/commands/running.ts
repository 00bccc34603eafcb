// Commands that start and stop runs, and choose how they go.
import * as path from "node:path";
import * as vscode from "vscode";
import type { Server } from "../server";
import { SECTION } from "../settings";
import { withoutLinks } from "../text";
import {
  activeFile,
  answer,
  type Commands,
  onActiveFile,
  onSelectedCases,
  pick,
  touchedCases,
} from "./steps";

/** For the selected cases, or else for the set. */
async function runnerCommand(server: Server): Promise<void> {
  const file = await activeFile(server);
  const argument = { uri: file.uri, caseIds: touchedCases(file).map(({ id }) => id), show: false };
  const { command, cwd } = await server.ask("runnerCommand", argument);
  await answer(vscode.window.showInformationMessage(withoutLinks(`In ${cwd}: ${command}`), "Copy"));
  await vscode.env.clipboard.writeText(command);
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
  runCase: onSelectedCases("runCase"),
  runSet: onActiveFile("runSet"),
  runFailed: onActiveFile("runFailed"),
  runOutdated: onActiveFile("runOutdated"),
  rescore: onActiveFile("rescore"),
  rescoreOffline: onActiveFile("rescore", { offline: true }),
  replay: onSelectedCases("replay"),
  runnerCommand,
  cloudRun: onActiveFile("runSet", { cloud: true }),
  cloudStart: onActiveFile("cloudStart"),
  cloudStatus: onActiveFile("cloudStatus"),
  cancel: (server) => server.ask("cancel"),
  chooseConfig,
  restart: (server) => server.restart(),
  showLog: (server) => server.log.show(),
};
