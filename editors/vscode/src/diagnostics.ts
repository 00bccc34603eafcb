// Shows the server's findings, less those that VS Code's own JSON support already shows.
import * as vscode from "vscode";

const BUILT_IN = "vscode.json-language-features";
const SHARED_CODES: unknown[] = ["syntax", "duplicate-key"];

/** It checks the files that have a tab. In `jsonc` it allows comments, which no runner does. */
function builtInChecks(uri: string): boolean {
  const document = vscode.workspace.textDocuments.find((each) => each.uri.toString() === uri);
  const inputs = vscode.window.tabGroups.all.flatMap((group) => group.tabs).map((tab) => tab.input);
  return (
    document?.languageId === "json" &&
    inputs.some((input) => input instanceof vscode.TabInputText && input.uri.toString() === uri) &&
    vscode.extensions.getExtension(BUILT_IN) !== undefined &&
    vscode.workspace.getConfiguration("json").get("validate.enable", true)
  );
}

function isShared(diagnostic: vscode.Diagnostic & { data?: { encoding?: boolean } }): boolean {
  return SHARED_CODES.includes(diagnostic.code) && !diagnostic.data?.encoding;
}

export class Diagnostics implements vscode.Disposable {
  private readonly collection = vscode.languages.createDiagnosticCollection("evalset");
  /** The files whose findings depend on whether the built-in support checks them. */
  private readonly overlapping = new Map<string, vscode.Diagnostic[]>();
  private readonly subscriptions = vscode.Disposable.from(
    this.collection,
    vscode.window.tabGroups.onDidChangeTabs(() => this.reconsider()),
    vscode.workspace.onDidOpenTextDocument(() => this.reconsider()),
    vscode.workspace.onDidChangeConfiguration(() => this.reconsider()),
  );

  set(uri: vscode.Uri, found: vscode.Diagnostic[]): void {
    const key = uri.toString();
    const own = found.filter((diagnostic) => !isShared(diagnostic));
    if (own.length < found.length) {
      this.overlapping.set(key, found);
    } else {
      this.overlapping.delete(key);
    }
    this.collection.set(uri, own.length < found.length && builtInChecks(key) ? own : found);
  }

  clear(): void {
    this.overlapping.clear();
    this.collection.clear();
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  private reconsider(): void {
    this.overlapping.forEach((found, uri) => this.set(vscode.Uri.parse(uri), found));
  }
}
