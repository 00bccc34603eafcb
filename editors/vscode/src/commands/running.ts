// Commands that start and stop runs.
import * as vscode from "vscode";
import type { Server } from "../server";
import { withoutLinks } from "../text";
import {
  activeFile,
  answer,
  type Commands,
  onActiveFile,
  onSelectedCases,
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

export const runCommands: Commands = {
  runCase: onSelectedCases("runCase"),
  runSet: onActiveFile("runSet"),
  runFailed: onActiveFile("runFailed"),
  runOutdated: onActiveFile("runOutdated"),
  rescore: onActiveFile("rescore"),
  rescoreOffline: onActiveFile("rescore", { offline: true }),
  replay: onSelectedCases("replay"),
  replayWithEffects: onSelectedCases("replay", { withEffects: true }),
  runnerCommand,
  cloudRun: onActiveFile("runSet", { cloud: true }),
  cloudStart: onActiveFile("cloudStart"),
  cloudStatus: onActiveFile("cloudStatus"),
  cancel: (server) => server.ask("cancel"),
};
