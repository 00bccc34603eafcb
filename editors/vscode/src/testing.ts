// The Test Explorer's Run and Debug.
import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import { activeFile, selectedCases } from "./commands/steps";
import { registerDebugger, withDebugger } from "./debugging";
import { type Expected, Results } from "./results";
import type { Server } from "./server";
import { forTerminal, messageOf, showError } from "./text";
import { caseIdOf, casesOf, childrenOf, isCase, RUNNABLE, Tree } from "./tree";
import { Verdicts } from "./verdicts";

/** "failure" replays the failing repetition under the debugger. */
type Mode = "run" | "debug" | "failure";

/** The cases that a request asks for, by their set. */
function casesBySet(
  request: vscode.TestRunRequest,
  controller: vscode.TestController,
): Map<vscode.TestItem, vscode.TestItem[]> {
  const excluded = new Set(request.exclude);
  const bySet = new Map<vscode.TestItem, vscode.TestItem[]>();
  for (const item of request.include ?? childrenOf(controller.items)) {
    const set = item.parent ?? item;
    const cases = (item.parent ? [item] : casesOf(set)).filter(
      (each) => isCase(each) && !excluded.has(each),
    );
    if (!excluded.has(set) && set.tags.length > 0 && cases.length > 0) {
      bySet.set(set, [...new Set([...(bySet.get(set) ?? []), ...cases])]);
    }
  }
  return bySet;
}

export function registerTesting(server: Server): vscode.Disposable {
  const controller = vscode.tests.createTestController("evalset", "Evalset");
  const { Run, Debug } = vscode.TestRunProfileKind;
  const debug = (request: vscode.TestRunRequest) => runTests(request, "debug");
  const profile = controller.createRunProfile(
    "Run",
    Run,
    (r) => runTests(r, "run"),
    true,
    RUNNABLE,
  );
  const debugProfile = controller.createRunProfile("Debug", Debug, debug, true, RUNNABLE);
  const tree = new Tree(controller, server);
  const verdicts = new Verdicts(tree, server, profile);
  const results = new Results(tree, verdicts, server, profile);

  async function runSet(
    run: vscode.TestRun,
    set: vscode.TestItem,
    items: vscode.TestItem[],
    mode: Mode,
  ): Promise<void> {
    const token = randomUUID();
    const name = items.length === casesOf(set).length ? "runSet" : "runCase";
    const argument = { uri: set.id, caseIds: items.map(caseIdOf), token };
    const start = (debugPort?: number) =>
      mode === "failure"
        ? server.ask("replay", { ...argument, debugPort, failingRepetition: true })
        : server.ask(name, { ...argument, debugPort });
    const expected: Expected = { run, items };
    const stop = () => expected.cancel?.();
    results.expected.set(token, expected);
    try {
      await (mode === "run" ? start() : withDebugger(server, set.id, run, start, stop));
    } catch (error) {
      void showError(error);
      verdicts.print(run, forTerminal(`${messageOf(error)}\n`));
    }
    results.expected.delete(token);
  }

  async function runTests(request: vscode.TestRunRequest, mode: Mode): Promise<void> {
    const bySet = casesBySet(request, controller);
    const run = verdicts.begin(request, [...bySet.values()].flat());
    // A command for each set, so that one which cannot run does not hold back the others.
    for (const [set, items] of bySet) {
      if (!run.token.isCancellationRequested) {
        await runSet(run, set, items, mode);
      }
      await verdicts.settle(run, set);
    }
    verdicts.end(run);
  }

  /** From the palette, the explorer's menu (an item) or a failure's message (`test`). */
  async function debugFailure(from?: vscode.TestItem | { test?: vscode.TestItem }): Promise<void> {
    let item = from && "id" in from ? from : from?.test;
    if (!item) {
      const file = await activeFile(server);
      item = tree.caseItem(file.uri, selectedCases(file)[0].id);
    }
    await runTests(new vscode.TestRunRequest([item], [], debugProfile), "failure");
  }

  return vscode.Disposable.from(
    controller,
    verdicts,
    registerDebugger(),
    vscode.commands.registerCommand("evalset.debugFailure", (from?: vscode.TestItem) =>
      debugFailure(from).catch((error: unknown) => void showError(error)),
    ),
  );
}
