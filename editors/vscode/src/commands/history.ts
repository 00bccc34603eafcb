// Commands that end in a report of a run, or of two.
import * as vscode from "vscode";
import type { Server } from "../server";
import { activeFile, answer, type Commands, pick, pickSet } from "./steps";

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

interface Pair {
  uri: string;
  runId: string;
  baseRunId: string;
}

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

async function pickPair(server: Server): Promise<Pair> {
  const uri = await chosenSet(server);
  const runs = await server.ask("history", { uri });
  const tooFew = runs.length > 0 ? "This takes two runs, and there is one." : NEVER_RUN;
  const after = await pick(runs.slice(0, -1), "Compare which run?", tooFew);
  const before = await pick(runs.slice(runs.indexOf(after) + 1), "With which earlier run?", tooFew);
  return { uri, runId: after.runId, baseRunId: before.runId };
}

function showComparison(server: Server, pair: Pair): Promise<void> {
  return showPage(server, "compare", `Run ${pair.baseRunId} → ${pair.runId}`, pair);
}

async function pickTarget(uri: string, name: string, formats: typeof FORMATS) {
  const chosen = await answer(vscode.window.showQuickPick(formats, { placeHolder: "As what?" }));
  const folder = vscode.workspace.getWorkspaceFolder(vscode.Uri.parse(uri))?.uri;
  const defaultUri = folder && vscode.Uri.joinPath(folder, `${name}.${chosen.end}`);
  const { fsPath } = await answer(vscode.window.showSaveDialog({ defaultUri }));
  const named = [chosen, ...formats].find(({ end }) => fsPath.toLowerCase().endsWith(`.${end}`));
  const { format } = named ?? chosen;
  return { path: fsPath, format, show: format !== "html" };
}

async function exportRun(server: Server): Promise<void> {
  const uri = await chosenSet(server);
  const runs = await server.ask("history", { uri });
  const { runId } = await pick(runs, "Export which run?", NEVER_RUN);
  const target = await pickTarget(uri, "eval-results", FORMATS);
  await server.ask("export", { uri, runId, ...target });
  if (!target.show) {
    await showPage(server, "showRun", `Run ${runId}`, { uri, runId });
  }
}

async function exportComparison(server: Server): Promise<void> {
  const pair = await pickPair(server);
  const formats = FORMATS.filter(({ format }) => ["html", "markdown", "json"].includes(format));
  const target = await pickTarget(pair.uri, "eval-comparison", formats);
  await server.ask("compare", { ...pair, ...target });
  if (!target.show) {
    await showComparison(server, pair);
  }
}

async function typed(options: vscode.InputBoxOptions): Promise<string> {
  const validateInput = (text: string) => (text.trim() ? undefined : "This cannot be empty.");
  return (await answer(vscode.window.showInputBox({ ...options, validateInput }))).trim();
}

async function runGate(server: Server): Promise<void> {
  const { uri } = await activeFile(server);
  const prompt = "The baseline: a file in the project, or REF:FILE for the one that git has";
  const baseline = await typed({ prompt, value: "evals-baseline.json" });
  const { run_id: runId, cases } = await server.ask("runSet", { uri, baseline });
  if (cases.length > 0) {
    await showPage(server, "showRun", `Run ${runId}`, { uri, runId, baseline });
  }
}

async function runOnModel(server: Server): Promise<void> {
  const { uri } = await activeFile(server);
  const model = await typed({ prompt: "The model for every LLM agent in this run" });
  const isFirst = (await server.ask("history", { uri })).length === 0;
  const { run_id: runId, cases } = await server.ask("runSet", { uri, model, label: model });
  if (cases.length > 0) {
    await showPage(server, isFirst ? "showRun" : "compare", `Run on ${model}`, { uri, runId });
  }
}

export const historyCommands: Commands = {
  history,
  compare: async (server) => showComparison(server, await pickPair(server)),
  export: exportRun,
  exportComparison,
  runGate,
  runOnModel,
};
