// The connection to the language server, which outlives restarts of its process.
import { EventEmitter } from "node:events";
import * as os from "node:os";
import * as vscode from "vscode";
import * as lsp from "vscode-languageclient/node";
import { Diagnostics } from "./diagnostics";
import { findServer } from "./executable";
import type { Answers, FileStatus, Notifications } from "./protocol";
import { onDidSelectPython, SECTION, settingsFor } from "./settings";
import { showError } from "./text";

const NOTIFICATIONS = [
  "runStarted",
  "caseFinished",
  "output",
  "runFinished",
  "changed",
  "transcript",
] as const;
// We register the commands ourselves, and have diagnostics pushed so that we can filter them.
const LEFT_OUT = ["workspace/executeCommand", "textDocument/diagnostic"];

interface Events extends Notifications {
  started: { commands: string[] };
  stopped: undefined;
}

class Client extends lsp.LanguageClient {
  override registerFeature(feature: lsp.StaticFeature | lsp.DynamicFeature<unknown>): void {
    if (!("registrationType" in feature && LEFT_OUT.includes(feature.registrationType.method))) {
      super.registerFeature(feature);
    }
  }

  /** A server that has never answered gets one message from us, rather than three from here. */
  override error(message: string, data?: unknown, notify?: boolean | "force"): void {
    super.error(message, data, this.initializeResult ? notify : false);
  }

  protected override fillInitializeParams(params: lsp.InitializeParams): void {
    super.fillInitializeParams(params);
    params.capabilities.experimental = { evalset: true };
  }
}

export class Server {
  readonly log = vscode.window.createOutputChannel("Evalset", { log: true });
  private readonly diagnostics = new Diagnostics();
  private readonly events = new EventEmitter();
  private client: Client | undefined;
  private pythonListener: vscode.Disposable | undefined;
  private starting: Promise<void> = Promise.resolve();
  private queue: Promise<void> = Promise.resolve();
  private attempts = 0;

  constructor(private readonly context: vscode.ExtensionContext) {
    context.subscriptions.push(
      this.log,
      this.diagnostics,
      { dispose: () => void this.pythonListener?.dispose() },
      vscode.window.onDidStartTerminalShellExecution(() => this.sayLeft()),
      vscode.window.onDidChangeWindowState(({ focused }) => focused || this.sayLeft()),
      vscode.workspace.onDidGrantWorkspaceTrust(() => this.restart()),
      vscode.workspace.onDidChangeConfiguration(async (change) => {
        if (change.affectsConfiguration(`${SECTION}.server.path`)) {
          await this.restart();
        }
      }),
    );
  }

  on<Name extends keyof Events>(name: Name, listener: (params: Events[Name]) => void): void {
    this.events.on(name, listener);
  }

  restart(): Promise<void> {
    this.starting = this.findAndStart(++this.attempts).catch((error: unknown) => {
      void showError(error, "Show Log").then((choice) => {
        if (choice) {
          this.log.show();
        }
      });
    });
    return this.starting;
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    // A server that does not stop in time is killed, which will do.
    await client?.dispose().catch(() => undefined);
  }

  /** Executes `evalset.NAME`. A refusal is thrown, with a message for the user. */
  async ask<Name extends string>(
    name: Name,
    argument: object = {},
  ): Promise<Name extends keyof Answers ? Answers[Name] : unknown> {
    if (!this.client?.isRunning()) {
      await this.starting;
    }
    if (!this.client?.isRunning()) {
      throw new Error('The server is not running. Use "Evalset: Restart Server".');
    }
    const params = { command: `evalset.${name}`, arguments: [argument] };
    return this.client.sendRequest(lsp.ExecuteCommandRequest.method, params);
  }

  /** Null for what is no eval file, and while there is no server. */
  status(uri: vscode.Uri): Promise<FileStatus | null> {
    return this.ask("status", { uri: uri.toString() }).catch(() => null);
  }

  private sayLeft(): void {
    if (this.client?.isRunning()) {
      this.client.sendNotification("evalset/left", {}).catch(() => undefined);
    }
  }

  private async findAndStart(attempt: number): Promise<void> {
    const command = await findServer(this.context, this.log);
    // One at a time: a client that is still starting cannot be stopped.
    const turn = this.queue.then(async () => {
      if (command && attempt === this.attempts) {
        await this.stop();
        await this.start(command);
      }
    });
    this.queue = turn.catch(() => undefined);
    await turn;
    this.pythonListener ??= await onDidSelectPython(() => {
      const changed = lsp.DidChangeConfigurationNotification.type;
      this.client?.sendNotification(changed, { settings: null }).catch(() => undefined);
    });
  }

  private async start(command: string): Promise<void> {
    this.log.info(`Starting ${command}`);
    const client = (this.client = this.createClient(command));
    for (const name of NOTIFICATIONS) {
      client.onNotification(`evalset/${name}`, (params) => void this.events.emit(name, params));
    }
    client.onDidChangeState(({ newState }) => {
      if (newState === lsp.State.Running) {
        const commands = client.initializeResult?.capabilities.executeCommandProvider?.commands;
        this.events.emit("started", { commands: commands ?? [] });
      } else if (newState === lsp.State.Stopped) {
        this.diagnostics.clear();
        this.events.emit("stopped");
      }
    });
    await client.start().catch((cause: unknown) => {
      throw new Error(`The server ${command} did not start. The log has its output.`, { cause });
    });
  }

  private createClient(command: string): Client {
    // Not the workspace: a version manager's shim would let it choose the program.
    const executable = { command, args: ["server"], options: { cwd: os.homedir() } };
    return new Client(SECTION, "Evalset", executable, {
      documentSelector: [
        ...["json", "jsonc", "python", "yaml"].map((language) => ({ scheme: "file", language })),
        { scheme: "untitled", language: "json" },
      ],
      outputChannel: this.log,
      revealOutputChannelOn: lsp.RevealOutputChannelOn.Never,
      initializationFailedHandler: () => false,
      markdown: { isTrusted: false, supportHtml: false },
      initializationOptions: () => ({ trusted: vscode.workspace.isTrusted }),
      middleware: {
        handleDiagnostics: (uri, found) => this.diagnostics.set(uri, found),
        workspace: {
          configuration: ({ items }) =>
            Promise.all(
              items.map(({ scopeUri }) =>
                settingsFor(scopeUri ? vscode.Uri.parse(scopeUri) : undefined),
              ),
            ),
        },
      },
    });
  }
}

export function toRange({ start, end }: lsp.Range): vscode.Range {
  return new vscode.Range(start.line, start.character, end.line, end.character);
}
