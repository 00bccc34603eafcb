// Commands that show what runs found.
import * as vscode from "vscode";
import type { Server } from "../server";
import { activeFile, type Commands, pick, selectedCases } from "./steps";

const DIFF_SCHEME = "evalset-diff";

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
  name: "trace" | "cloudResults" | "cloudCompare",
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
  cloudResults,
  cloudCompare,
};
