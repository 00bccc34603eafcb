// Commands that show, compare and export past runs.
import * as vscode from "vscode";
import type { Server } from "../server";
import { answer, type Commands, pick, pickSet } from "./steps";

/** A name that ends in another format's `end` gets that format. The first that fits counts. */
const FORMATS = [
  { label: "HTML", format: "html", end: "html" },
  { label: "Markdown", format: "markdown", end: "md" },
  { label: "CSV", format: "csv", end: "csv" },
  { label: "JUnit", format: "junit", end: "xml" },
  { label: "Recording to replay", format: "recording", end: "recording.json" },
  { label: "JSON", format: "json", end: "json" },
];
const NEVER_RUN = "This file has not been run yet.";

/** The active set, or else one of the workspace's, since a report may be in front. */
async function chosenSet(server: Server): Promise<string> {
  const active = vscode.window.activeTextEditor?.document.uri;
  const status = active && (await server.status(active));
  if (status?.runnable) {
    return status.uri;
  }
  const sets = await server.ask("sets");
  const only = sets.length === 1 ? sets[0] : undefined;
  return (only ?? (await pickSet(sets, "The runs of which set?"))).uri;
}

async function showPage(
  server: Server,
  name: "showRun" | "compare",
  title: string,
  argument: object,
): Promise<void> {
  const { text } = await server.ask(name, { ...argument, format: "html", show: false });
  const options = { enableFindWidget: true, retainContextWhenHidden: true, localResourceRoots: [] };
  const column = vscode.ViewColumn.Active;
  vscode.window.createWebviewPanel("evalset.report", title, column, options).webview.html = text;
}

async function history(server: Server, fromLens?: { uri?: string }): Promise<void> {
  const uri = fromLens?.uri ?? (await chosenSet(server));
  const { runId } = await pick(await server.ask("history", { uri }), "Show which run?", NEVER_RUN);
  await showPage(server, "showRun", `Run ${runId}`, { uri, runId });
}

async function compare(server: Server): Promise<void> {
  const uri = await chosenSet(server);
  const runs = await server.ask("history", { uri });
  const tooFew = runs.length > 0 ? "This takes two runs, and there is one." : NEVER_RUN;
  const after = await pick(runs.slice(0, -1), "Compare which run?", tooFew);
  const before = await pick(runs.slice(runs.indexOf(after) + 1), "With which earlier run?", tooFew);
  const argument = { uri, runId: after.runId, baseRunId: before.runId };
  await showPage(server, "compare", `Run ${before.runId} → ${after.runId}`, argument);
}

async function exportRun(server: Server): Promise<void> {
  const uri = await chosenSet(server);
  const runs = await server.ask("history", { uri });
  const { runId } = await pick(runs, "Export which run?", NEVER_RUN);
  const chosen = await answer(vscode.window.showQuickPick(FORMATS, { placeHolder: "As what?" }));
  const folder = vscode.workspace.getWorkspaceFolder(vscode.Uri.parse(uri))?.uri;
  const defaultUri = folder && vscode.Uri.joinPath(folder, `eval-results.${chosen.end}`);
  const { fsPath } = await answer(vscode.window.showSaveDialog({ defaultUri }));
  const named = [chosen, ...FORMATS].find(({ end }) => fsPath.toLowerCase().endsWith(`.${end}`));
  const { format } = named ?? chosen;
  await server.ask("export", { uri, runId, path: fsPath, format, show: format !== "html" });
  if (format === "html") {
    await showPage(server, "showRun", `Run ${runId}`, { uri, runId });
  }
}

export const historyCommands: Commands = { history, compare, export: exportRun };
