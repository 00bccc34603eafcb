// What the server adds to LSP. docs/reference.md describes it.
import type { Range } from "vscode-languageclient";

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
  origin: "run" | "rescore" | "replay" | null;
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
  transcript: { recordingId: string; text: string };
}

export interface Question {
  text: string;
  /** The last one lets nothing happen. */
  choices: { label: string; answer: string }[];
  typed: boolean;
}

export interface Conversation {
  recordingId: string;
  question: Question | null;
  turns: number;
  listening: boolean;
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
  recordStart: Conversation;
  recordSay: Conversation;
  recordAnswer: Conversation;
  diff: { expected: string; actual: string };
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
