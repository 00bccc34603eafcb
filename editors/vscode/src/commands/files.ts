// Commands that add, list and remove sets, cases and evaluators.
import * as path from "node:path";
import * as vscode from "vscode";
import { type Server, toRange } from "../server";
import {
  activeFile,
  activeProject,
  answer,
  type Commands,
  onActiveFile,
  pick,
  pickSet,
  selectedCases,
} from "./steps";

async function askName(noun: string): Promise<string | undefined> {
  const prompt = `Name the new ${noun}, or leave this empty.`;
  return (await answer(vscode.window.showInputBox({ prompt }))) || undefined;
}

async function confirmDeleting(uri: string): Promise<void> {
  const name = path.posix.basename(vscode.Uri.parse(uri).path);
  await answer(vscode.window.showWarningMessage(`Delete ${name}?`, { modal: true }, "Delete"));
}

async function pickEvaluator(server: Server, question: string): Promise<string> {
  const evaluators = await server.ask("listEvaluators", { uri: await activeProject() });
  return (await pick(evaluators, question, "This project has no evaluators.")).uri;
}

async function addSet(server: Server): Promise<unknown> {
  return server.ask("addSet", { uri: await activeProject(), name: await askName("set") });
}

async function addCase(server: Server): Promise<unknown> {
  return server.ask("addCase", {
    uri: (await activeFile(server)).uri,
    name: await askName("case"),
  });
}

async function importCases(server: Server): Promise<unknown> {
  const { uri } = await activeFile(server);
  const filters = { Spreadsheets: ["csv", "tsv", "txt", "xlsx", "xlsm", "jsonl", "ndjson"] };
  const [sheet] = await answer(vscode.window.showOpenDialog({ filters, openLabel: "Import" }));
  return server.ask("importCases", { uri, path: sheet?.fsPath });
}

async function addEvaluator(server: Server): Promise<unknown> {
  const uri = await activeProject();
  const types = await server.ask("evaluatorTypes", { uri });
  const { label } = await pick(
    types.map(({ type, description }) => ({ label: type, description })),
    "Add which type of evaluator?",
    "Only UiPath projects have evaluators.",
  );
  return server.ask("addEvaluator", { uri, type: label, name: await askName("evaluator") });
}

async function listSets(server: Server): Promise<void> {
  const { uri } = await pickSet(await server.ask("sets"), "Open which set?");
  await vscode.window.showTextDocument(vscode.Uri.parse(uri));
}

async function listCases(server: Server): Promise<void> {
  const file = await activeFile(server);
  const cases = file.cases.map(({ id, name, label, idRange }) => ({
    label: name ?? id,
    description: label ?? undefined,
    selection: toRange(idRange),
  }));
  const { selection } = await pick(cases, "Go to which case?", "This set has no cases.");
  await vscode.window.showTextDocument(vscode.Uri.parse(file.uri), { selection });
}

async function listEvaluators(server: Server): Promise<void> {
  const uri = await pickEvaluator(server, "Open which evaluator?");
  await vscode.window.showTextDocument(vscode.Uri.parse(uri));
}

async function removeSet(server: Server): Promise<unknown> {
  const { uri } = await activeFile(server);
  await confirmDeleting(uri);
  return server.ask("removeSet", { uri });
}

async function removeCase(server: Server): Promise<unknown> {
  const file = await activeFile(server);
  return server.ask("removeCase", { uri: file.uri, caseId: selectedCases(file)[0].id });
}

async function removeEvaluator(server: Server): Promise<unknown> {
  const uri = await pickEvaluator(server, "Remove which evaluator?");
  await confirmDeleting(uri);
  return server.ask("removeEvaluator", { uri });
}

export const fileCommands: Commands = {
  addSet,
  addCase,
  importCases,
  addEvaluator,
  listSets,
  listCases,
  listEvaluators,
  convert: onActiveFile("convert"),
  removeSet,
  removeCase,
  removeEvaluator,
};
