// Finds a server that the user has named or installed.
import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { BIN, find, SERVER } from "./programs";
import { expanded, SECTION } from "./settings";

async function configured(): Promise<string | undefined> {
  // VS Code leaves out the workspace's own value until the workspace is trusted.
  const setting = vscode.workspace.getConfiguration(SECTION).get<string>("server.path");
  if (!setting) {
    return undefined;
  }
  const folder = vscode.workspace.isTrusted
    ? vscode.workspace.workspaceFolders?.[0]?.uri
    : undefined;
  const program = expanded(setting, folder).replace(/^~(?=[\\/])/, () => os.homedir());
  const isBareName = path.basename(program) === program;
  const found = await find(isBareName || !folder ? program : path.resolve(folder.fsPath, program));
  if (!found) {
    throw new Error(`The setting evalset.server.path names "${setting}", which is no program.`);
  }
  return found;
}

async function installed(): Promise<string | undefined> {
  const folders = vscode.workspace.isTrusted ? (vscode.workspace.workspaceFolders ?? []) : [];
  for (const folder of folders) {
    const found = await find(path.join(folder.uri.fsPath, ".venv", BIN, SERVER));
    if (found) {
      return found;
    }
  }
  return find(SERVER);
}

export async function findServer(): Promise<string | undefined> {
  return (await configured()) ?? installed();
}
