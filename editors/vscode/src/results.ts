// Shows every run of the server as a test run, whether a lens or the explorer started it.
import * as vscode from "vscode";
import type { CaseFinished, Notifications } from "./protocol";
import { type Server, toRange } from "./server";
import { forTerminal } from "./text";
import type { Tree } from "./tree";

interface Followed {
  run: vscode.TestRun;
  /** Whether the test run was made for this run alone, and so ends with it. */
  isOwn: boolean;
  unfinished: Set<vscode.TestItem>;
  cancellation: vscode.Disposable;
}

/** A part of a test run that the explorer is about to ask the server for. */
export interface Expected {
  run: vscode.TestRun;
  items: vscode.TestItem[];
}

export class Results {
  /** By the token of the run command. */
  readonly expected = new Map<string, Expected>();
  private readonly followed = new Map<string, Followed>();

  constructor(
    private readonly tree: Tree,
    private readonly server: Server,
    private readonly profile: vscode.TestRunProfile,
  ) {
    server.on("runStarted", (params) => this.start(params));
    server.on("caseFinished", (params) => this.finishCase(params));
    server.on("output", ({ runId, text }) => {
      this.followed.get(runId)?.run.appendOutput(forTerminal(text));
    });
    server.on("runFinished", ({ runId, error }) => this.finish(runId, error));
    server.on("stopped", () => {
      for (const runId of this.followed.keys()) {
        this.finish(runId, "The server stopped during the run.");
      }
    });
  }

  private start({ runId, token, cases }: Notifications["runStarted"]): void {
    const expected = this.expected.get(token ?? "");
    const items = expected?.items ?? cases.map(({ uri, id }) => this.tree.caseItem(uri, id));
    if (!expected && items.length === 0) {
      return; // it could not start, and the server has said why
    }
    const run =
      expected?.run ??
      this.tree.controller.createTestRun(new vscode.TestRunRequest(items, [], this.profile));
    const cancel = () => void this.server.ask("cancel", { runId }).catch(() => undefined);
    const cancellation = run.token.onCancellationRequested(cancel);
    this.followed.set(runId, { run, isOwn: !expected, unfinished: new Set(items), cancellation });
    items.forEach((item) => run.started(item));
  }

  private finishCase(finished: CaseFinished): void {
    const followed = this.followed.get(finished.runId);
    if (!followed) {
      return;
    }
    const { run } = followed;
    const { id, status, seconds } = finished.result;
    const item = this.tree.caseItem(finished.uri, id);
    const duration = seconds === null ? undefined : seconds * 1000;
    followed.unfinished.delete(item);
    this.tree.shown.set(item, status);
    run.appendOutput(forTerminal(`${item.label}  ${finished.label}\n`), undefined, item);
    if (status === "passed") {
      run.passed(item, duration);
    } else if (status === "scored") {
      run.skipped(item); // the only neutral icon: with no threshold, a score of 0 is "scored" too
    } else if (status === "failed") {
      run.failed(item, messagesOf(finished), duration);
    } else {
      run.errored(item, messagesOf(finished), duration);
    }
  }

  private finish(runId: string, error: string | null): void {
    const followed = this.followed.get(runId);
    if (!followed) {
      return;
    }
    const { run, unfinished } = followed;
    this.followed.delete(runId);
    followed.cancellation.dispose();
    if (error) {
      run.appendOutput(forTerminal(`${error}\n`));
    }
    for (const item of unfinished) {
      if (error) {
        run.errored(item, new vscode.TestMessage(error));
      } else {
        run.skipped(item);
      }
    }
    if (followed.isOwn) {
      run.end();
    }
  }
}

function messagesOf(finished: CaseFinished): vscode.TestMessage[] {
  const { result, failures, expected, actual } = finished;
  const messages = failures.map(({ message, range }) => {
    const shown = new vscode.TestMessage(message);
    shown.location = new vscode.Location(vscode.Uri.parse(finished.uri), toRange(range));
    return shown;
  });
  if (messages.length === 0) {
    messages.push(new vscode.TestMessage(result.error ?? finished.label));
  }
  if (result.status === "failed" && expected !== actual) {
    // VS Code opens a test's last message, and prints a line's first one beside that line.
    const diff = vscode.TestMessage.diff("Expected and actual", expected, actual);
    diff.location = messages[0]?.location;
    messages.push(diff);
  }
  return messages;
}
