import type * as vscode from "vscode";
import { registerCommands } from "./commands";
import { Server } from "./server";
import { registerServerPrompt } from "./serverPrompt";
import { registerStatusItem } from "./statusItem";
import { registerTesting } from "./testing";

let server: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  server = new Server(context);
  context.subscriptions.push(
    registerCommands(server),
    registerTesting(server),
    registerStatusItem(server),
    registerServerPrompt(server, context.globalState),
  );
  void server.restart();
}

export async function deactivate(): Promise<void> {
  await server?.stop();
}
