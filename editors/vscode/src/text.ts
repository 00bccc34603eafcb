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

export function showError(error: unknown, ...buttons: string[]): Thenable<string | undefined> {
  return vscode.window.showErrorMessage(withoutLinks(messageOf(error)), ...buttons);
}
