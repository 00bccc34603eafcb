// Keeps the Test Explorer's icons equal to the server's status, whoever ran the cases.
//
// VS Code takes icons only from test runs, cannot make an outdated result current again, and gives
// a set the worst icon of its cases. So a set that differs is reported in a run of its own.
import * as vscode from "vscode";
import { type Details, messagesOf, outputOf } from "./messages";
import type { CaseFinished, CaseOutcome } from "./protocol";
import type { Server } from "./server";
import { forTerminal } from "./text";
import { caseIdOf, type Row, type Tree } from "./tree";

// Long enough for VS Code to close the run that has just ended, since the last to close wins.
const SETTLING_MS = 150;
// Each correction is an entry in Test Results, so none is made between keystrokes.
const TYPING_MS = 800;
const MOST_DIFFS = 50; // fetched at once for a set

interface Shown {
  status: CaseOutcome | null;
  stale: boolean;
  details: Details;
  /** Undefined once another run has taken the icon over, or VS Code has dropped this one. */
  run: vscode.TestRun | undefined;
}

interface SetState {
  /** By the item's id, as VS Code keeps them. */
  shown: Map<string, Shown>;
  isOutdated: boolean;
  runs: Set<vscode.TestRun>;
}

export class Verdicts {
  private readonly sets = new Map<string, SetState>();
  private readonly printed = new WeakMap<vscode.TestRun, Set<string>>();
  private timer: NodeJS.Timeout | undefined;
  private readonly typing = vscode.workspace.onDidChangeTextDocument(({ document }) => {
    if (document.uri.scheme === "file" && document.languageId.startsWith("json")) {
      clearTimeout(this.timer);
      this.timer = undefined;
      this.soon(TYPING_MS);
    }
  });
  /** What "Rerun Last Run" and "Show Output" should still find after a run of our own. */
  private last = { include: [] as readonly vscode.TestItem[], output: "" };

  constructor(
    private readonly tree: Tree,
    private readonly server: Server,
    private readonly profile: vscode.TestRunProfile,
  ) {
    tree.onDidChange(() => this.soon());
  }

  /** A test run in which `items` are about to run. */
  begin(request: vscode.TestRunRequest, items: vscode.TestItem[]): vscode.TestRun {
    const run = this.createRun(request);
    this.last = { include: request.include ?? items, output: "" };
    for (const item of items) {
      const state = this.stateOf(item.parent ?? item);
      const shown = state.shown.get(item.id);
      state.runs.add(run);
      state.isOutdated = false;
      if (shown) {
        shown.run = undefined;
      }
      run.enqueued(item);
    }
    return run;
  }

  print(run: vscode.TestRun, text: string, item?: vscode.TestItem): void {
    run.appendOutput(text, undefined, item);
    this.last.output += text;
  }

  finish(run: vscode.TestRun, item: vscode.TestItem, finished: CaseFinished): void {
    const { status, seconds } = finished.result;
    const details = { ...finished, seconds, line: item.range?.start.line };
    const row = { item, status, stale: false, label: finished.label };
    // The status on hand is older than this result, and would mark it as outdated.
    Object.assign(this.tree.rows(item.parent ?? item).find((old) => old.item === item) ?? {}, row);
    this.report(run, row, details);
  }

  /** Gives the cases that the run did not reach their earlier verdicts back. */
  async settle(run: vscode.TestRun, set: vscode.TestItem): Promise<void> {
    await this.tree.reload(vscode.Uri.parse(set.id));
    const state = this.stateOf(set);
    if (state.runs.size === 1) {
      const differing = this.tree.rows(set).filter((row) => !this.isShown(state, row));
      differing.forEach((row) => this.report(run, row));
      this.outdate(state, this.tree.rows(set));
    }
  }

  end(run: vscode.TestRun): void {
    run.end();
    this.sets.forEach((state) => state.runs.delete(run));
    clearTimeout(this.timer);
    this.timer = undefined;
    this.soon();
  }

  dispose(): void {
    this.typing.dispose();
    clearTimeout(this.timer);
  }

  private soon(delay = SETTLING_MS): void {
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      this.tree.controller.items.forEach((set) => void this.update(set));
    }, delay);
  }

  private async update(set: vscode.TestItem): Promise<void> {
    const state = this.stateOf(set);
    const rows = this.tree.rows(set);
    this.outdate(state, rows);
    await this.forgetOldDiffs(set, state, rows);
    if (state.runs.size > 0 || this.isUpToDate(state, rows)) {
      return;
    }
    const diffs = await this.diffs(set, state, rows);
    if (state.runs.size > 0 || rows !== this.tree.rows(set) || this.isUpToDate(state, rows)) {
      return; // whatever changed has asked for another update
    }
    const include = this.last.include.filter((item) => this.tree.holds(item));
    const request = new vscode.TestRunRequest(include, [], this.profile, false, true);
    const run = this.createRun(request, `Latest results of ${set.label}`);
    const report = (row: Row) => this.report(run, row, diffs.get(row));
    const known = rows.filter((row) => row.status ?? state.shown.has(row.item.id));
    run.appendOutput(this.last.output);
    // Outdating a set outdates all that has been reported in it, so current cases come after.
    const stale = known.filter((row) => row.stale);
    stale.forEach(report);
    state.isOutdated = stale.length > 0;
    if (state.isOutdated) {
      this.tree.controller.invalidateTestResults(set);
      this.outdate(state, stale);
    }
    known.filter((row) => !row.stale).forEach(report);
    run.end();
    for (const [id, shown] of state.shown) {
      if (!set.children.get(id)) {
        shown.run = undefined;
      }
    }
  }

  private isUpToDate(state: SetState, rows: Row[]): boolean {
    const ids = new Set(rows.map((row) => row.item.id));
    return (
      state.isOutdated === rows.some((row) => row.stale) &&
      [...state.shown].every(([id, shown]) => ids.has(id) || !shown.run) &&
      rows.every(
        (row) => this.isShown(state, row) && row.stale === !!state.shown.get(row.item.id)?.stale,
      )
    );
  }

  private isShown(state: SetState, row: Row): boolean {
    const shown = state.shown.get(row.item.id);
    return shown ? !!shown.run && isSameResult(shown, row) : row.status === null;
  }

  private outdate(state: SetState, rows: Row[]): void {
    const items = [];
    for (const { item, stale } of rows) {
      const shown = state.shown.get(item.id);
      if (stale && shown?.run && !shown.stale) {
        shown.stale = true;
        items.push(item);
      }
    }
    if (items.length > 0) {
      this.tree.controller.invalidateTestResults(items);
    }
  }

  /** An edit can change what a failure expects, and leave its score as it was. */
  private async forgetOldDiffs(set: vscode.TestItem, state: SetState, rows: Row[]): Promise<void> {
    const rescored = rows.filter((row) => row.isRescored && row.status === "failed" && !row.stale);
    const checks = rescored.slice(0, MOST_DIFFS).map(async ({ item }) => {
      const shown = state.shown.get(item.id);
      const argument = { uri: set.id, caseId: caseIdOf(item) };
      const diff = await this.server.ask("diff", argument).catch(() => undefined);
      if (shown && diff && diff.expected !== shown.details.expected) {
        shown.details = { label: "" };
      }
    });
    await Promise.all(checks);
  }

  /** For the failures that no run in this window has reported, such as a re-score's. */
  private async diffs(set: vscode.TestItem, state: SetState, rows: Row[]) {
    const unseen = rows.filter((row) => {
      const shown = state.shown.get(row.item.id);
      return hasMessages(row) && !!row.item.range && !(shown && isSameResult(shown, row));
    });
    const asked = unseen.slice(0, MOST_DIFFS).map(async (row) => {
      const argument = { uri: set.id, caseId: caseIdOf(row.item) };
      const diff = await this.server.ask("diff", argument).catch(() => ({}));
      return [row, { label: row.label, line: row.item.range?.start.line, ...diff }] as const;
    });
    return new Map<Row, Details>(await Promise.all(asked));
  }

  private report(run: vscode.TestRun, row: Row, given?: Details): void {
    const { item, status, label } = row;
    const { shown } = this.stateOf(item.parent ?? item);
    const before = shown.get(item.id);
    const details = given ?? (before && isSameResult(before, row) ? before.details : { label });
    const duration = details.seconds ? details.seconds * 1000 : undefined;
    shown.set(item.id, { status, stale: false, details, run });
    const contextValue = this.tree.canReplay(item) ? "evalset.failure" : undefined;
    const messages = (withDiff: boolean) =>
      messagesOf(item, details, withDiff).map((each) => Object.assign(each, { contextValue }));
    this.printOnce(run, outputOf(details), item);
    if (status === "passed") {
      run.passed(item, duration);
    } else if (status === "failed") {
      run.failed(item, messages(true), duration);
    } else if (status === "error" || status === "incomplete") {
      run.errored(item, messages(false), duration);
    } else {
      run.skipped(item); // the only neutral icon: with no threshold, a score of 0 is "scored" too
    }
  }

  /** Many cases may share one error. */
  private printOnce(run: vscode.TestRun, text: string, item: vscode.TestItem): void {
    const printed = this.printed.get(run) ?? new Set();
    if (text && !printed.has(text)) {
      this.printed.set(run, printed.add(text));
      run.appendOutput(forTerminal(text), undefined, item);
    }
  }

  /** Never persisted: VS Code would show all of it as outdated after a reload. */
  private createRun(request: vscode.TestRunRequest, name?: string): vscode.TestRun {
    const run = this.tree.controller.createTestRun(request, name, false);
    run.onDidDispose(() => {
      for (const state of this.sets.values()) {
        for (const shown of state.shown.values()) {
          shown.run = shown.run === run ? undefined : shown.run;
        }
      }
      this.soon();
    });
    return run;
  }

  private stateOf(set: vscode.TestItem): SetState {
    let state = this.sets.get(set.id);
    if (!state) {
      state = { shown: new Map(), isOutdated: false, runs: new Set() };
      this.sets.set(set.id, state);
    }
    return state;
  }
}

function hasMessages({ status }: Row): boolean {
  return status !== "passed" && status !== "scored" && status !== null;
}

/** A stale result's label says so, although the result is the one that it was. */
function isSameResult(shown: Shown, row: Row): boolean {
  const isSameText = !hasMessages(row) || row.stale || shown.details.label === row.label;
  return shown.status === row.status && isSameText;
}
