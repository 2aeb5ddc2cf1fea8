// A run's workers, the slowest first.
import { cell, duration, milliseconds, plural } from "../format";
import { Legend, sliceFacts, Stack, type Slice } from "../parts/bars";
import { Card } from "../parts/card";
import { tipOn } from "../parts/tooltip";
import type { HistoryReply, LiveWorker, RunWorker } from "../replies";
import { largest, most, sum } from "../tables";

interface Shown {
  name: string;
  state: string;
  message: string;
  step?: number | null;
  quietSeconds?: number;
  stepMs?: number | null;
  ownMs?: number | null;
  split: Slice[];
}

const slicesOf = (parts: Record<string, number | null>): Slice[] =>
  Object.entries(parts)
    .map(([name, value]) => ({ name, value: value ?? 0 }))
    .filter(({ value }) => value > 0);

function fromChief(worker: LiveWorker): Shown {
  const series = largest(worker.steps ?? [], ({ total_ms }) => total_ms);
  return {
    name: worker.name,
    state: worker.recording ? "recording" : worker.state,
    message: worker.message ?? "",
    step: series?.number,
    quietSeconds: series && worker.quiet_ms !== undefined ? worker.quiet_ms / 1000 : undefined,
    stepMs: series?.p50_ms,
    ownMs: series && Math.max(0, series.p50_ms - (series.split_ms.communication ?? 0)),
    split: slicesOf(series?.split_ms ?? {}),
  };
}

/** The chief knows the present better, but soon forgets how a worker ended. */
function fromHistory(run: HistoryReply, row: RunWorker, present?: Shown): Shown {
  const { input_ms: input, compute_ms: compute, communication_ms: communication } = row;
  const other = (row.step_ms ?? 0) - (input ?? 0) - (compute ?? 0) - (communication ?? 0);
  const hasEnded = row.state === "died" || row.state === "exited";
  const now = hasEnded && present?.state !== "starting" ? undefined : present;
  const ageSeconds = (run.now_unix_ms - run.start_unix_ms) / 1000;
  return {
    name: row.worker,
    state: now?.state ?? row.state,
    message: now?.message ?? row.message,
    step: now?.step ?? row.last_step,
    quietSeconds:
      now?.quietSeconds ??
      (row.stepped_at_seconds === null ? undefined : ageSeconds - row.stepped_at_seconds),
    stepMs: row.step_ms,
    ownMs: row.own_ms,
    split: slicesOf({ input, compute, communication, other }),
  };
}

export function Workers({ run, present }: { run?: HistoryReply; present: LiveWorker[] }) {
  const now = new Map(present.map((worker) => [worker.name, fromChief(worker)]));
  const all = new Map(now);
  for (const row of run?.workers ?? []) {
    if (run) all.set(row.worker, fromHistory(run, row, now.get(row.worker)));
  }
  const workers = [...all.values()].sort((a, b) => (b.ownMs ?? 0) - (a.ownMs ?? 0));
  const limit = most(workers, ({ split }) => sum(split, ({ value }) => value));
  const row = ({ name, state, message, step, quietSeconds, stepMs, ownMs, split }: Shown) => (
    <tr key={name}>
      <th scope="row">{name}</th>
      <td>
        <i class={`dot ${state}`} />
        {state} <span class="muted">{message.replace(/^died /, "")}</span>
      </td>
      <td class="figure">{cell(step, "id")}</td>
      <td class="figure">
        {quietSeconds === undefined ? "–" : `${duration(Math.max(0, quietSeconds))} ago`}
      </td>
      <td class="figure">{cell(stepMs, "ms")}</td>
      <td class="figure">{cell(ownMs, "ms")}</td>
      <td class="wide" {...tipOn(name, () => sliceFacts(split, milliseconds))}>
        <Stack slices={split} limit={limit} />
      </td>
    </tr>
  );
  return (
    <Card
      title="Workers"
      hint={`${plural(workers.length, "worker")}, the slowest first`}
      controls={<Legend slices={workers.flatMap(({ split }) => split)} />}
    >
      <table class="plain">
        <thead>
          <tr>
            <th>Worker</th>
            <th>State</th>
            {["Step", "Stepped", "Pace", "Own work"].map((name) => (
              <th key={name} class="figure">
                {name}
              </th>
            ))}
            <th>A mean step</th>
          </tr>
        </thead>
        <tbody>{workers.map(row)}</tbody>
      </table>
    </Card>
  );
}
