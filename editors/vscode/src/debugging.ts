// Debugs a run with the debugpy of the project's own environment, so no other extension is needed.
import { randomUUID } from "node:crypto";
import * as os from "node:os";
import * as vscode from "vscode";
import { execute } from "./programs";
import type { Server } from "./server";
import { requireTrust } from "./text";

const TYPE = "evalset";

export function registerDebugger(): vscode.Disposable {
  return vscode.debug.registerDebugAdapterDescriptorFactory(TYPE, {
    createDebugAdapterDescriptor: ({ configuration }) =>
      new vscode.DebugAdapterExecutable(configuration.python as string, ["-m", "debugpy.adapter"], {
        cwd: os.homedir(),
      }),
  });
}

async function pythonWithDebugpy(server: Server, uri: vscode.Uri): Promise<string> {
  requireTrust();
  const python = (await server.status(uri))?.python;
  if (!python) {
    throw new Error("This is no longer an eval set.");
  }
  // The interpreter names itself, since VS Code cannot start a shim that is a batch file.
  const script = "import debugpy, json, sys; print(json.dumps(sys.executable))";
  const printed = await execute(python, "-c", script).catch(async () => {
    const steps = await server.ask("debuggerSteps", { uri: uri.toString() });
    throw new Error(`Debugging needs debugpy. ${steps}`);
  });
  return JSON.parse(printed.slice(printed.lastIndexOf("\n") + 1)) as string;
}

/**
 * Opens a debug session that listens on a free port, and calls `start` with that port.
 * `onStop` is called if the user ends the session.
 */
export async function withDebugger(
  server: Server,
  set: string,
  testRun: vscode.TestRun,
  start: (port: number) => Promise<unknown>,
  onStop: () => void,
): Promise<void> {
  const uri = vscode.Uri.parse(set);
  const configuration = {
    type: TYPE,
    name: "Eval",
    request: "attach",
    listen: { host: "127.0.0.1", port: 0 },
    subProcess: false,
    python: await pythonWithDebugpy(server, uri),
    evalRun: randomUUID(),
  };
  const isOurs = (each: vscode.DebugSession) =>
    each.configuration.evalRun === configuration.evalRun;
  let hasExited = false; // VS Code also disconnects from a program that has ended by itself
  const listeners: vscode.Disposable[] = [];
  const listening = new Promise<[vscode.DebugSession, number]>((resolve, reject) => {
    const giveUp = () => reject(new Error("The debugger did not start."));
    listeners.push(
      // VS Code passes on custom events only once a session has attached.
      vscode.debug.registerDebugAdapterTrackerFactory(TYPE, {
        createDebugAdapterTracker: (session) => ({
          onDidSendMessage: ({ event, body }: { event?: string; body: { port: number } }) => {
            if (isOurs(session) && event === "debugpyWaitingForServer") {
              resolve([session, body.port]);
            }
            hasExited ||= isOurs(session) && event === "terminated";
          },
          onWillReceiveMessage: ({ command }: { command?: string }) => {
            if (isOurs(session) && command === "disconnect" && !hasExited) {
              onStop();
            }
          },
        }),
      }),
      vscode.debug.onDidTerminateDebugSession((session) => {
        if (isOurs(session)) {
          giveUp();
        }
      }),
    );
    // This settles only once the run has connected, so it cannot be awaited first.
    vscode.debug
      .startDebugging(vscode.workspace.getWorkspaceFolder(uri), configuration, { testRun })
      .then((started) => {
        if (!started) {
          giveUp();
        }
      }, reject);
  });
  try {
    const [session, port] = await listening;
    await start(port).finally(() => vscode.debug.stopDebugging(session));
  } finally {
    vscode.Disposable.from(...listeners).dispose();
  }
}
