// One run, the same while it trains and after it has ended. Its history gives nearly all of the
// view, and its chief, while that answers, gives each worker's present state.
import { useEffect, useRef } from "preact/hooks";
import { useAnswer } from "../api";
import { Choice } from "../parts/card";
import { Failure, Loading, Message, Warnings } from "../parts/states";
import { adjust, place } from "../place";
import type { HistoryList, HistoryReply, ListedRun, LiveReply } from "../replies";
import { RunCharts } from "../run/charts";
import { RunEvents, RunSummary, type CaptureLink } from "../run/summary";
import { Workers } from "../run/workers";
import { CapturePanel } from "./capture";

const LIVE_POLL_MS = 1000;

const show = (history: string) => adjust({ history, from_ms: undefined, to_ms: undefined });

/** The last answer stays on the page while that for another zoom is on its way. */
function useHistory(name: string | undefined, pollMs: number) {
  const { from_ms, to_ms } = place.use();
  const query = name === undefined ? undefined : { name, from_ms, to_ms };
  const { value, error } = useAnswer<HistoryReply>("history", query, pollMs);
  const kept = useRef(value);
  kept.current = value ?? (kept.current?.run === name ? kept.current : undefined);
  return { run: kept.current, error };
}

export function LiveView({ runs, pollMs }: { runs: ListedRun[]; pollMs: number }) {
  const { address, history: chosen } = place.use();
  const live = useAnswer<LiveReply>("live", { address }, LIVE_POLL_MS);
  const list = useAnswer<HistoryList>("histories", {}, pollMs);
  const histories = list.value?.histories ?? [];
  const job = live.error === undefined ? live.value?.status : undefined;
  const jobsRun = job?.run === "" ? undefined : job?.run;

  // Once a run is chosen, only the user changes it.
  const first = job ? jobsRun : live.value && !address ? histories[0]?.name : undefined;
  useEffect(() => {
    if (chosen === undefined && first !== undefined) show(first);
  }, [chosen, first]);

  const listed = histories.find(({ name }) => name === chosen);
  const { run, error } = useHistory(listed?.name, pollMs);
  const isOurs = chosen === undefined || chosen === jobsRun || (!!address && !jobsRun);
  const workers = (isOurs && job?.workers) || [];
  const other = isOurs ? undefined : jobsRun;
  const trouble = live.error ?? live.value?.trouble;
  const prefix = listed?.folder.replace(/history\/[^/]*$/, "") ?? "";
  const linkOf: CaptureLink = (capture) => runs.find((each) => each.run === prefix + capture)?.run;
  const names = histories.map(({ name }) => name);
  return (
    <>
      {other !== undefined && (
        <p class="controls" role="status">
          Another job is running, in {job?.logdir}.
          <button onClick={() => show(other)}>Show it</button>
        </p>
      )}
      {run && error !== undefined && <Warnings title={error} items={[]} />}
      {run && (
        <RunSummary
          run={run}
          linkOf={linkOf}
          trouble={isOurs || !job ? trouble : undefined}
          picker={<Choice label="Run shown" value={run.run} options={names} onChange={show} />}
        />
      )}
      <CapturePanel runs={runs} isReachable={workers.length > 0} />
      {run ? (
        <>
          <RunCharts run={run} />
          <Workers run={run} present={workers} />
          <RunEvents run={run} linkOf={linkOf} />
        </>
      ) : error !== undefined ? (
        <Failure title="The run's history cannot be read" error={error} />
      ) : workers.length > 0 ? (
        <>
          <Workers present={workers} />
          {!listed && job?.logdir !== undefined && (
            <p class="muted">
              The charts come from the history in <code>{job.logdir}</code>, once that is served.
            </p>
          )}
        </>
      ) : (live.value ?? live.error) && (list.value ?? list.error) && !listed ? (
        <NoJob
          jobs={live.value?.jobs ?? []}
          trouble={trouble}
          isStarting={!!job && isOurs}
          lost={chosen}
          newest={histories[0]?.name}
        />
      ) : (
        <Loading />
      )}
    </>
  );
}

interface NoJobProps {
  jobs: LiveReply["jobs"];
  trouble?: string;
  isStarting: boolean;
  /** A run that was shown, and whose history is not here. */
  lost?: string;
  newest?: string;
}

function NoJob({ jobs, trouble, isStarting, lost, newest }: NoJobProps) {
  if (trouble !== undefined) {
    return (
      <Message title="The job does not answer">
        <p class="failure">{trouble}</p>
      </Message>
    );
  }
  if (isStarting) return <Message title="The job is starting" />;
  if (lost !== undefined) {
    return (
      <Message title="The job has ended">
        <p>
          The history of <code>{lost}</code> is not in this logdir. Serve the job's own to see how
          it ended.
        </p>
        {newest !== undefined && <button onClick={() => show(newest)}>Show {newest}</button>}
      </Message>
    );
  }
  if (jobs.length > 0) {
    return (
      <Message title="Several jobs are running here">
        {jobs.map(({ chief, logdir }) => (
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
