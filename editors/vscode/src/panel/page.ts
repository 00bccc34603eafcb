// A page of the case panel as the server sends it, and what the panel's two halves tell each other.

/** Only the server reads the other keys. */
export interface Place {
  uri: string;
  caseId?: string;
  isNew?: boolean;
}

interface Position {
  line: number;
  character: number;
}

export interface Location {
  uri: string;
  range: { start: Position; end: Position };
}

export interface Action {
  title: string;
  detail?: string;
  command?: string;
  argument?: Record<string, unknown>;
  location?: Location;
  ask?: { key: string; prompt: string; value: string };
  confirm?: string;
  current?: boolean;
}

/** A text, or a tag and then its children. */
export type Markup = string | [string, ...Markup[]];

export interface Block {
  kind: string;
  key?: string;
  label?: string;
  link?: Action;
  tone?: string;
  mark?: string;
  text?: { text: string; style?: string }[];
  markdown?: Markup[];
  image?: string;
  cells?: Block[];
  actions?: Action[];
  children?: Block[];
}

export interface Table {
  filter: Action;
  columns: string[];
  rows: Block[];
  foot: Block;
}

export interface Page {
  place: Place;
  blocks: Block[];
  focus?: string | null;
  table?: Table | null;
  box: { send: Action; blocks: Block[] } | null;
}

export interface Outcome {
  status?: string | null;
  error?: string;
  /** Words that go back into the message box. */
  draft?: string;
  place?: Place | null;
  canUndo?: boolean;
}

export type ToView =
  | { type: "page"; page: Page | null; typed: Record<string, string> }
  | { type: "done"; id: number; outcome: Outcome }
  | { type: "talk" };

export type FromView =
  | { type: "ready" }
  | { type: "do"; id: number; action: Action }
  | { type: "undo" }
  | { type: "typed"; key: string; text: string };
