// Commands that say what a set runs with and what it lacks, and change that.
import * as vscode from "vscode";
import type { Missing } from "../protocol";
import type { Server } from "../server";
import { requireTrust, withoutIcons } from "../text";
import { activeFile, answer, type Commands, onActiveFile } from "./steps";

function choose(subject: "config" | "agent"): Commands[string] {
  return async (server) => {
    const { uri } = await activeFile(server);
    const items = (await server.ask("choices", { uri, subject })).map((choice) => ({
      label: `$(${choice.current ? "check" : "blank"}) ${withoutIcons(choice.label)}`,
      description: choice.current ? "current" : undefined,
      value: choice.value,
    }));
    const placeHolder = `Run this set with which ${subject}?`;
    const { value } = await answer(vscode.window.showQuickPick(items, { placeHolder }));
    await server.ask("choose", { uri, subject, value });
  };
}

/** Whether it succeeded. As a task, it shows in a terminal and passes through no shell. */
async function runTask([program = "", ...args]: string[], cwd: string): Promise<boolean> {
  const execution = new vscode.ProcessExecution(program, args, { cwd });
  const name = [program, ...args].join(" ");
  const scope = vscode.TaskScope.Workspace;
  const task = new vscode.Task({ type: "process" }, scope, name, "Evalset", execution, []);
  let listener: vscode.Disposable | undefined;
  const ended = new Promise<boolean>((resolve) => {
    listener = vscode.tasks.onDidEndTaskProcess((event) => {
      if (event.execution.task.name === name) {
        resolve(event.exitCode === 0);
      }
    });
  });
  try {
    await vscode.tasks.executeTask(task);
    return await ended;
  } finally {
    listener?.dispose();
  }
}

async function takeStep({ commands, folder }: Missing): Promise<void> {
  requireTrust();
  for (const command of commands) {
    if (!(await runTask(command, folder ?? ""))) {
      throw new Error(`"${command.join(" ")}" failed. The terminal has its output.`);
    }
  }
}

/** What a click on the status bar's warning does. */
async function showMissing(server: Server): Promise<unknown> {
  const { uri, missing } = await activeFile(server);
  const [first] = missing;
  if (!first) {
    return undefined;
  }
  const run = first.commands.length > 0 ? ["Run in Terminal"] : [];
  const options = { modal: true, detail: first.step };
  const choice = await answer(
    vscode.window.showWarningMessage(first.problem, options, ...run, "Show Report"),
  );
  return choice === run[0] ? takeStep(first) : server.ask("doctor", { uri });
}

export const setupCommands: Commands = {
  chooseConfig: choose("config"),
  chooseAgent: choose("agent"),
  saveChoices: onActiveFile("saveChoices"),
  showMissing,
  doctor: (server) => server.ask("doctor"),
  installServer: (server) => server.restart({ install: true }),
  walkthrough: (server) =>
    vscode.commands.executeCommand("workbench.action.openWalkthrough", `${server.id}#start`),
  restart: (server) => server.restart(),
  showLog: (server) => server.log.show(),
};
