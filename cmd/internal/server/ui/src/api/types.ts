// The response bodies that the UI reads, as ../../../openapi.json defines them. Times are RFC 3339 strings.

export type Status =
  | "pending"
  | "queued"
  | "running"
  | "waiting"
  | "success"
  | "failed"
  | "skipped"
  | "blocked"
  | "cancelled"
  | "interrupted";

export type StatusCounts = Partial<Record<Status, number>>;

export type Role = "viewer" | "operator" | "admin";

export interface User {
  name: string;
  role: Role;
}

export interface Session {
  user: User | null;
  oidc: boolean;
}

export interface Run {
  id: string;
  flow: string;
  status: Status;
  params: Record<string, unknown> | null;
  started: string;
  ended?: string;
  duration_ms: number;
  error: string;
  time: string;
  deadline?: string;
  trigger?: string;
  /** The event of the trigger that started the run. */
  event?: { key: string };
  actor?: string;
  parent_run?: string;
  paused?: boolean;
}

export interface Interval {
  started?: string;
  ended?: string;
}

export interface StepBrief extends Interval {
  name: string;
  status: Status;
  action: string;
  parent?: string;
  role?: string;
  attempts?: number;
  cached?: boolean;
  kept?: boolean;
  allow_failure?: boolean;
  reason?: string;
  error?: string;
  wake?: string;
  child_run?: string;
}

export interface SourceExcerpt {
  file: string;
  line: number;
  first_line: number;
  lines: string[];
}

export interface StepDetail extends StepBrief {
  description?: string;
  needs: string[];
  result: Record<string, unknown> | null;
  tries?: (Interval & { error?: string })[];
  source?: SourceExcerpt;
  file_count: number;
  /** The parent step whose graph shows this step, and the key of its node there. */
  scope?: string;
  node?: string;
}

export interface StepPage extends Interval {
  total: number;
  steps: StepBrief[];
}

export interface FilePage {
  total: number;
  files: { name: string; path: string; size: number; url: string }[];
}

/** One step, or without `step` a group of similar steps. */
export interface GraphNode extends Interval {
  key: string;
  label: string;
  column: number;
  needs: string[];
  count: number;
  counts: StatusCounts;
  status: Status;
  step?: StepBrief & { child_count?: number; counts?: StatusCounts };
}

export interface Graph {
  step_count: number;
  counts: StatusCounts;
  trail: string[];
  nodes: GraphNode[];
}

export interface RunGraph extends Graph {
  run: Run;
  first_failure?: string;
  /** A once step that must be run again or marked as done before the run can continue. */
  unconfirmed?: string;
  notice?: string;
}

export interface LogLine {
  cursor: string;
  time: string;
  text: string;
  step?: string;
  attempt?: number;
  /** Absent in a line that ruflo itself wrote. */
  stream?: "stdout" | "stderr";
}

export interface LogPage {
  lines: LogLine[];
  start: string;
  end: string;
  /** True if there are more lines in the direction that was read. */
  more: boolean;
  active: boolean;
}

export interface Question {
  /** Identifies one wait, so it differs between two questions of the same step. */
  id: string;
  run: string;
  flow: string;
  step: string;
  signal: string;
  prompt: string;
  since: string;
  deadline?: string;
  approvers?: string[];
  can_answer: boolean;
  url: string;
}

export interface QuestionPage {
  total: number;
  questions: Question[];
}

export interface Flow {
  name: string;
  file: string;
  description?: string;
  schedule?: string;
  timezone?: string;
  overlap?: string;
  error?: string;
  /** True if the flow has no graph until its required parameters are set. */
  incomplete?: boolean;
  next_run?: string;
  paused_since?: string;
  triggers?: { kind: string; description: string; error?: string }[];
  queued_events?: number;
  /** Why a queued event cannot start a run. */
  event_error?: string;
  missed?: { count: number; last: string };
  last_run?: Run;
  recent: Run[];
}

export interface GridCell {
  status: Status;
  count: number;
  counts: StatusCounts;
  duration_ms: number;
  step?: string;
}

export interface Grid {
  runs: Run[];
  rows: { key: string; label: string; cells: (GridCell | null)[] }[];
}

export interface FormParam {
  name: string;
  type: string;
  required: boolean;
  default: unknown;
  choices?: unknown[];
  help?: string;
  secret?: boolean;
  /** The edited text, or else the default for the values of the other parameters. */
  text: string | null;
  error?: string;
}

export interface Form {
  params: FormParam[];
  complete: boolean;
  error?: string;
}

export interface StateEntry {
  key: string;
  value: unknown;
  time?: string;
  edited?: string;
}

export interface BackfillSlot {
  time: string;
  action: "start" | "resume" | "rerun" | "skip";
}

export interface Alert {
  id: string;
  kind: string;
  flow: string;
  run_id: string;
  title: string;
  text: string;
  raised: string;
  status: "pending" | "sent" | "ignored" | "abandoned";
  attempts: number;
  delivery_error?: string;
  next_attempt?: string;
}

export interface AuditEntry {
  id: string;
  time: string;
  actor: string;
  action: string;
  flow?: string;
  run?: string;
  detail?: string;
}

export interface PoolEntry {
  run: string;
  flow: string;
  step: string;
  weight: number;
  since: string;
  reason?: string;
}

export interface Pool {
  name: string;
  key?: string;
  size?: number;
  rate?: string;
  per_key?: boolean;
  used: number;
  rate_used: number;
  paused_until?: string;
  holders: PoolEntry[];
  waiters: PoolEntry[];
}
