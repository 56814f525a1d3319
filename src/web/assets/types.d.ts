// The shapes of the API, for JSDoc. Times are milliseconds, and moments count from 1970. See ../update.rs.

type Status =
  "running" | "accepted" | "finished" | "not_accepted" | "limit" | "failed" | "waiting" | "cancelled" | "interrupted";
type Progress = "pending" | "running" | "waiting" | "finished" | "unfinished" | "failed" | "skipped" | "interrupted";
type Verdict = "passed" | "failed" | "could_not_run" | "not_checked";

type Change = "added" | "modified" | "deleted";

interface Spent {
  usage: { input: number; output: number; cache_read: number; cache_write: number };
  dollars: number;
  unpriced?: boolean;
}

interface Summary {
  id: string;
  directory: string;
  title: string;
  status: Status;
  reason: string | null;
  limit: string | null;
  settings: {
    branch: string | null;
    models: Record<string, string>;
    sandbox: boolean;
    cost_limit: number | null;
    token_limit: number | null;
  };
  updated: number;
  active: number;
  spent: Spent;
  unsettled: { tokens: number; dollars: number };
  dispatches: number;
  workers: string[];
  criteria: [string, Verdict][];
}

interface Criterion {
  name: string;
  test: { command?: { run: string; expect: string | null }; check?: string; prose?: string };
}

interface Brief {
  objective: string;
  constraints: string[];
  acceptance: Criterion[];
  time_limit: number | null;
  parallel: number;
}

interface Outcome {
  answer?: string;
  notes?: string[];
  criteria: { name: string }[];
  html: string | null;
}

interface Chat {
  at: number;
  voice: "user" | "orchestrator" | "runtime";
  thread: string | null;
  text: string;
  html: string | null;
}

interface Checked {
  at: number;
  baseline: boolean;
  result: { name: string; verdict: Verdict; output: string; millis: number; passed_before?: boolean; flaky?: boolean };
}

interface Sample {
  active: number;
  tokens: number;
  dollars: number;
}

interface Row {
  name: string;
  action: string;
  after: string[];
  progress: Progress;
  note: string;
  started: number | null;
  ended: number | null;
  spent: Spent;
  revision: number;
}

interface Update {
  now: number;
  summary: Summary;
  step: string;
  waiting: string | null;
  job?: Brief;
  plan_html?: string;
  outcome?: Outcome | null;
  chat: Chat[];
  checks: Checked[];
  spending: Sample[];
  batches: { number: number; started: number; critical_path: string[]; work: Row[] }[];
}

interface Batch {
  number: number;
  started: number;
  critical: string[];
  rows: Map<string, Row>;
}

/** All updates so far, put together. */
interface Session extends Required<Omit<Update, "batches">> {
  batches: Batch[];
}

interface Entry {
  ending: Progress;
  reason?: string;
  html: string | null;
  evidence: {
    /** Only sessions of journal format 1 have `or_by`. */
    files: { path: string; change: Change; ignored_files?: number; or_by?: string[] }[];
    held?: boolean;
    notes?: string[];
    commands: { command: string; code: number | null }[];
    millis: number;
    spent: Spent;
  };
}

interface Detail {
  batch: number;
  dispatch: {
    name: string;
    action: string;
    threads?: string[];
    skills?: string[];
    read_only?: boolean;
    light?: boolean;
    check?: string;
    hold?: boolean;
    on?: string;
  };
  calls: { tool: string; args: string; failed: boolean | null }[];
  output: string;
  entries: Entry[];
}

interface Diff {
  text: string;
  cut: boolean;
}

interface Param {
  name: string;
  description: string | null;
  type: "string" | "number" | "boolean" | "list" | "command";
  default: unknown;
  choices: string[];
}

interface Template {
  name: string;
  origin: string;
  description: string | null;
  params: Param[];
  problem: string | null;
}

/** An element as it should be. */
interface VNode {
  tag: string;
  props: Record<string, any>;
  children: (VNode | string)[];
}

type Child = VNode | string | number | false | null | undefined | Child[];
