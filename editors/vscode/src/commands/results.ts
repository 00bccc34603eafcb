// Commands that show what runs found.
import * as vscode from "vscode";
import type { Server } from "../server";
import { activeFile, answer, type Commands, pick, selectedCases } from "./steps";

const DIFF_SCHEME = "evalset-diff";
/** By the end of a file's name. */
const FORMATS = { csv: "csv", xml: "junit", "recording.json": "recording", json: "json" };
const NEVER_RUN = "This file has not been run yet.";

/** Each side of a diff carries its text in its URI, so nothing has to be kept. */
export function registerDiffTexts(): vscode.Disposable {
  return vscode.workspace.registerTextDocumentContentProvider(DIFF_SCHEME, {
    provideTextDocumentContent: (uri) => uri.query,
  });
}

async function diff(server: Server): Promise<void> {
  const file = await activeFile(server);
  const [{ id, name }] = selectedCases(file);
  const texts = await server.ask("diff", { uri: file.uri, caseId: id });
  const sides = (["expected", "actual"] as const).map((side) =>
    vscode.Uri.from({ scheme: DIFF_SCHEME, path: side, query: texts[side] }),
  );
  await vscode.commands.executeCommand("vscode.diff", ...sides, `${name ?? id}: expected ↔ actual`);
}

async function preview(
  server: Server,
  name: "showRun" | "trace" | "compare" | "cloudResults" | "cloudCompare",
  argument: object,
): Promise<void> {
  const report = await server.ask(name, { ...argument, show: false });
  await vscode.commands.executeCommand("markdown.showPreview", vscode.Uri.file(report.path));
}

async function trace(server: Server, fromLens?: object): Promise<void> {
  if (fromLens) {
    return preview(server, "trace", fromLens);
  }
  const file = await activeFile(server);
  await preview(server, "trace", { uri: file.uri, caseId: selectedCases(file)[0].id });
}

async function history(server: Server): Promise<void> {
  const { uri } = await activeFile(server);
  const { runId } = await pick(await server.ask("history", { uri }), "Show which run?", NEVER_RUN);
  await preview(server, "showRun", { uri, runId });
}

async function compare(server: Server): Promise<void> {
  const { uri } = await activeFile(server);
  const earlier = (await server.ask("history", { uri })).slice(1);
  const base = await pick(earlier, "Compare the last run with which?", "This takes two runs.");
  await preview(server, "compare", { uri, baseRunId: base.runId });
}

async function exportRun(server: Server): Promise<void> {
  const { uri } = await activeFile(server);
  const folder = vscode.workspace.getWorkspaceFolder(vscode.Uri.parse(uri))?.uri;
  const { fsPath } = await answer(
    vscode.window.showSaveDialog({
      defaultUri: folder && vscode.Uri.joinPath(folder, "eval-results.csv"),
      filters: { "CSV, JSON, JUnit or a recording": Object.keys(FORMATS) },
    }),
  );
  const format = Object.entries(FORMATS).find(([end]) => fsPath.toLowerCase().endsWith(`.${end}`));
  await server.ask("export", { uri, path: fsPath, format: format?.[1] ?? "json" });
}

async function cloudResults(server: Server): Promise<void> {
  const { uri } = await activeFile(server);
  const runs = await server.ask("cloudRuns", { uri });
  const { cloudRunId } = await pick(runs, "Show which cloud run?", "This set has no cloud runs.");
  await preview(server, "cloudResults", { uri, cloudRunId });
}

async function cloudCompare(server: Server): Promise<void> {
  await preview(server, "cloudCompare", { uri: (await activeFile(server)).uri });
}

export const resultCommands: Commands = {
  diff,
  trace,
  history,
  compare,
  export: exportRun,
  cloudResults,
  cloudCompare,
};
