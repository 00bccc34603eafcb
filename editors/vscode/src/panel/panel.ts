// The case panel's half in the extension: it follows the cursor, and carries out what is clicked.
import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import { PREFIX, run } from "../commands";
import { type Server, toRange } from "../server";
import { Dismissed, messageOf } from "../text";
import type { Action, FromView, Location, Outcome, Page, Place, ToView } from "./page";

const VIEW_TYPE = "evalset.panel";
const TYPED = "panel.typed";
const PAUSE = 60; // milliseconds, in which a burst of keys or news becomes one request

export class Panel implements vscode.Disposable {
  private view: vscode.WebviewPanel | undefined;
  private place: Place | undefined;
  /** Where the cursor has gone since the last request. */
  private cursor: { uri: string; position: vscode.Position } | undefined;
  /** Where the panel itself last put the cursor, which is no reason to turn the page. */
  private placed: vscode.Position | undefined;
  private timer: NodeJS.Timeout | undefined;
  private fetching: Promise<unknown> = Promise.resolve();
  private wantsBox = false;
  private readonly subscriptions: vscode.Disposable;

  constructor(
    private readonly server: Server,
    private readonly context: vscode.ExtensionContext,
  ) {
    server.on("showPanel", ({ place, talk }) => this.show(place, talk));
    server.on("started", () => this.soon());
    server.on("conversation", ({ uri }) => this.changed([uri]));
    server.on("changed", ({ uris }) => this.changed(uris));
    this.subscriptions = vscode.Disposable.from(
      vscode.window.registerWebviewPanelSerializer(VIEW_TYPE, {
        deserializeWebviewPanel: (view, state?: { place?: Place }) => {
          this.place = state?.place;
          this.adopt(view);
          return Promise.resolve();
        },
      }),
      vscode.window.onDidChangeTextEditorSelection(({ textEditor, kind }) => {
        // An edit from elsewhere also moves the cursor, and has no kind.
        if (kind !== undefined && !this.placed?.isEqual(textEditor.selection.active)) {
          this.follow(textEditor);
        }
      }),
      vscode.window.onDidChangeActiveTextEditor((editor) => {
        if (editor && !isSame(editor.document.uri, this.place?.uri)) {
          this.follow(editor);
        }
      }),
    );
  }

  dispose(): void {
    clearTimeout(this.timer);
    this.subscriptions.dispose();
  }

  private show(place: Place, talk: boolean): void {
    [this.place, this.cursor, this.wantsBox] = [place, undefined, talk];
    if (this.view) {
      this.view.reveal();
      void this.refresh();
    } else {
      const options = { retainContextWhenHidden: true, enableFindWidget: true };
      this.adopt(
        vscode.window.createWebviewPanel(VIEW_TYPE, "Evalset", vscode.ViewColumn.Beside, options),
      );
    }
  }

  private adopt(view: vscode.WebviewPanel): void {
    const folder = vscode.Uri.joinPath(this.context.extensionUri, "dist", "webview");
    const address = (name: string) => view.webview.asWebviewUri(vscode.Uri.joinPath(folder, name));
    const nonce = randomUUID();
    const policy = `default-src 'none'; img-src data:; style-src 'nonce-${nonce}'; script-src 'nonce-${nonce}'`;
    this.view = view;
    view.webview.options = { enableScripts: true, localResourceRoots: [folder] };
    view.webview.html = `<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">
      <meta http-equiv="Content-Security-Policy" content="${policy}">
      <link rel="stylesheet" nonce="${nonce}" href="${address("style.css").toString()}"></head>
      <body><script nonce="${nonce}" src="${address("main.js").toString()}"></script></body></html>`;
    view.webview.onDidReceiveMessage((message: FromView) => this.receive(message));
    view.onDidDispose(() => (this.view = undefined));
  }

  private follow({ document, selection }: vscode.TextEditor): void {
    this.placed = undefined;
    if (this.view && document.languageId.startsWith("json")) {
      this.cursor = { uri: document.uri.toString(), position: selection.active };
      this.soon();
    }
  }

  private changed(uris: string[]): void {
    if (uris.some((uri) => isSame(vscode.Uri.parse(uri), this.place?.uri))) {
      this.soon();
    }
  }

  private soon(): void {
    this.timer ??= setTimeout(() => void this.refresh(), PAUSE);
  }

  /** One request at a time, so that a slow answer never replaces a newer one. */
  private refresh(): Promise<unknown> {
    this.fetching = this.fetching.then(() => this.fetch()).catch(() => undefined);
    return this.fetching;
  }

  private async fetch(): Promise<void> {
    const { place, cursor } = this;
    clearTimeout(this.timer);
    this.timer = this.cursor = undefined;
    if (!this.view) {
      return;
    }
    const kept = cursor && isSame(vscode.Uri.parse(cursor.uri), place?.uri) ? place : {};
    let page: Page | null = cursor ? await this.server.ask("panel", { ...kept, ...cursor }) : null;
    page ??= place ? await this.server.ask("panel", place) : null;
    if (this.place === place) {
      this.place = page?.place ?? place;
      this.post({ type: "page", page, typed: this.context.workspaceState.get(TYPED, {}) });
      if (this.wantsBox) {
        this.wantsBox = false;
        this.post({ type: "talk" });
      }
    }
  }

  private post(message: ToView): void {
    void this.view?.webview.postMessage(message);
  }

  private async receive(message: FromView): Promise<void> {
    if (message.type === "ready") {
      // Or the next file that is opened from here would cover it.
      if (this.view?.active && vscode.window.tabGroups.activeTabGroup.tabs.length === 1) {
        await vscode.commands.executeCommand("workbench.action.lockEditorGroup");
      }
      await this.refresh();
    } else if (message.type === "undo") {
      await this.undo();
    } else if (message.type === "typed") {
      const typed = { ...this.context.workspaceState.get(TYPED, {}), [message.key]: message.text };
      const kept = Object.entries(typed).filter(([, text]) => text);
      await this.context.workspaceState.update(TYPED, Object.fromEntries(kept));
    } else {
      const outcome = await this.perform(message.action).catch((error: unknown) =>
        error instanceof Dismissed ? {} : { error: messageOf(error) },
      );
      await this.refresh();
      this.post({ type: "done", id: message.id, outcome });
    }
  }

  private async perform({ title, command, argument, location, confirm }: Action): Promise<Outcome> {
    const name = command?.slice(PREFIX.length) ?? "";
    if (location) {
      await this.goTo(location);
      return {};
    }
    if (name === "panel") {
      this.place = argument as unknown as Place;
      return {};
    }
    if (confirm && !(await vscode.window.showWarningMessage(confirm, { modal: true }, title))) {
      return {};
    }
    const canUndo = name === "editCase";
    if (canUndo && this.place) {
      await this.editorOf(this.place.uri, true); // a closed file has no undo
    }
    const answer = ((await run(this.server, name, argument)) ?? {}) as Outcome;
    this.place = answer.place ?? this.place;
    // A run's error has been shown already.
    const error = name.startsWith("record") ? answer.error : undefined;
    const status = canUndo || name.startsWith("record") ? answer.status : undefined;
    return { status, draft: answer.draft, error, canUndo };
  }

  private async goTo({ uri, range }: Location): Promise<void> {
    const { start } = toRange(range);
    this.placed = start;
    await this.editorOf(uri, false, new vscode.Range(start, start));
  }

  private async undo(): Promise<void> {
    if (this.place) {
      await this.editorOf(this.place.uri, false);
      await vscode.commands.executeCommand("undo");
      this.view?.reveal();
    }
  }

  /** Where the file is on show, or else beside the panel. */
  private editorOf(uri: string, preserveFocus: boolean, selection?: vscode.Range) {
    const own = vscode.window.visibleTextEditors.find((each) => isSame(each.document.uri, uri));
    const other = vscode.window.tabGroups.all.find((g) => g.viewColumn !== this.view?.viewColumn);
    const viewColumn = own?.viewColumn ?? other?.viewColumn ?? vscode.ViewColumn.Beside;
    const options = { viewColumn, preserveFocus, selection };
    return vscode.window.showTextDocument(vscode.Uri.parse(uri), options);
  }
}

/** The server and VS Code may spell one address in two ways. */
function isSame(uri: vscode.Uri, other: string | undefined): boolean {
  return other !== undefined && vscode.Uri.parse(other).toString() === uri.toString();
}
