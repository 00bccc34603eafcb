// Lenses and code actions give a command its argument. From the palette, it is worked out here.
import * as vscode from "vscode";
import type { Server } from "../server";
import { showError } from "../text";
import { agentCommands } from "./agents";
import { fileCommands } from "./files";
import { historyCommands } from "./history";
import { mutantCommands } from "./mutants";
import { recordCommands } from "./recording";
import { registerDiffTexts, resultCommands } from "./results";
import { runCommands } from "./running";
import { setupCommands } from "./setup";
import type { Commands } from "./steps";

export const PREFIX = "evalset.";
const COMMANDS: Commands = {
  ...runCommands,
  ...resultCommands,
  ...historyCommands,
  ...fileCommands,
  ...recordCommands,
  ...agentCommands,
  ...mutantCommands,
  ...setupCommands,
};
// Their lenses get our picker and preview rather than the server's plain files.
const OWN_VIEWS = ["history", "trace", "coverage", "mutate"];

/** A refusal is thrown. */
export function run(server: Server, name: string, argument?: { uri?: unknown }): unknown {
  const command = COMMANDS[name];
  const given = typeof argument?.uri === "string" ? argument : undefined;
  const isOurs = command && (!given || OWN_VIEWS.includes(name));
  return isOurs ? command(server, given) : server.ask(name, argument);
}

export function registerCommands(server: Server): vscode.Disposable {
  const registered = new Map<string, vscode.Disposable>();

  async function execute(name: string, argument?: { uri?: unknown }): Promise<unknown> {
    try {
      return await run(server, name, argument);
    } catch (error) {
      void showError(error);
      return undefined;
    }
  }

  function register(name: string): void {
    if (!registered.has(name)) {
      const handler = (argument?: object) => execute(name, argument);
      registered.set(name, vscode.commands.registerCommand(PREFIX + name, handler));
    }
  }

  Object.keys(COMMANDS).forEach(register);
  server.on("started", ({ commands }) => {
    commands.forEach((command) => register(command.slice(PREFIX.length)));
  });
  return vscode.Disposable.from(registerDiffTexts(), {
    dispose: () => void vscode.Disposable.from(...registered.values()).dispose(),
  });
}
