// Shows every run of the server as a test run, whether a lens or the explorer started it.
import * as vscode from "vscode";
import type { CaseFinished, Notifications, Usage } from "./protocol";
import type { Server } from "./server";
import { forTerminal } from "./text";
import type { Tree } from "./tree";
import type { Verdicts } from "./verdicts";

interface Followed {
  run: vscode.TestRun;
  /** The sets of a test run that was made for this run alone, and so ends with it. */
  ownSets: Set<vscode.TestItem> | undefined;
  cancellation: vscode.Disposable;
}

/** A part of a test run that the explorer is about to ask the server for. */
export interface Expected {
  run: vscode.TestRun;
  items: vscode.TestItem[];
  /** Set once it has started. */
  cancel?: () => void;
}

/** Empty where no call was counted. */
function bill(usage: Usage): string {
  const parts = Object.entries(usage)
    .filter(([, { calls }]) => calls > 0)
    .map(([role, { calls, tokens }]) => `${role} ${String(calls)} (${String(tokens)} tokens)`);
  return parts.length > 0 ? `Model calls: ${parts.join(", ")}\n` : "";
}

export class Results {
  /** By the token of the run command. */
  readonly expected = new Map<string, Expected>();
  private readonly followed = new Map<string, Followed>();

  constructor(
    private readonly tree: Tree,
    private readonly verdicts: Verdicts,
    private readonly server: Server,
    private readonly profile: vscode.TestRunProfile,
  ) {
    server.on("runStarted", (params) => this.start(params));
    server.on("caseFinished", (params) => this.finishCase(params));
    server.on("output", ({ runId, text }) => this.print(runId, text));
    server.on("runFinished", ({ runId, error, usage }) => {
      this.print(runId, bill(usage));
      void this.finish(runId, error);
    });
    server.on("stopped", () => {
      for (const runId of this.followed.keys()) {
        void this.finish(runId, "The server stopped during the run.");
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
      this.verdicts.begin(new vscode.TestRunRequest(items, [], this.profile), items);
    const cancel = () => void this.server.ask("cancel", { runId }).catch(() => undefined);
    if (expected) {
      expected.cancel = cancel;
    }
    const cancellation = run.token.onCancellationRequested(cancel);
    const ownSets = expected ? undefined : new Set(items.map((item) => item.parent ?? item));
    this.followed.set(runId, { run, ownSets, cancellation });
    items.forEach((item) => run.started(item));
  }

  private print(runId: string, text: string, item?: vscode.TestItem): void {
    const run = this.followed.get(runId)?.run;
    if (run) {
      this.verdicts.print(run, forTerminal(text), item);
    }
  }

  private finishCase(finished: CaseFinished): void {
    const run = this.followed.get(finished.runId)?.run;
    if (run) {
      const item = this.tree.caseItem(finished.uri, finished.result.id);
      this.print(finished.runId, `${item.label}  ${finished.label}\n`, item);
      this.verdicts.finish(run, item, finished);
    }
  }

  private async finish(runId: string, error: string | null): Promise<void> {
    const followed = this.followed.get(runId);
    if (!followed) {
      return;
    }
    if (error) {
      this.print(runId, `${error}\n`);
    }
    const { run, ownSets, cancellation } = followed;
    this.followed.delete(runId);
    cancellation.dispose();
    if (ownSets) {
      await Promise.all([...ownSets].map((set) => this.verdicts.settle(run, set)));
      this.verdicts.end(run);
    }
  }
}
