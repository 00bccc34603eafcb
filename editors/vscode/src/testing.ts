// The Test Explorer's Run and Debug.
import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import { registerDebugger, withDebugger } from "./debugging";
import { Results } from "./results";
import type { Server } from "./server";
import { messageOf, showError } from "./text";
import { caseIdOf, childrenOf, Tree } from "./tree";

/** The cases that a request asks for, by their set. */
function casesBySet(
  request: vscode.TestRunRequest,
  controller: vscode.TestController,
): Map<vscode.TestItem, vscode.TestItem[]> {
  const excluded = new Set(request.exclude);
  const bySet = new Map<vscode.TestItem, vscode.TestItem[]>();
  for (const item of request.include ?? childrenOf(controller.items)) {
    const set = item.parent ?? item;
    const cases = (item.parent ? [item] : childrenOf(item.children)).filter(
      (c) => !excluded.has(c),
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
  const profile = controller.createRunProfile("Run", Run, runTests, true);
  controller.createRunProfile("Debug", Debug, runTests, true);
  const results = new Results(new Tree(controller, server), server, profile);

  async function runTests(request: vscode.TestRunRequest): Promise<void> {
    const run = controller.createTestRun(request);
    const bySet = casesBySet(request, controller);
    [...bySet.values()].flat().forEach((item) => run.enqueued(item));
    // A command for each set, so that one which cannot run does not hold back the others.
    for (const [set, items] of bySet) {
      if (run.token.isCancellationRequested) {
        items.forEach((item) => run.skipped(item));
        continue;
      }
      const token = randomUUID();
      const name = items.length === set.children.size ? "runSet" : "runCase";
      const start = (debugPort?: number) =>
        server.ask(name, { uri: set.id, caseIds: items.map(caseIdOf), token, debugPort });
      results.expected.set(token, { run, items });
      try {
        await (request.profile?.kind === Debug
          ? withDebugger(server, set.id, run, start)
          : start());
      } catch (error) {
        void showError(error);
        run.errored(set, new vscode.TestMessage(messageOf(error)));
      }
      results.expected.delete(token);
    }
    run.end();
  }

  return vscode.Disposable.from(controller, registerDebugger());
}
