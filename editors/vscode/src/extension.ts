import * as vscode from "vscode";
import { registerCommands } from "./commands";
import { Panel } from "./panel/panel";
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
    new Panel(server, context),
    registerStatusItem(server),
    registerServerPrompt(server, context.globalState),
  );
  server.on("save", ({ uris }) => {
    for (const uri of uris) {
      void vscode.workspace.openTextDocument(vscode.Uri.parse(uri)).then((each) => each.save());
    }
  });
  void server.restart();
}

export async function deactivate(): Promise<void> {
  await server?.stop();
}
