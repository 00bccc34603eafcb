// The connection to the language server, which outlives restarts of its process.
import { EventEmitter } from "node:events";
import * as vscode from "vscode";
import * as lsp from "vscode-languageclient/node";
import { Colours } from "./colours";
import { Diagnostics } from "./diagnostics";
import { findServer } from "./executable";
import { PrivateCopy } from "./privateCopy";
import { launch } from "./programs";
import type { Answers, FileStatus, Notifications } from "./protocol";
import { onDidSelectPython, SECTION, settingsFor } from "./settings";
import { Dismissed, messageOf, showError } from "./text";

const NOTIFICATIONS = [
  "runStarted",
  "caseFinished",
  "output",
  "runFinished",
  "changed",
  "save",
  "conversation",
  "showPanel",
] as const;
// We register the commands ourselves, and have diagnostics pushed so that we can filter them.
const LEFT_OUT = ["workspace/executeCommand", "textDocument/diagnostic"];

interface Events extends Notifications {
  started: { commands: string[] };
  stopped: undefined;
  /** Without a failure, none is installed. */
  unavailable: { failure?: unknown };
  /** The user asked for something while it was unavailable. */
  wanted: undefined;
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
    params.capabilities.experimental = { evalset: true, evalsetPanel: true };
  }
}

export class Server {
  readonly log = vscode.window.createOutputChannel("Evalset", { log: true });
  private readonly diagnostics = new Diagnostics();
  private readonly colours = new Colours();
  private readonly events = new EventEmitter();
  private client: Client | undefined;
  private pythonListener: vscode.Disposable | undefined;
  private starting: Promise<void> = Promise.resolve();
  private queue: Promise<void> = Promise.resolve();
  private attempts = 0;
  private isUnavailable = false;
  private readonly privateCopy: PrivateCopy;
  readonly id: string;

  constructor(context: vscode.ExtensionContext) {
    this.id = context.extension.id;
    this.privateCopy = new PrivateCopy(context, this.log);
    context.subscriptions.push(
      this.log,
      this.diagnostics,
      this.colours,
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

  /** With `install`, the user has agreed to a private copy if there is no other. */
  restart({ install = false } = {}): Promise<void> {
    const attempt = ++this.attempts;
    this.starting = this.findAndStart(attempt, install).catch((failure: unknown) =>
      this.giveUp(attempt, failure),
    );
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
    const client = await this.running();
    if (!client && this.isUnavailable) {
      this.events.emit("wanted");
      throw new Dismissed("There is no server.");
    }
    if (!client) {
      throw new Error('The server is not running. Use "Evalset: Restart Server".');
    }
    const params = { command: `evalset.${name}`, arguments: [argument] };
    return client.sendRequest(lsp.ExecuteCommandRequest.method, params);
  }

  /** Null for what is no eval file, and while there is no server. */
  async status(uri: vscode.Uri): Promise<FileStatus | null> {
    const isRunning = await this.running();
    return isRunning ? this.ask("status", { uri: uri.toString() }).catch(() => null) : null;
  }

  private sayLeft(): void {
    if (this.client?.isRunning()) {
      this.client.sendNotification("evalset/left", {}).catch(() => undefined);
    }
  }

  /** Waits for a restart: the server from before "Trust & Continue" would refuse the run. */
  private async running(): Promise<Client | undefined> {
    let awaited;
    while (awaited !== this.starting) {
      awaited = this.starting;
      await awaited;
    }
    return this.client?.isRunning() ? this.client : undefined;
  }

  private async giveUp(attempt: number, failure?: unknown): Promise<void> {
    await this.queue;
    if (attempt === this.attempts) {
      await this.stop();
      this.log.warn(failure ? messageOf(failure) : "No server was found.");
      this.isUnavailable = true;
      this.events.emit("unavailable", { failure });
    }
  }

  private async findAndStart(attempt: number, install: boolean): Promise<void> {
    const command = (await findServer()) ?? (await this.privateCopy.executable(install));
    if (!command) {
      return this.giveUp(attempt);
    }
    // One at a time: a client that is still starting cannot be stopped.
    const turn = this.queue.then(async () => {
      if (attempt === this.attempts) {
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
    client.onNotification(lsp.ShowMessageNotification.type, showMessage);
    client.onDidChangeState(({ newState }) => {
      if (newState === lsp.State.Running) {
        this.isUnavailable = false;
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
    return new Client(SECTION, "Evalset", launch(command, ["server"]), {
      documentSelector: [
        ...["json", "jsonc", "python", "yaml"].map((language) => ({ scheme: "file", language })),
        { scheme: "file", pattern: "**/pyproject.toml" },
        { scheme: "untitled", language: "json" },
      ],
      outputChannel: this.log,
      revealOutputChannelOn: lsp.RevealOutputChannelOn.Never,
      initializationFailedHandler: () => false,
      markdown: { isTrusted: false, supportHtml: false },
      initializationOptions: () => ({ trusted: vscode.workspace.isTrusted }),
      middleware: {
        handleDiagnostics: (uri, found) => this.diagnostics.set(uri, found),
        provideInlayHints: async (document, range, token, next) => {
          const hints = await next(document, range, token);
          if (!token.isCancellationRequested) {
            this.colours.set(document, range, hints ?? []);
          }
          return hints;
        },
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

/** As the library would, but an error gets our buttons. */
function showMessage({ type, message }: lsp.ShowMessageParams): void {
  if (type === lsp.MessageType.Error) {
    void showError(message);
  } else if (type === lsp.MessageType.Warning) {
    void vscode.window.showWarningMessage(message);
  } else {
    void vscode.window.showInformationMessage(message);
  }
}

export function toRange({ start, end }: lsp.Range): vscode.Range {
  return new vscode.Range(start.line, start.character, end.line, end.character);
}
