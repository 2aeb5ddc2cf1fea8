import { useEffect, useErrorBoundary } from "preact/hooks";
import { messageOf, needsToken, saved, useAnswer, type Answer } from "./api";
import { runLabel } from "./format";
import { Header } from "./parts/header";
import { Navigation, NO_TIMELINE, viewsOf } from "./parts/navigation";
import { Failure, Loading, Message, NotMeasured, RunWarnings, Warnings } from "./parts/states";
import { Tooltip, hideTip } from "./parts/tooltip";
import { adjust, linkTo, place } from "./place";
import type { HistoryList, Run, RunList } from "./replies";
import { TimelineView } from "./timeline/view";
import { CompareView } from "./views/compare";
import { lastCapture } from "./views/capture";
import { LiveView } from "./views/live";
import { OverviewView } from "./views/overview";
import { QueryView } from "./views/query";
import { TokenForm } from "./views/token";
import { ToolView } from "./views/tool";

const LOCAL_POLL_MS = 2000;
const REMOTE_POLL_MS = 15000;

export function App() {
  return needsToken.use() ? <TokenForm /> : <Dashboard />;
}

let pollMs = LOCAL_POLL_MS;
let lastList: RunList | undefined;

function useRunList(): Answer<RunList> {
  const { value, error } = useAnswer<RunList>("runs", { after: lastCapture.use() }, pollMs);
  lastList = value ?? lastList;
  pollMs = lastList?.logdir.includes("://") ? REMOTE_POLL_MS : LOCAL_POLL_MS;
  return { value: lastList, error };
}

function Dashboard() {
  const here = place.use();
  const list = useRunList();
  const runs = list.value?.runs ?? [];
  const newest = runs[0]?.run;
  useEffect(() => {
    if (here.run === undefined && newest !== undefined) adjust({ run: newest });
  }, [here.run, newest]);

  // A logdir that has a run's history and no capture opens on that run.
  const isBare = list.value?.runs.length === 0 && here.view === undefined && !saved;
  const past = useAnswer<HistoryList>("histories", isBare ? {} : undefined, pollMs).value;
  useEffect(() => {
    if (past?.histories.length) adjust({ view: "live" });
  }, [past]);

  const stamp = runs.find(({ run }) => run === here.run)?.stamp;
  const run = useAnswer<Run>("run", list.value && here.run ? { run: here.run, stamp } : undefined);
  const views = viewsOf(run.value);
  const view =
    here.view ??
    (saved?.first_view === "verdict" ? "overview" : saved?.first_view) ??
    views[0]?.name ??
    "overview";
  useEffect(() => {
    document.title = [saved?.title ?? here.run, view.replace("_", " "), "stepscope"]
      .filter(Boolean)
      .join(" · ");
    hideTip();
  }, [here.run, view]);

  return (
    <div class="shell">
      <Navigation run={run.value} current={view} />
      <Header runs={runs} run={run.value} view={view} />
      <main
        class={view === "timeline" ? "full" : ""}
        key={`${view}/${view === "live" ? "" : here.run}`}
      >
        {list.error && list.value && <Warnings title={list.error} items={[]} />}
        <Content list={list} run={run} view={view} />
      </main>
      <Tooltip />
    </div>
  );
}

function Content({ list, run, view }: { list: Answer<RunList>; run: Answer<Run>; view: string }) {
  const [fault] = useErrorBoundary() as [unknown, () => void];
  const name = place.use().run;
  if (fault) return <Failure title="This view could not be drawn" error={messageOf(fault)} />;
  if (view === "live" && !saved) return <LiveView runs={list.value?.runs ?? []} pollMs={pollMs} />;
  if (!list.value) {
    return list.error ? (
      <Failure title="The runs cannot be listed" error={list.error} />
    ) : (
      <Loading />
    );
  }
  if (name === undefined) return <NoRuns {...list.value} />;
  if (run.error) return <Failure title={`Cannot open ${runLabel(name)}`} error={run.error} />;
  if (!run.value) return <Loading run={name} />;
  return (
    <>
      {view !== "compare" && <RunWarnings run={run.value} />}
      {view === "overview" ? (
        <OverviewView run={run.value} />
      ) : view === "timeline" ? (
        run.value.events > 0 || run.value.span_ps > 0 ? (
          <TimelineView />
        ) : (
          <NotMeasured advice={NO_TIMELINE} />
        )
      ) : view === "query" && !saved ? (
        <QueryView />
      ) : view === "compare" ? (
        <CompareView runs={list.value.runs} />
      ) : (
        <ToolView run={run.value} tool={view} />
      )}
    </>
  );
}

function NoRuns({ logdir, is_missing }: RunList) {
  return (
    <Message title={is_missing ? "The folder does not exist" : "No captures yet"}>
      {is_missing && <p>Check the name that was given to stepscope serve.</p>}
      <p>
        Captures in <code>{logdir}</code> appear here by themselves. Start a job with
      </p>
      <pre>stepscope run --logdir {logdir} -- python train.py</pre>
      <a class="button primary" href={linkTo({ view: "live" })}>
        Capture a running job
      </a>
    </Message>
  );
}
