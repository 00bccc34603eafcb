// What the Test Explorer says about a case that did not pass.
import * as vscode from "vscode";
import type { CaseFinished } from "./protocol";
import { toRange } from "./server";

/** All but the label is known once the server has been asked, or the case ran in this window. */
export interface Details extends Partial<Pick<CaseFinished, "expected" | "actual" | "failures">> {
  label: string;
  seconds?: number | null;
  /** Where the case began when its failures were placed. */
  line?: number;
}

/** VS Code prints each message beside a line, so none repeats what the score there says. */
export function messagesOf(
  item: vscode.TestItem,
  { label, expected = "", actual = "", failures = [], line }: Details,
  withDiff: boolean,
): vscode.TestMessage[] {
  const { uri, range: own } = item;
  if (!uri || !own) {
    return [new vscode.TestMessage(label)];
  }
  const moved = line === undefined ? 0 : own.start.line - line;
  const follow = (at: vscode.Position) => at.with(Math.max(at.line + moved, 0));
  const messages = failures
    .filter(({ besideScore }) => !besideScore)
    .map(({ message, range }) => {
      const shown = new vscode.TestMessage(message);
      const { start, end } = toRange(range);
      shown.location = new vscode.Location(uri, new vscode.Range(follow(start), follow(end)));
      return shown;
    });
  if (withDiff && expected !== actual) {
    // VS Code opens a test's last message, and prints a line's first one beside that line.
    const diff = vscode.TestMessage.diff("Expected and actual", expected, actual);
    diff.location = messages[0]?.location;
    messages.push(diff);
  }
  return messages;
}

/** In full, the failures that get no message. */
export function outputOf({ failures = [] }: Details): string {
  const unplaced = failures.filter(({ besideScore }) => besideScore);
  return unplaced.map(({ message }) => `    ${message}\n`).join("");
}
