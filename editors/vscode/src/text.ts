// Keeps users' text and agents' output from being drawn as anything but text.
import * as vscode from "vscode";

/** For labels, where `$(name)` is an icon. */
export function withoutIcons(text: string): string {
  return text.replaceAll("$(", "$\u200b(");
}

/** For the test output, which is a terminal. */
export function forTerminal(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, "\ufffd").replaceAll("\n", "\r\n");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** In a notification, `[text](target)` is a link that may run a command. */
export function withoutLinks(text: string): string {
  return text.replaceAll("](", "] (");
}

/** The user closed a prompt, or has been given one, which ends the command quietly. */
export class Dismissed extends Error {}

export function requireTrust(): void {
  if (!vscode.workspace.isTrusted) {
    throw new Error("This executes the project's code. Trust this workspace to allow it.");
  }
}

/** Resolves to the one of `buttons` that was clicked. */
export async function showError(error: unknown, ...buttons: string[]): Promise<string | undefined> {
  if (error instanceof Dismissed) {
    return undefined;
  }
  const trust = vscode.workspace.isTrusted ? [] : ["Manage Workspace Trust"];
  const message = withoutLinks(messageOf(error));
  const choice = await vscode.window.showErrorMessage(message, ...buttons, ...trust);
  if (choice && trust.includes(choice)) {
    await vscode.commands.executeCommand("workbench.trust.manage");
    return undefined;
  }
  return choice;
}
