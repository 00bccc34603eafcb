// Turns blocks into elements. Nothing here parses HTML, so no text can become any.
import type { Action, Block, Markup, Outcome, Table } from "../src/panel/page";

export type Perform = (action: Action) => Promise<Outcome>;

const TAGS = new Set(
  "p em strong s ul ol li blockquote table thead tbody tr th td h4 pre code hr small".split(" "),
);

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = "",
  ...children: (Node | string | undefined)[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter((each) => each !== undefined));
  return made;
}

export function withText(action: Action, text: string): Action {
  return { ...action, argument: { ...action.argument, [action.ask?.key ?? ""]: text } };
}

/** Enter also ends the choice of a word in an input method. */
export function isEnter(event: KeyboardEvent): boolean {
  return event.key === "Enter" && !event.isComposing && !event.shiftKey;
}

function styled(style: string | undefined, ...children: (Node | string)[]): HTMLElement {
  const tag = style === "expected" ? "del" : style === "actual" ? "ins" : "span";
  return element(tag, style === "dim" ? style : "", ...children);
}

function image(address: unknown, alt: string): HTMLElement {
  return Object.assign(element("img"), { src: String(address), alt });
}

function markup(node: Markup): Node | string {
  if (typeof node === "string") {
    return node;
  }
  const [tag, ...children] = node;
  if (tag === "img") {
    return image(children[0], "An image");
  }
  const drawn = children.map(markup);
  return TAGS.has(tag) ? element(tag as "p", "", ...drawn) : styled(tag, ...drawn);
}

export class Drawer {
  constructor(private readonly perform: Perform) {}

  block(block: Block): HTMLElement {
    const children = block.children?.map((each) => this.block(each));
    const made = element(
      block.kind === "turn" ? "section" : "div",
      `block ${block.kind} ${block.tone ?? ""}`,
      this.line(block),
      block.image ? image(block.image, block.label ?? "") : undefined,
      children && element("div", "children", ...children),
    );
    made.dataset.name = block.key ?? block.label ?? block.kind;
    if (block.kind === "turn" && block.label) {
      made.ariaLabel = block.label;
    }
    return made;
  }

  table({ columns, rows }: Table): HTMLElement {
    const heads = columns.map((name) => Object.assign(element("th", "", name), { scope: "col" }));
    const drawn = rows.map((row) => {
      const cells = (row.cells ?? []).map((cell) => element("td", "", this.block(cell)));
      return element("tr", "", element("td", "", this.block(row)), ...cells);
    });
    const head = element("thead", "", element("tr", "", ...heads));
    return element("div", "cases", element("table", "", head, element("tbody", "", ...drawn)));
  }

  private line({ label, link, mark, tone, text, markdown, actions }: Block): HTMLElement {
    const spans = text?.map((each) => styled(each.style, each.text));
    const line = element(
      "div",
      "line",
      mark && Object.assign(element("span", "mark", mark), { role: "img", ariaLabel: tone }),
      label && link ? this.button(link, "label", label) : label && element("span", "label", label),
      markdown
        ? element("div", "text markdown", ...markdown.map(markup))
        : spans && element("span", "text", ...spans),
    );
    if (actions) {
      line.append(element("span", "actions", ...actions.map((each) => this.button(each))));
    }
    return line;
  }

  private button(action: Action, className = "action", title = action.title): HTMLElement {
    const button = element("button", className, title);
    button.title = action.detail ?? (title === action.title ? "" : action.title);
    if (action.current !== undefined) {
      button.ariaPressed = String(action.current);
    }
    button.onclick = () => (action.ask ? this.ask(action, button) : void this.perform(action));
    return button;
  }

  /** What was typed stays until it is taken. */
  private ask(action: Action, button: HTMLElement): void {
    const line = button.closest(".line");
    const { prompt = "", value = "" } = action.ask ?? {};
    const input = element("input");
    input.value = value || (getSelection()?.toString() ?? "");
    const submit = element("button", "action", action.title);
    const form = element("div", "ask", element("label", "", prompt, input), submit);
    const close = () => {
      form.remove();
      button.focus();
    };
    submit.onclick = () =>
      void this.perform(withText(action, input.value)).then(({ error }) => {
        if (!error && form.isConnected) {
          close();
        }
      });
    input.onkeydown = (event) => {
      if (isEnter(event)) {
        submit.click();
      } else if (event.key === "Escape") {
        close();
      }
    };
    line?.parentElement?.querySelector(":scope > .ask")?.remove();
    line?.after(form);
    input.focus();
    input.select();
  }
}
