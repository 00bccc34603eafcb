// Colours the scores. VS Code draws all inlay hints alike, but a decoration around one tints it.
import * as vscode from "vscode";

const TONES = ["passed", "failed", "incomplete", "scored", "stale"];

type Hint = vscode.InlayHint & { data?: { tone?: string } };

export class Colours implements vscode.Disposable {
  private readonly types = new Map(
    TONES.map((tone) => [
      tone,
      vscode.window.createTextEditorDecorationType({
        // The range has to take in the comma before the hint, so set only what a hint reads.
        // Without the background, a failure's red is close to that of strings in many themes.
        textDecoration: [
          "none",
          `--vscode-editorInlayHint-foreground: var(--vscode-evalset-${tone})`,
          `--vscode-editorInlayHint-background: color-mix(in srgb, currentColor 12%, transparent)`,
        ].join("; "),
        rangeBehavior: vscode.DecorationRangeBehavior.ClosedClosed,
      }),
    ]),
  );
  private readonly shown = new WeakMap<vscode.TextDocument, { version: number; hints: Hint[] }>();
  private readonly subscriptions = vscode.Disposable.from(
    ...this.types.values(),
    vscode.window.onDidChangeVisibleTextEditors((all) => all.forEach((each) => this.paint(each))),
  );

  /** `hints` are the ones that VS Code is about to draw in `range`. */
  set(document: vscode.TextDocument, range: vscode.Range, hints: Hint[]): void {
    const before = this.shown.get(document);
    if (!before && hints.length === 0) {
      return;
    }
    const kept = before?.version === document.version ? before.hints : [];
    const elsewhere = kept.filter(({ position }) => !range.contains(position));
    this.shown.set(document, { version: document.version, hints: [...elsewhere, ...hints] });
    vscode.window.visibleTextEditors
      .filter((editor) => editor.document === document)
      .forEach((editor) => this.paint(editor));
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  private paint(editor: vscode.TextEditor): void {
    const { document } = editor;
    const shown = this.shown.get(document);
    if (shown?.version !== document.version) {
      return;
    }
    for (const [tone, type] of this.types) {
      const toned = shown.hints.filter(({ data }) => data?.tone === tone);
      editor.setDecorations(
        type,
        toned.map(({ position }) => around(document, position)),
      );
    }
  }
}

/** A hint at the edge of a range is outside it. */
function around(document: vscode.TextDocument, at: vscode.Position): vscode.Range {
  const line = document.lineAt(Math.min(at.line, document.lineCount - 1));
  const end = at.isBefore(line.range.end) ? at.translate(0, 1) : line.rangeIncludingLineBreak.end;
  return new vscode.Range(at.with(undefined, Math.max(at.character - 1, 0)), end);
}
