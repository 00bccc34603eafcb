// The Test Explorer's Run and Debug.
import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import { registerDebugger, withDebugger } from "./debugging";
import { Results } from "./results";
import type { Server } from "./server";
import { forTerminal, messageOf, showError } from "./text";
import { caseIdOf, casesOf, childrenOf, isCase, RUNNABLE, Tree } from "./tree";
import { Verdicts } from "./verdicts";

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
    if (!excluded.has(set) && cases.length > 0) {
      bySet.set(set, [...new Set([...(bySet.get(set) ?? []), ...cases])]);
    }
  }
  return bySet;
}

export function registerTesting(server: Server): vscode.Disposable {
  const controller = vscode.tests.createTestController("evalset", "Evalset");
  const { Run, Debug } = vscode.TestRunProfileKind;
  const profile = controller.createRunProfile("Run", Run, runTests, true, RUNNABLE);
  controller.createRunProfile("Debug", Debug, runTests, true, RUNNABLE);
  const tree = new Tree(controller, server);
  const verdicts = new Verdicts(tree, server, profile);
  const results = new Results(tree, verdicts, server, profile);

  async function runSet(
    run: vscode.TestRun,
    set: vscode.TestItem,
    items: vscode.TestItem[],
    isDebugged: boolean,
  ): Promise<void> {
    const token = randomUUID();
    const name = items.length === casesOf(set).length ? "runSet" : "runCase";
    const start = (debugPort?: number) =>
      server.ask(name, { uri: set.id, caseIds: items.map(caseIdOf), token, debugPort });
    results.expected.set(token, { run, items });
    try {
      await (isDebugged ? withDebugger(server, set.id, run, start) : start());
    } catch (error) {
      void showError(error);
      verdicts.print(run, forTerminal(`${messageOf(error)}\n`));
    }
    results.expected.delete(token);
  }

  async function runTests(request: vscode.TestRunRequest): Promise<void> {
    const bySet = casesBySet(request, controller);
    const run = verdicts.begin(request, [...bySet.values()].flat());
    // A command for each set, so that one which cannot run does not hold back the others.
    for (const [set, items] of bySet) {
      if (!run.token.isCancellationRequested) {
        await runSet(run, set, items, request.profile?.kind === Debug);
      }
      await verdicts.settle(run, set);
    }
    verdicts.end(run);
  }

  return vscode.Disposable.from(controller, verdicts, registerDebugger());
}
