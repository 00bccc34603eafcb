// What the server adds to LSP. docs/reference.md describes it.
import type { Range } from "vscode-languageclient";
import type { Page, Place } from "./panel/page";

export type CaseOutcome = "passed" | "failed" | "incomplete" | "error" | "scored";

export interface CaseStatus {
  id: string;
  name: string | null;
  range: Range;
  idRange: Range;
  status: CaseOutcome | null;
  stale: boolean;
  changes: string[];
  remedy: "rescore" | "run" | null;
  origin: "run" | "rescore" | "replay" | "reuse" | null;
  label: string | null;
}

export interface Missing {
  problem: string;
  step: string;
  commands: string[][];
  folder: string | null;
}

export interface FileStatus {
  uri: string;
  kind: string;
  runnable: boolean;
  runsLocally: boolean;
  context: Record<string, string>;
  python: string;
  missing: Missing[];
  chosen: Record<string, string | null>;
  canReplay: boolean;
  summary: string | null;
  running: boolean;
  cases: CaseStatus[];
}

export interface CaseFinished {
  runId: string;
  uri: string;
  result: { id: string; status: CaseOutcome; error: string | null; seconds: number | null };
  label: string;
  expected: string;
  actual: string;
  failures: { range: Range; message: string; besideScore: boolean }[];
}

export type Usage = Record<string, { calls: number; tokens: number }>;

export interface Notifications {
  runStarted: { runId: string; token: string | null; cases: { uri: string; id: string }[] };
  caseFinished: CaseFinished;
  output: { runId: string; text: string };
  runFinished: { runId: string; state: string; error: string | null; usage: Usage };
  changed: { uris: string[] };
  save: { uris: string[] };
  conversation: { uri: string };
  showPanel: { place: Place; talk: boolean };
}

interface Report {
  path: string;
  text: string;
}

interface Entry {
  uri: string;
  label: string;
}

/** The commands whose answers this client reads. */
export interface Answers {
  status: FileStatus | null;
  sets: FileStatus[];
  choices: { label: string; value: string | null; current: boolean }[];
  debuggerSteps: string;
  panel: Page | null;
  diff: Pick<CaseFinished, "expected" | "actual" | "failures">;
  history: { runId: string; label: string }[];
  runSet: { run_id: string; cases: unknown[] };
  showRun: Report;
  trace: Report;
  coverage: Report;
  mutate: Report;
  inspectAgent: Report;
  runnerCommand: { command: string; cwd: string };
  compare: Report;
  listEvaluators: Entry[];
  evaluatorTypes: { type: string; description: string }[];
  cloudRuns: { cloudRunId: string; label: string }[];
  cloudResults: Report;
  cloudCompare: Report;
}
