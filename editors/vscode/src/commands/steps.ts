// What commands share: finding their subject, and asking the user.
import * as vscode from "vscode";
import type { CaseStatus, FileStatus } from "../protocol";
import { type Server, toRange } from "../server";
import { Dismissed, withoutIcons } from "../text";

export type Commands = Record<string, (server: Server, argument?: object) => unknown>;

export async function answer<T>(prompt: Thenable<T | undefined>): Promise<T> {
  const given = await prompt;
  if (given === undefined) {
    throw new Dismissed();
  }
  return given;
}

export async function pick<T extends vscode.QuickPickItem>(
  entries: T[],
  placeHolder: string,
  whenEmpty: string,
): Promise<T> {
  if (entries.length === 0) {
    throw new Error(whenEmpty);
  }
  const items = entries.map((entry) => ({
    label: withoutIcons(entry.label),
    description: entry.description && withoutIcons(entry.description),
    entry,
  }));
  const options = { placeHolder, matchOnDescription: true };
  return (await answer(vscode.window.showQuickPick(items, options))).entry;
}

/** One of the workspace's sets, each named by its path. */
export function pickSet(sets: FileStatus[], question: string): Promise<{ uri: string }> {
  const entries = sets.map(({ uri, summary }) => ({
    uri,
    label: vscode.workspace.asRelativePath(vscode.Uri.parse(uri)),
    description: summary ?? undefined,
  }));
  entries.sort((one, other) => one.label.localeCompare(other.label));
  return pick(entries, question, 'There are no eval sets here. Use "Evalset: Create First Set".');
}

export async function activeFile(server: Server): Promise<FileStatus> {
  const uri = vscode.window.activeTextEditor?.document.uri.toString();
  const status = uri ? await server.ask("status", { uri }) : null;
  if (!status) {
    throw new Error("Open an ADK, agents-cli or UiPath eval file first.");
  }
  return status;
}

/** A command of the server that needs nothing but the active file. */
export function onActiveFile(name: string, argument: object = {}): Commands[string] {
  return async (server) => server.ask(name, { uri: (await activeFile(server)).uri, ...argument });
}

/** A command of the server for the selected cases. */
export function onSelectedCases(name: string, argument: object = {}): Commands[string] {
  return async (server) => {
    const file = await activeFile(server);
    const caseIds = selectedCases(file).map(({ id }) => id);
    return server.ask(name, { uri: file.uri, caseIds, ...argument });
  };
}

/** The cases that the selection touches, the first of which always exists. */
export function selectedCases(file: FileStatus): [CaseStatus, ...CaseStatus[]] {
  const [first, ...others] = touchedCases(file);
  if (!first) {
    throw new Error("There is no case at the cursor.");
  }
  return [first, ...others];
}

export function touchedCases(file: FileStatus): CaseStatus[] {
  const selections = vscode.window.activeTextEditor?.selections ?? [];
  return file.cases.filter(({ range }) => {
    const lines = toRange(range).with({ start: new vscode.Position(range.start.line, 0) });
    return selections.some((selection) => selection.intersection(lines));
  });
}

/** The active file, or else a workspace folder. Either tells the server which project is meant. */
export async function activeProject(): Promise<string> {
  const active = vscode.window.activeTextEditor?.document.uri;
  if (active?.scheme === "file") {
    return active.toString();
  }
  const [only, ...others] = vscode.workspace.workspaceFolders ?? [];
  if (!only) {
    throw new Error("Open a project's folder first.");
  }
  const folder = others.length > 0 ? await answer(vscode.window.showWorkspaceFolderPick()) : only;
  return folder.uri.toString();
}
