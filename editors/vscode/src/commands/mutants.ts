// Commands that test the tests.
import * as vscode from "vscode";
import type { Server } from "../server";
import { activeFile, type Commands, onActiveFile } from "./steps";

async function mutate(server: Server, fromLens?: { show?: boolean }): Promise<unknown> {
  if (!fromLens?.show) {
    return server.ask("mutate", fromLens ?? { uri: (await activeFile(server)).uri });
  }
  const report = await server.ask("mutate", { ...fromLens, show: false });
  return vscode.commands.executeCommand("markdown.showPreview", vscode.Uri.file(report.path));
}

export const mutantCommands: Commands = {
  mutate,
  mutateWithJudges: onActiveFile("mutate", { judge: true }),
  fixSurvivors: onActiveFile("mutate", { fix: true }),
};
