import { saved } from "../api";
import { picoseconds, plural, runLabel } from "../format";
import { adjust, go, linkTo, place } from "../place";
import type { ListedRun, Run, SavedReport } from "../replies";
import { Choice, TextField } from "./card";
import { RunPicker } from "./run-picker";

const VIEWS_OF_ALL_STEPS = ["timeline", "live", "query", "chart"];

/** What the options of `report` left out of a saved report's tables. */
function savedFilter({ steps, tools }: SavedReport): string {
  const { first = "the first", last = "the last" } = steps ?? {};
  const parts = [steps && `steps ${first} to ${last}`, tools[0]?.host];
  return parts.some(Boolean) ? `Tables: only ${parts.filter(Boolean).join(" on ")}` : "";
}

export function Header({ runs, run, view }: { runs: ListedRun[]; run?: Run; view: string }) {
  const here = place.use();
  const hosts = (saved ? saved.tools.slice(1).map(({ host }) => host) : run?.hosts) ?? [];
  const newest = runs[0]?.run;
  const hasSteps = run?.tools.some(
    ({ name, not_measured }) => name === "pod_viewer" && !not_measured,
  );
  const takesSteps = !saved && hasSteps && run?.events !== 0 && !VIEWS_OF_ALL_STEPS.includes(view);
  const open = (name: string) => ({
    run: name,
    host: undefined,
    view: view === "live" ? undefined : here.view,
  });
  return (
    <header>
      {saved ? (
        <>
          <strong class="clipped">{saved.title}</strong>
          {savedFilter(saved) && <span class="tag filter">{savedFilter(saved)}</span>}
        </>
      ) : (
        <RunPicker runs={runs} current={here.run} shortcut="r" onPick={(name) => go(open(name))} />
      )}
      {view !== "live" && (hosts.length > 1 || here.host !== undefined) && (
        <Choice
          label="Host"
          value={here.host ?? ""}
          options={hosts}
          none="All hosts"
          onChange={(host) => go({ ...here, host })}
        />
      )}
      {takesSteps && (
        <TextField
          class="step-range"
          aria-label="Step range"
          placeholder="Steps, as 10:20"
          text={here.steps ?? ""}
          onCommit={(steps) => adjust({ steps })}
        />
      )}
      {run && run.events > 0 && view !== "live" && (
        <span class="muted clipped">
          {plural(run.hosts.length, "host")} · {plural(run.events, "event")} ·{" "}
          {picoseconds(run.span_ps)}
        </span>
      )}
      <span class="spacer" />
      {newest !== undefined && here.run !== undefined && newest !== here.run && (
        <a class="clipped" href={linkTo(open(newest))}>
          Newest: {runLabel(newest)}
        </a>
      )}
      {!saved && view !== "live" && (
        <a class="button" href={linkTo({ view: "live" })}>
          <i class="dot recording" /> Capture…
        </a>
      )}
    </header>
  );
}
