// The shapes of the server's replies. docs/dashboard.md lists the routes.

export type Unit = "text" | "count" | "id" | "bytes" | "us" | "ms" | "percent" | "number";
export type Row = Readonly<Record<string, string | number | null | undefined>>;

export interface Column {
  key: string;
  unit: Unit;
}

export interface TableHead {
  name: string;
  title: string;
  hidden_rows: number;
  columns: Column[];
}

/** The first table's rows are under "rows", and the others' under their names. */
export interface ToolReply extends Record<string, unknown> {
  tables: TableHead[];
  notes: string[];
  not_measured: string | null;
  /** Pairs of a kernel's name and what to show for it. */
  short_names?: [string, string][];
  has_events?: boolean;
}

export interface DiffReply extends ToolReply {
  summary: string;
  change_percent: number | null;
  margin_percent: number | null;
}

export interface ListedRun {
  run: string;
  time_unix_ms: number;
  bytes: number;
  hosts: number;
  stamp: string;
  /** These three are absent until the server has read the capture's own description. */
  name?: string;
  trigger?: string;
  reason?: string;
}

export interface RunList {
  logdir: string;
  is_missing?: boolean;
  runs: ListedRun[];
}

export interface ToolEntry {
  name: string;
  title: string;
  not_measured: string | null;
}

export interface Run {
  run: string;
  events: number;
  span_ps: number;
  partial: boolean;
  trigger: string | null;
  reason: string | null;
  hosts: string[];
  programs: string[];
  tools: ToolEntry[];
  warnings: string[];
}

export interface Track {
  id: number;
  host: string;
  kind: "steps" | "thread" | "stream" | "counter" | "other";
  rows: number;
  count: number;
  name?: string;
  process?: string;
  thread?: number;
  device?: string;
  runs_steps?: boolean;
  is_leftover?: boolean;
  busy_ps?: number;
  min?: number | null;
  max?: number | null;
}

export interface TrackList {
  span_ps: number;
  clocks_agree: boolean;
  steps_ps?: { begin: number; end: number };
  tracks: Track[];
}

export interface FlowEnd {
  track: number;
  row: number;
  time_ps: number;
  event?: number;
  name?: string;
}

export interface Flow {
  from: FlowEnd;
  to: FlowEnd;
}

export interface ViewReply {
  begin_ps: number;
  rows: { track: number; row: number; boxes: number[]; matches?: number[] }[];
  names: string[];
  flows: Flow[];
}

export interface EventPlace {
  track: number;
  event: number;
  row: number;
  start_ps: number;
  duration_ps: number;
}

export interface EventDetails extends EventPlace {
  name: string;
  category?: string;
  part?: string;
  cut?: boolean;
  parent?: { event: number; name: string };
  op?: { name: string; track?: number; event?: number };
  args?: [string, string][];
  parts_ps?: Record<string, number>;
  flows: Flow[];
}

export type SearchReply = { count: number; position?: undefined } | (EventPlace & Match);

export interface MatchList {
  count: number;
  total_ps: number;
  matches: (EventPlace & { name: string })[];
}

interface Match {
  count: number;
  position: number;
}

export interface LiveSeries {
  name: string;
  count: number;
  number?: number;
  total_ms: number;
  per_second: number;
  p50_ms: number;
  p95_ms: number;
  split_ms: Record<string, number>;
}

export interface LiveWorker {
  name: string;
  state: string;
  message?: string;
  plugin?: string;
  recording?: boolean;
  steps?: LiveSeries[];
  quiet_ms?: number;
}

export interface LiveReply {
  jobs: { chief: string; logdir: string; chosen: boolean }[];
  status?: {
    logdir?: string;
    run?: string;
    launcher?: string;
    capturing?: boolean;
    workers?: LiveWorker[];
  };
  trouble?: string;
}

export interface CaptureReply {
  error?: string;
  path?: string;
  partial?: boolean;
  workers?: {
    name: string;
    status: string;
    message: string;
    ending?: string;
    events?: number;
    steps?: number;
  }[];
}

export interface CapturesReply {
  /** `length_ms` is 0 for the past, and negative when steps decide how long it takes. */
  under_way: { number: number; elapsed_ms: number; length_ms: number }[];
  last: CaptureReply | null;
}

export interface HistoryList {
  histories: { name: string; folder: string }[];
}

export interface RunEvent {
  kind: string;
  step: number | null;
  at_seconds: number;
  capture: string | null;
  summary: string;
}

export interface RunWorker {
  worker: string;
  state: string;
  message: string;
  last_step: number | null;
  stepped_at_seconds: number | null;
  step_ms: number | null;
  own_ms: number | null;
  input_ms: number | null;
  compute_ms: number | null;
  communication_ms: number | null;
}

type Points = (number | null)[];

export interface HistoryReply {
  run: string;
  name: string;
  state: "running" | "finished" | "failed" | "silent";
  start_unix_ms: number;
  now_unix_ms: number;
  total_seconds: number;
  steps: number;
  restarts: number;
  step_ms: number | null;
  goodput_percent: number | null;
  seconds: Record<string, number>;
  workers: RunWorker[];
  events: RunEvent[];
  verdict: { cause: string; summary: string } | null;
  facts: { command?: string };
  warnings: string[];
  chart: {
    seconds: number[];
    step_ms: Points;
    longest_ms: Points;
    split_percent: Record<string, Points>;
    ranks: { name: string; values: Points }[];
    counters: { name: string; values: Points }[];
  };
}

/** What `report --format html` puts in the page. */
export interface SavedReport {
  first_view: string | null;
  title: string;
  steps?: { first?: number; last?: number };
  run: Run;
  tools: ({ host: string } & Record<string, unknown>)[];
  tracks: TrackList;
  view: ViewReply;
  grain_ps: number;
}
