// Commands that open the case panel, and make the agent's behaviour the expectation.
import * as path from "node:path";
import * as vscode from "vscode";
import type { Server } from "../server";
import {
  activeFile,
  activeProject,
  answer,
  type Commands,
  onActiveFile,
  onSelectedCases,
  selectedCases,
} from "./steps";

async function showPanel(server: Server): Promise<unknown> {
  const position = vscode.window.activeTextEditor?.selection.active;
  return server.ask("showPanel", { uri: (await activeFile(server)).uri, position });
}

async function continueCase(server: Server): Promise<unknown> {
  const file = await activeFile(server);
  return server.ask("showPanel", { uri: file.uri, caseId: selectedCases(file)[0].id, talk: true });
}

async function recordSession(server: Server): Promise<unknown> {
  const { uri } = await activeFile(server);
  const options = { title: "Choose a saved ADK session", filters: { JSON: ["json"] } };
  const session = (await answer(vscode.window.showOpenDialog(options)))[0]?.fsPath ?? "";
  const value = path.basename(session).split(".")[0];
  const name = await answer(vscode.window.showInputBox({ prompt: "Name the new case.", value }));
  const first = await answer(
    vscode.window.showInputBox({
      prompt: "Start from which turn? Earlier ones become history, and cost no model calls.",
      value: "1",
      validateInput: (text) => (/^[1-9]\d*$/.test(text) ? null : "Give a number from 1."),
    }),
  );
  return server.ask("recordSession", { uri, session, name, fromTurn: Number(first) });
}

export const recordCommands: Commands = {
  init: async (server) => server.ask("init", { uri: await activeProject() }),
  showPanel,
  record: onActiveFile("showPanel", { isNew: true, talk: true }),
  continueCase,
  recordSession,
  accept: onActiveFile("accept"),
  acceptCase: onSelectedCases("accept"),
};
