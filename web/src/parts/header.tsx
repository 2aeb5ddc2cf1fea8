import { saved } from "../api";
import { picoseconds, plural, runLabel } from "../format";
import { go, linkTo, place } from "../place";
import type { ListedRun, Run } from "../replies";
import { Choice } from "./card";
import { RunPicker } from "./run-picker";

export function Header({ runs, run, view }: { runs: ListedRun[]; run?: Run; view: string }) {
  const here = place.use();
  const hosts = (saved ? saved.tools.slice(1).map(({ host }) => host) : run?.hosts) ?? [];
  const newest = runs[0]?.run;
  const open = (name: string) => ({
    run: name,
    host: undefined,
    view: view === "live" ? undefined : here.view,
  });
  return (
    <header>
      {saved ? (
        <strong>{runLabel(saved.run.run)}</strong>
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
