import { useMemo } from "preact/hooks";
import { useAnswer } from "../api";
import { microseconds, runLabel } from "../format";
import { Bars, Legend } from "../parts/bars";
import { Card } from "../parts/card";
import { DataTables } from "../parts/data-table";
import { endedBadly, RunPicker } from "../parts/run-picker";
import { Awaited, Message, Notes, RunWarnings } from "../parts/states";
import { go, linkTo, place, type Place } from "../place";
import type { DiffReply, ListedRun, Row, Run } from "../replies";
import { most, numberIn, resultOf, rowsOf, textIn, type Result } from "../tables";
import { PARTS } from "../theme";
import { rowIdentity } from "./links";

const TOP_COUNT = 8;

const folderOf = (run: string) => run.slice(0, run.lastIndexOf("/") + 1);

/** The nearest capture, if possible a sound one, an earlier one, and one of the same job. */
function partnerOf(runs: ListedRun[], at: number): ListedRun | undefined {
  const others = [...runs.slice(at + 1), ...runs.slice(0, Math.max(0, at)).reverse()];
  const sound = others.filter((run) => !endedBadly(run));
  const folder = folderOf(runs[at]?.run ?? "");
  return sound.find(({ run }) => folderOf(run) === folder) ?? sound[0] ?? others[0];
}

/** Unless the address says otherwise, Before is the earlier one. `runs` has the newest first. */
function sidesOf(runs: ListedRun[], here: Place) {
  const placeOf = (name: string | undefined) => runs.findIndex(({ run }) => run === name);
  const other = here.before ?? partnerOf(runs, placeOf(here.run))?.run;
  const isOtherLater = placeOf(other) >= 0 && placeOf(other) < placeOf(here.run);
  return here.before === undefined && isOtherLater
    ? { before: here.run, after: other, isReversed: false }
    : { before: other, after: here.run, isReversed: isOtherLater };
}

function SideWarnings({ side, run }: { side: string; run: string | undefined }) {
  const { value } = useAnswer<Run>("run", { run });
  return value ? <RunWarnings run={value} subject={`${side} (${runLabel(value.run)})`} /> : null;
}

export function CompareView({ runs }: { runs: ListedRun[] }) {
  const here = place.use();
  const { before, after, isReversed } = sidesOf(runs, here);
  const { host, steps } = here;
  const answer = useAnswer<DiffReply>(
    "diff",
    before === undefined ? undefined : { before, after, host, steps },
  );
  const compare = (first: string | undefined, second: string | undefined) =>
    go({ view: "compare", before: first, run: second, steps });
  if (before === undefined) {
    return (
      <Message title="Nothing to compare with">
        <p>This is the only capture. Take another after a change, and see here what it did.</p>
      </Message>
    );
  }
  return (
    <>
      <div class="controls">
        <RunPicker
          label="Before"
          runs={runs}
          current={before}
          onPick={(run) => compare(run, after)}
        />
        <RunPicker
          label="After"
          runs={runs}
          current={after}
          onPick={(run) => compare(before, run)}
        />
        <button onClick={() => compare(after, before)}>Swap</button>
        {isReversed && <span class="muted">Before is the later capture.</span>}
      </div>
      <SideWarnings side="Before" run={before} />
      <SideWarnings side="After" run={after} />
      <Awaited answer={answer}>
        {(reply) => <Comparison reply={reply} before={before} after={after} />}
      </Awaited>
    </>
  );
}

interface ComparisonProps {
  reply: DiffReply;
  before: string;
  after: string | undefined;
}

function Comparison({ reply, before, after }: ComparisonProps) {
  const result = useMemo(() => resultOf(reply), [reply]);
  const change = reply.change_percent ?? 0;
  const tint =
    Math.abs(change) > (reply.margin_percent ?? Infinity) ? (change > 0 ? "bad" : "good") : "other";
  const bars = Object.entries({ Before: before, After: after }).map(([label, run]) => ({
    label,
    link: linkTo({ view: "overview", run, steps: place.value.steps }),
    slices: rowsOf(result, "parts")
      .map((row) => ({
        name: textIn(row, "name"),
        value: numberIn(row, `${label.toLowerCase()}_us`),
      }))
      .map((slice) => ({ ...slice, color: PARTS.includes(slice.name) ? slice.name : "idle" }))
      .filter(({ value }) => value > 0),
  }));
  const opLink = (row: Row) =>
    linkTo({
      view: "timeline",
      run: row.state === "vanished" ? before : after,
      ...rowIdentity("event", row),
    });
  const slices = bars.flatMap((bar) => bar.slices);
  return (
    <>
      <section class="card verdict" aria-label="Change" style={{ "--tint": `var(--${tint})` }}>
        <h1>{reply.summary}</h1>
      </section>
      {slices.length > 0 && (
        <Card title="A mean step" controls={<Legend slices={slices} />}>
          <Bars bars={bars} />
        </Card>
      )}
      <div class="pair">
        <Changes title="Change by part" result={result} table="parts" />
        <Changes
          title="The largest changes, by op or scope"
          result={result}
          table="ops"
          linkOf={opLink}
        />
      </div>
      <Notes items={result.notes} />
      <DataTables tables={result.tables} />
    </>
  );
}

interface ChangesProps {
  title: string;
  result: Result;
  table: string;
  linkOf?: (row: Row) => string;
}

function Changes({ title, result, table, linkOf }: ChangesProps) {
  const sizeOf = (row: Row) => Math.abs(numberIn(row, "change_us"));
  const top = rowsOf(result, table)
    .filter(sizeOf)
    .sort((a, b) => sizeOf(b) - sizeOf(a))
    .slice(0, TOP_COUNT);
  const limit = most(top, sizeOf);
  return top.length === 0 ? null : (
    <Card title={title}>
      <div class="bars">
        {top.map((row, index) => {
          const isSlower = numberIn(row, "change_us") > 0;
          const label = result.shorten(textIn(row, "name"));
          return (
            <div key={index}>
              <span class="clipped" title={textIn(row, "name")}>
                {linkOf ? <a href={linkOf(row)}>{label}</a> : label}
              </span>
              <span class={isSlower ? "change slower" : "change"}>
                <i style={{ width: `${(50 * sizeOf(row)) / limit}%` }} />
              </span>
              <span class="figure">
                {isSlower ? "+" : "−"}
                {microseconds(sizeOf(row))}
              </span>
              <span class="muted">{row.state}</span>
            </div>
          );
        })}
      </div>
    </Card>
  );
}
