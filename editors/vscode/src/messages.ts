// What the Test Explorer says about a case that did not pass.
import * as vscode from "vscode";
import type { CaseFinished } from "./protocol";
import { toRange } from "./server";

/** All of it is known for a case that ran in this window. */
export interface Details extends Partial<Pick<CaseFinished, "expected" | "actual" | "failures">> {
  label: string;
  error?: string | null;
  seconds?: number | null;
  /** Where the case began when its failures were placed. */
  line?: number;
}

export function messagesOf(
  item: vscode.TestItem,
  { label, error, expected = "", actual = "", failures = [], line }: Details,
  withDiff: boolean,
): vscode.TestMessage[] {
  const moved = item.range && line !== undefined ? item.range.start.line - line : 0;
  const follow = (at: vscode.Position) => at.with(Math.max(at.line + moved, 0));
  const messages = failures.map(({ message, range, besideScore }) => {
    const shown = new vscode.TestMessage(message);
    const { start, end } = toRange(range);
    const place = new vscode.Range(follow(start), follow(end));
    // VS Code would draw it over the score. Without a place, it goes to the case's first line.
    shown.location = item.uri && !besideScore ? new vscode.Location(item.uri, place) : undefined;
    return shown;
  });
  if (messages.length === 0) {
    messages.push(new vscode.TestMessage(error ?? label));
  }
  if (withDiff && expected !== actual) {
    // VS Code opens a test's last message, and prints a line's first one beside that line.
    const diff = vscode.TestMessage.diff("Expected and actual", expected, actual);
    diff.location = messages.find((each) => each.location)?.location;
    messages.push(diff);
  }
  return messages;
}
