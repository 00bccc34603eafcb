// The case panel's half in the browser: the frame around a page, its message box and its keys.
import type { Action, Block, FromView, Outcome, Page, ToView } from "../src/panel/page";
import { Drawer, element, isEnter, withText } from "./draw";

declare function acquireVsCodeApi(): {
  postMessage(message: FromView): void;
  setState(state: unknown): void;
};

const NOTHING = { kind: "note", text: [{ text: "Open an eval set to see its cases here." }] };
const AT_THE_END = 40; // pixels

const host = acquireVsCodeApi();
const drawer = new Drawer(perform);
const awaited = new Map<number, (outcome: Outcome) => void>();
const drawnFrom = new WeakMap<Element, string>();
let page: Page | null = null;
let requests = 0;
let boxKey = "";

const head = element("header");
const blocks = element("div");
const filter = element("input", "filter");
const table = element("div");
const echoes = element("div");
const main = element("main", "", blocks, filter, table, echoes);
const status = Object.assign(element("div", "status"), { role: "status" });
const controls = element("div", "controls");
const box = Object.assign(element("textarea"), { rows: 2 });
const sendButton = element("button", "send", "Send");
const composer = element("div", "composer", box, sendButton);
document.body.append(head, main, element("footer", "", status, controls, composer));
filter.hidden = composer.hidden = true;
sendButton.title = "Enter sends. Shift+Enter starts a new line.";

async function perform(action: Action): Promise<Outcome> {
  const id = ++requests;
  status.replaceChildren();
  const outcome = await new Promise<Outcome>((resolve) => {
    awaited.set(id, resolve);
    host.postMessage({ type: "do", id, action });
  });
  const said = outcome.error ?? outcome.status;
  if (said && !(outcome.error && controls.textContent.includes(said))) {
    const undoButton = Object.assign(element("button", "action", "Undo"), { onclick: undo });
    const words = element("span", outcome.error ? "error" : "", said);
    status.replaceChildren(words, outcome.canUndo ? undoButton : "");
  }
  if (outcome.draft) {
    giveBack(outcome.draft);
  }
  return outcome;
}

function undo(): void {
  status.replaceChildren();
  host.postMessage({ type: "undo" });
}

function type(text: string): void {
  box.value = text;
  host.postMessage({ type: "typed", key: boxKey, text });
}

function giveBack(text: string): void {
  type(box.value ? `${text}\n${box.value}` : text);
  box.focus();
}

async function send(): Promise<void> {
  const text = box.value;
  if (!page?.box || !text.trim()) {
    return;
  }
  const echo = drawer.block({ kind: "message", label: "you", text: [{ text }] });
  echoes.append(echo);
  main.scrollTop = main.scrollHeight;
  type("");
  const { error } = await perform(withText(page.box.send, text));
  echo.remove();
  main.scrollTop = main.scrollHeight;
  if (error) {
    giveBack(text);
  }
}

/** Keeps the elements of what has not changed, and with them the selection and open questions. */
function update<T>(parent: HTMLElement, items: T[], draw: (item: T) => HTMLElement): void {
  const old = new Map([...parent.children].map((each) => [drawnFrom.get(each), each]));
  const next = items.map((item) => {
    const source = JSON.stringify(item);
    const drawn = old.get(source) ?? draw(item);
    old.delete(source);
    drawnFrom.set(drawn, source);
    return drawn;
  });
  [...parent.children].filter((each) => !next.includes(each)).forEach((each) => each.remove());
  next.forEach((each, index) => {
    if (parent.children[index] !== each) {
      parent.insertBefore(each, parent.children[index] ?? null);
    }
  });
}

/** The names of the blocks around a button, and then its own. */
function pathOf(button: Element): string[] {
  const names = [button.textContent];
  for (let at = button.parentElement; at; at = at.parentElement) {
    names.unshift(...(at.dataset.name ? [at.dataset.name] : []));
  }
  return names;
}

/** After a redraw, on the button that is most like the one that had the focus. */
function refocus(path: string[], wasInFooter: boolean): void {
  const likeness = (button: Element) => {
    const own = pathOf(button);
    const differs = path.findIndex((name, index) => own[index] !== name);
    return differs < 0 ? path.length : differs;
  };
  const buttons = [...document.querySelectorAll<HTMLElement>("header button, main button")];
  const best = buttons.reduce<HTMLElement | undefined>(
    (one, other) => (one && likeness(one) >= likeness(other) ? one : other),
    undefined,
  );
  // Never another button in the footer, where a second Enter could approve a call.
  (wasInFooter ? box : best)?.focus({ preventScroll: true });
}

function show(next: Page | null, typed: Record<string, string>): void {
  const [before, focused] = [page, document.activeElement];
  const path = focused && focused !== document.body ? pathOf(focused) : undefined;
  const wasInFooter = Boolean(focused?.closest("footer"));
  const wasAtTheEnd = main.scrollHeight - main.scrollTop - main.clientHeight < AT_THE_END;
  const draw = (block: Block) => drawer.block(block);
  const [first = NOTHING, ...rest] = next?.blocks ?? [];
  page = next;
  update(head, [first], draw);
  update(blocks, rest, draw);
  update(controls, next?.box?.blocks ?? [], draw);
  showTable(next);
  showBox(next, typed);
  if (path && !focused?.isConnected) {
    refocus(path, wasInFooter);
  }
  const subject = (each: Page | null) => JSON.stringify([each?.place.uri, each?.place.caseId]);
  const isAnother = subject(before) !== subject(next);
  const turn = [...blocks.children].find((e) => (e as HTMLElement).dataset.name === next?.focus);
  if (turn && (isAnother || before?.focus !== next?.focus)) {
    main.scrollTop = 0;
    turn.scrollIntoView({ block: "nearest" });
  } else if (controls.querySelector("[data-name=controls]") && (isAnother || wasAtTheEnd)) {
    main.scrollTop = main.scrollHeight;
  } else if (isAnother) {
    main.scrollTop = 0;
  }
  host.setState({ place: next?.place });
}

function showTable(next: Page | null): void {
  const cases = next?.table;
  filter.hidden = !cases;
  filter.placeholder = filter.ariaLabel = cases?.filter.ask?.prompt ?? "";
  if (document.activeElement !== filter) {
    filter.value = cases?.filter.ask?.value ?? "";
  }
  update(table, cases ? [cases, cases.foot] : [], (each) =>
    "rows" in each ? drawer.table(each) : drawer.block(each),
  );
}

function showBox(next: Page | null, typed: Record<string, string>): void {
  const action = next?.box?.send;
  const key = JSON.stringify([action?.argument?.uri, action?.argument?.caseId]);
  composer.hidden = !action;
  box.placeholder = box.ariaLabel = action?.ask?.prompt ?? "";
  if (key !== boxKey) {
    [boxKey, box.value] = [key, typed[key] ?? ""];
  }
}

/** Tab visits every button, and the arrows only the first of each line. */
function stepByLine(by: number): void {
  const lines = [...document.querySelectorAll(".line:has(button)")];
  const at = lines.findIndex((each) => each.contains(document.activeElement));
  lines[at < 0 ? 0 : at + by]?.querySelector("button")?.focus();
}

filter.oninput = () => void (page?.table && perform(withText(page.table.filter, filter.value)));
box.oninput = () => type(box.value);
box.onkeydown = (event) => {
  if (isEnter(event)) {
    event.preventDefault();
    void send();
  }
};
sendButton.onclick = () => void send();
document.onkeydown = (event) => {
  if (event.target instanceof HTMLInputElement || event.target instanceof HTMLTextAreaElement) {
    return;
  }
  if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    event.preventDefault();
    stepByLine(event.key === "ArrowDown" ? 1 : -1);
  } else if (event.key === "z" && (event.ctrlKey || event.metaKey)) {
    undo();
  }
};
window.addEventListener("message", ({ data }: MessageEvent<ToView>) => {
  if (data.type === "page") {
    show(data.page, data.typed);
  } else if (data.type === "talk") {
    box.focus();
  } else {
    awaited.get(data.id)?.(data.outcome);
    awaited.delete(data.id);
  }
});
host.postMessage({ type: "ready" });
