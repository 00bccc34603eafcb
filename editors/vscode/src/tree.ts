// The Test Explorer's sets and cases.
import * as path from "node:path";
import * as vscode from "vscode";
import type { CaseOutcome, FileStatus } from "./protocol";
import { type Server, toRange } from "./server";
import { withoutIcons } from "./text";

/** An item's id may not hold every character that a case's id may. */
export function caseIdOf(item: vscode.TestItem): string {
  return JSON.parse(item.id) as string;
}

export function childrenOf(items: vscode.TestItemCollection): vscode.TestItem[] {
  return [...items].map(([, item]) => item);
}

export class Tree {
  /** What the explorer's icons show. Another window or the command line may have run since. */
  readonly shown = new WeakMap<vscode.TestItem, CaseOutcome>();

  constructor(
    readonly controller: vscode.TestController,
    private readonly server: Server,
  ) {
    controller.refreshHandler = () => this.load();
    server.on("started", () => void this.load());
    server.on("changed", ({ uris }) => {
      for (const uri of uris) {
        void this.reload(vscode.Uri.parse(uri));
      }
    });
  }

  /** Made if need be: a run may name a case before its file's status arrives. */
  caseItem(uri: string, id: string): vscode.TestItem {
    const set = this.setItem(vscode.Uri.parse(uri));
    let item = set.children.get(JSON.stringify(id));
    if (!item) {
      item = this.controller.createTestItem(JSON.stringify(id), withoutIcons(id), set.uri);
      set.children.add(item);
    }
    return item;
  }

  private setItem(uri: vscode.Uri): vscode.TestItem {
    let item = this.controller.items.get(uri.toString());
    if (!item) {
      item = this.controller.createTestItem(uri.toString(), setLabel(uri), uri);
      item.range = new vscode.Range(0, 0, 0, 0);
      this.controller.items.add(item);
    }
    return item;
  }

  private async load(): Promise<void> {
    const sets = await this.server.ask("sets").catch(() => []);
    this.controller.items.replace(sets.map((status) => this.update(status)));
  }

  private async reload(uri: vscode.Uri): Promise<void> {
    const status = await this.server.status(uri);
    if (status?.runnable) {
      this.update(status);
    } else {
      this.controller.items.delete(uri.toString());
    }
  }

  private update(status: FileStatus): vscode.TestItem {
    const set = this.setItem(vscode.Uri.parse(status.uri));
    set.description = status.summary ?? undefined;
    const items = new Set<vscode.TestItem>();
    const outdated = [];
    for (const each of status.cases) {
      const item = this.caseItem(status.uri, each.id);
      if (items.has(item)) {
        continue; // a repeated id, which has its own diagnostic
      }
      items.add(item);
      item.label = withoutIcons(each.name ?? each.id);
      item.description = each.label ? withoutIcons(each.label) : undefined;
      item.range = toRange(each.range);
      if (each.status && (each.stale || each.status !== this.shown.get(item))) {
        outdated.push(item);
      }
    }
    set.children.replace([...items]);
    if (outdated.length > 0) {
      this.controller.invalidateTestResults(outdated);
    }
    return set;
  }
}

function setLabel(uri: vscode.Uri): string {
  const name = path.posix.basename(uri.path);
  const hasSeveralFolders = (vscode.workspace.workspaceFolders?.length ?? 0) > 1;
  const folder = hasSeveralFolders ? vscode.workspace.getWorkspaceFolder(uri) : undefined;
  return withoutIcons(folder ? `${folder.name} › ${name}` : name);
}
