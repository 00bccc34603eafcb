// The settings that the server is given.
import { PVSC_EXTENSION_ID, PythonExtension } from "@vscode/python-extension";
import * as vscode from "vscode";

export const SECTION = "evalset";

/** For the `when` clauses of package.json. */
export function setContext(name: string, value: unknown): void {
  void vscode.commands.executeCommand("setContext", `${SECTION}.${name}`, value);
}

async function pythonExtension(): Promise<PythonExtension | undefined> {
  if (!vscode.workspace.isTrusted || !vscode.extensions.getExtension(PVSC_EXTENSION_ID)) {
    return undefined;
  }
  return PythonExtension.api().catch(() => undefined);
}

export async function selectedPython(folder?: vscode.Uri): Promise<string | undefined> {
  const environments = (await pythonExtension())?.environments;
  const selected = await environments?.resolveEnvironment(
    environments.getActiveEnvironmentPath(folder),
  );
  return selected?.executable.uri?.fsPath;
}

export async function onDidSelectPython(
  listener: () => void,
): Promise<vscode.Disposable | undefined> {
  return (await pythonExtension())?.environments.onDidChangeActiveEnvironmentPath(listener);
}

export function expanded(value: string, folder?: vscode.Uri): string {
  return folder ? value.replaceAll("${workspaceFolder}", () => folder.fsPath) : value;
}

/** Every default in package.json is empty, which the server takes as not set. */
export async function settingsFor(folder?: vscode.Uri): Promise<Record<string, unknown>> {
  const section = vscode.workspace.getConfiguration(undefined, folder).get<object>(SECTION, {});
  const settings: Record<string, unknown> = { selected_python: await selectedPython(folder) };
  for (const [name, value] of Object.entries(section)) {
    settings[name] = typeof value === "string" ? expanded(value, folder) : value;
  }
  return settings;
}
