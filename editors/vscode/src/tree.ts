// The Test Explorer's sets and cases.
import * as path from "node:path";
import * as vscode from "vscode";
import type { CaseOutcome, FileStatus } from "./protocol";
import { type Server, toRange } from "./server";
import { setContext } from "./settings";
import { withoutIcons } from "./text";

export const RUNNABLE = new vscode.TestTag("runnable");
// A re-score that follows an edit takes less, so the case need not be shown as stale meanwhile.
const RESCORING_MS = 400;
const GAP = "gap"; // a case's item id is in quotes

/** How the server says that an item stands. */
export interface Row {
  item: vscode.TestItem;
  status: CaseOutcome | null;
  stale: boolean;
  isRescored?: boolean;
  label: string;
}

/** An item's id may not hold every character that a case's id may. */
export function caseIdOf(item: vscode.TestItem): string {
  return JSON.parse(item.id) as string;
}

export function childrenOf(items: vscode.TestItemCollection): vscode.TestItem[] {
  return [...items].map(([, item]) => item);
}

export function isCase(item: vscode.TestItem): boolean {
  return item.id !== GAP;
}

export function casesOf(set: vscode.TestItem): vscode.TestItem[] {
  return childrenOf(set.children).filter(isCase);
}

export class Tree {
  private readonly rowsBySet = new WeakMap<vscode.TestItem, Row[]>();
  private readonly replayable = new WeakSet<vscode.TestItem>();
  private readonly held = new Map<string, NodeJS.Timeout>();
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;

  constructor(
    readonly controller: vscode.TestController,
    private readonly server: Server,
  ) {
    controller.refreshHandler = () => this.load();
    server.on("started", () => void this.load());
    server.on("changed", ({ uris }) => {
      for (const uri of uris) {
        void this.follow(vscode.Uri.parse(uri));
      }
    });
  }

  rows(set: vscode.TestItem): Row[] {
    return this.rowsBySet.get(set) ?? [];
  }

  canReplay(item: vscode.TestItem): boolean {
    return isCase(item) && this.replayable.has(item.parent ?? item);
  }

  holds(item: vscode.TestItem): boolean {
    const set = this.controller.items.get((item.parent ?? item).id);
    return item === set || item === set?.children.get(item.id);
  }

  /** Made if need be: a run may name a case before its file's status arrives. */
  caseItem(uri: string, id: string): vscode.TestItem {
    const set = this.setItem(vscode.Uri.parse(uri));
    let item = set.children.get(JSON.stringify(id));
    if (!item) {
      item = this.controller.createTestItem(JSON.stringify(id), withoutIcons(id), set.uri);
      item.tags = set.tags;
      set.children.add(item);
    }
    return item;
  }

  private setItem(uri: vscode.Uri): vscode.TestItem {
    let item = this.controller.items.get(uri.toString());
    if (!item) {
      // No range: a gutter icon would show the set's last run, even if that was of one case.
      item = this.controller.createTestItem(uri.toString(), "", uri);
      item.tags = [RUNNABLE];
      this.controller.items.add(item);
      this.nameSets();
    }
    return item;
  }

  /** By the file's name, and where that is taken twice, by the folders that differ. */
  private nameSets(): void {
    const byName = new Map<string, vscode.TestItem[]>();
    for (const set of childrenOf(this.controller.items)) {
      const name = shortName(vscode.Uri.parse(set.id));
      byName.set(name, [...(byName.get(name) ?? []), set]);
    }
    for (const [name, sets] of byName) {
      const folders = sets.map((set) => vscode.Uri.parse(set.id).path.split("/").slice(0, -1));
      const isShared = (part: string) => folders.every((each) => each.includes(part));
      sets.forEach((set, index) => {
        const own = folders[index]?.filter((part) => !isShared(part)).join("/");
        set.label = withoutIcons(own ? `${own} › ${name}` : name);
      });
    }
  }

  private async load(): Promise<void> {
    const sets = await this.server.ask("sets").catch(() => []);
    this.controller.items.replace(sets.map((status) => this.update(status)));
    this.nameSets();
    setContext("hasLooked", true);
  }

  private async follow(uri: vscode.Uri): Promise<void> {
    const status = await this.server.status(uri);
    clearTimeout(this.held.get(uri.toString()));
    if (!status?.running && status?.cases.some((each) => each.stale && each.remedy === "rescore")) {
      this.held.set(
        uri.toString(),
        setTimeout(() => void this.reload(uri), RESCORING_MS),
      );
    } else {
      this.show(uri, status);
    }
  }

  async reload(uri: vscode.Uri): Promise<void> {
    this.show(uri, await this.server.status(uri));
  }

  private show(uri: vscode.Uri, status: FileStatus | null): void {
    if (status?.runnable) {
      this.update(status);
    } else {
      this.controller.items.delete(uri.toString());
      this.nameSets();
    }
  }

  private update(status: FileStatus): vscode.TestItem {
    const set = this.setItem(vscode.Uri.parse(status.uri));
    set.description = status.summary ?? undefined;
    set.tags = status.runsLocally ? [RUNNABLE] : [];
    set.error = status.missing.map(({ problem, step }) => `${problem} ${step}`)[0];
    if (status.canReplay) {
      this.replayable.add(set);
    }
    const byItem = new Map<vscode.TestItem, Row>();
    for (const each of status.cases) {
      const item = this.caseItem(status.uri, each.id);
      if (byItem.has(item) && !each.stale) {
        continue; // a repeated id, which has its own diagnostic
      }
      // An outdated pass is drawn nearly as green as a current one, so it gets the neutral icon.
      const shown = each.stale && each.status === "passed" ? "scored" : each.status;
      const label = each.label ?? "";
      const isRescored = each.origin === "rescore";
      byItem.set(item, { item, status: shown, stale: each.stale, label, isRescored });
      item.label = withoutIcons(each.name ?? each.id);
      // The view is narrow, so one change comes first. The score's hover has the others.
      const parts = [...each.changes.slice(0, 1), label];
      item.description = withoutIcons(parts.join(" · ")) || undefined;
      item.tags = set.tags;
      item.range = toRange(each.range);
    }
    const cases = [...byItem.values()];
    const rows = status.running ? cases : [...cases, ...this.gap(set, cases)];
    set.children.replace(rows.map((row) => row.item));
    this.rowsBySet.set(set, rows);
    this.offerDebugging();
    this.changed.fire();
    return set;
  }

  private offerDebugging(): void {
    const failures = childrenOf(this.controller.items)
      .flatMap((set) => this.rows(set))
      .filter(
        ({ item, status }) => this.canReplay(item) && (status === "failed" || status === "error"),
      )
      .map(({ item }) => item.id);
    setContext("failures", failures);
  }

  /**
   * VS Code makes a set green if one case passed and the rest have neutral icons. This row prevents
   * that. An error on the set itself would too, but "Rerun Failed Tests" would then run all of it.
   */
  private gap(set: vscode.TestItem, cases: Row[]): Row[] {
    const passed = cases.filter(({ status }) => status === "passed").length;
    const neutral = cases.filter(({ status }) => status === null || status === "scored").length;
    if (passed === 0 || neutral === 0 || passed + neutral < cases.length) {
      return [];
    }
    const item = set.children.get(GAP) ?? this.controller.createTestItem(GAP, "");
    item.label = `${String(neutral)} ${neutral === 1 ? "case has" : "cases have"} no verdict`;
    const label =
      "The set has not passed: some cases have not run, are stale or have no threshold.";
    return [{ item, status: "incomplete", stale: false, label }];
  }
}

function shortName(uri: vscode.Uri): string {
  const name = path.posix.basename(uri.path);
  const hasSeveralFolders = (vscode.workspace.workspaceFolders?.length ?? 0) > 1;
  const folder = hasSeveralFolders ? vscode.workspace.getWorkspaceFolder(uri) : undefined;
  return folder ? `${folder.name} › ${name}` : name;
}
