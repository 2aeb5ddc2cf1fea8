import { useMemo, useRef } from "preact/hooks";
import { useAnswer } from "../api";
import { cell, count, milliseconds, number, plural } from "../format";
import { Legend, sliceFacts, Stack, type Slice } from "../parts/bars";
import { Card } from "../parts/card";
import { LineChart } from "../parts/line-chart";
import { Loading, Message, Notes } from "../parts/states";
import { tipOn } from "../parts/tooltip";
import { adjust, place } from "../place";
import type { ListedRun, LiveReply, LiveSeries, LiveWorker } from "../replies";
import { largest, most } from "../tables";
import { CapturePanel } from "./capture";

const POLL_MS = 1000;
const KEPT_STEPS = 600;
const LINE_COLORS = ["compute", "input", "communication", "good", "compile", "checkpoint", "other"];

const mainSeries = (worker: LiveWorker) => largest(worker.steps ?? [], (series) => series.total_ms);
const splitOf = (series: LiveSeries | undefined): Slice[] =>
  Object.entries(series?.split_ms ?? {})
    .map(([name, value]) => ({ name, value }))
    .filter(({ value }) => value > 0);

export function LiveView({ runs }: { runs: ListedRun[] }) {
  const { address } = place.use();
  const { value, error } = useAnswer<LiveReply>("live", { address }, POLL_MS);
  const workers = (error === undefined && value?.status?.workers) || [];
  return (
    <>
      <CapturePanel runs={runs} isReachable={workers.length > 0} />
      {workers.length > 0 ? (
        <>
          <Workers workers={workers} logdir={value?.status?.logdir} />
          <StepTimes key={address} workers={workers} />
          <SlowSteps workers={workers} />
        </>
      ) : value || error ? (
        <NoJob
          jobs={value?.jobs ?? []}
          trouble={error ?? value?.trouble}
          isStarting={!!value?.status}
        />
      ) : (
        <Loading />
      )}
    </>
  );
}

function NoJob(props: { jobs: LiveReply["jobs"]; trouble?: string; isStarting: boolean }) {
  if (props.trouble !== undefined) {
    return (
      <Message title="The job does not answer">
        <p class="failure">{props.trouble}</p>
      </Message>
    );
  }
  if (props.isStarting) return <Message title="The job is starting" />;
  if (props.jobs.length > 0) {
    return (
      <Message title="Several jobs are running here">
        {props.jobs.map(({ chief, logdir }) => (
          <button key={chief} onClick={() => adjust({ address: `http://${chief}` })}>
            {logdir} <span class="muted">{chief}</span>
          </button>
        ))}
      </Message>
    );
  }
  return (
    <Message title="No job is running on this machine">
      <p>
        One that you start like this appears here by itself. For one elsewhere, give its address.
      </p>
      <pre>stepscope run -- python train.py</pre>
    </Message>
  );
}

function Workers({ workers, logdir }: { workers: LiveWorker[]; logdir?: string }) {
  const limit = most(workers, (worker) =>
    splitOf(mainSeries(worker)).reduce((total, { value }) => total + value, 0),
  );
  const row = (worker: LiveWorker) => {
    const series = mainSeries(worker);
    return (
      <tr key={worker.name}>
        <th scope="row">{worker.name}</th>
        <td>
          <i class={`dot ${worker.recording ? "recording" : worker.state}`} />
          {worker.recording ? "recording" : worker.state}{" "}
          <span class="muted">{worker.message}</span>
        </td>
        <td>{worker.plugin}</td>
        <td class="figure">{series && `${series.name} ${series.number ?? ""}`}</td>
        <td class="figure">{series && number(series.per_second)}</td>
        <td class="figure">{cell(series?.p50_ms, "ms")}</td>
        <td class="figure">{cell(series?.p95_ms, "ms")}</td>
        <td class="wide" {...tipOn(worker.name, () => sliceFacts(splitOf(series), milliseconds))}>
          <Stack slices={splitOf(series)} limit={limit} />
        </td>
      </tr>
    );
  };
  return (
    <Card
      title="Workers"
      hint={[plural(workers.length, "worker"), logdir].filter(Boolean).join(" · ")}
      controls={<Legend slices={workers.flatMap((worker) => splitOf(mainSeries(worker)))} />}
    >
      <table class="plain">
        <thead>
          <tr>
            {["Worker", "State", "Plugin"].map((name) => (
              <th key={name}>{name}</th>
            ))}
            {["Step", "Steps/s", "p50", "p95"].map((name) => (
              <th key={name} class="figure">
                {name}
              </th>
            ))}
            <th>A recent step</th>
          </tr>
        </thead>
        <tbody>{workers.map(row)}</tbody>
      </table>
    </Card>
  );
}

/** Each reply has only the latest steps, so the chart keeps those that it has seen. */
function StepTimes({ workers }: { workers: LiveWorker[] }) {
  const seen = useRef(new Map<string, Map<number, number>>()).current;
  const chart = useMemo(() => {
    const histories = workers.slice(0, LINE_COLORS.length).map((worker) => {
      const { name = "", count: total = 0, recent_ms: recent = [] } = mainSeries(worker) ?? {};
      const key = `${worker.name} ${name}`;
      const earlier = [...(seen.get(key) ?? [])].filter(([index]) => index <= total);
      const latest = recent.map((ms, index) => [total - recent.length + index + 1, ms] as const);
      const history = new Map([...new Map([...earlier, ...latest])].slice(-KEPT_STEPS));
      seen.set(key, history);
      return { name: worker.name, history };
    });
    const xs = [...new Set(histories.flatMap(({ history }) => [...history.keys()]))].sort(
      (a, b) => a - b,
    );
    const lines = histories.map(({ name, history }, index) => ({
      name,
      color: LINE_COLORS[index] ?? "other",
      values: xs.map((x) => history.get(x) ?? null),
    }));
    return { xs, lines };
  }, [workers]);
  return chart.xs.length < 2 ? null : (
    <Card
      title="Step times"
      hint={
        workers.length > chart.lines.length
          ? `of the first ${chart.lines.length} workers`
          : "by steps since the start"
      }
      controls={
        <Legend slices={chart.lines.map(({ name, color }) => ({ name, color, value: 0 }))} />
      }
    >
      <LineChart label="Step times" {...chart} formatX={count} formatY={milliseconds} />
    </Card>
  );
}

function SlowSteps({ workers }: { workers: LiveWorker[] }) {
  const items = workers
    .flatMap(({ name, slow_steps: steps = [] }) => steps.map((step) => ({ worker: name, ...step })))
    .sort((a, b) => a.ago_ms - b.ago_ms)
    .slice(0, 8)
    .map(
      (step) =>
        `${step.worker}: ${step.name} ${step.number} took ${milliseconds(step.ms)}, against the ` +
        `usual ${milliseconds(step.usual_ms)}, ${count(step.ago_ms / 1000)} s ago`,
    );
  return items.length === 0 ? null : (
    <Card title="Slow steps">
      <Notes items={items} />
    </Card>
  );
}
