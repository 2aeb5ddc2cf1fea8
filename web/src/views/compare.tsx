import { useMemo } from "preact/hooks";
import { useAnswer } from "../api";
import { microseconds } from "../format";
import { Bars, Legend } from "../parts/bars";
import { Card } from "../parts/card";
import { DataTables } from "../parts/data-table";
import { RunPicker } from "../parts/run-picker";
import { Awaited, Message, Notes } from "../parts/states";
import { go, place } from "../place";
import type { DiffReply, ListedRun, Row } from "../replies";
import { most, numberIn, resultOf, rowsOf, textIn } from "../tables";
import { PARTS } from "../theme";

const TOP_COUNT = 8;

export function CompareView({ runs }: { runs: ListedRun[] }) {
  const here = place.use();
  const at = runs.findIndex(({ run }) => run === here.run);
  const before = here.before ?? (runs[at + 1] ?? runs[at - 1])?.run;
  const answer = useAnswer<DiffReply>(
    "diff",
    before === undefined ? undefined : { before, after: here.run, host: here.host },
  );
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
          onPick={(run) => go({ view: "compare", before: run })}
        />
        <RunPicker
          label="After"
          runs={runs}
          current={here.run}
          onPick={(run) => go({ view: "compare", before, run })}
        />
        <button onClick={() => go({ view: "compare", before: here.run, run: before })}>Swap</button>
      </div>
      <Awaited answer={answer}>{(reply) => <Comparison reply={reply} />}</Awaited>
    </>
  );
}

function Comparison({ reply }: { reply: DiffReply }) {
  const result = useMemo(() => resultOf(reply), [reply]);
  const change = reply.change_percent ?? 0;
  const tint =
    Math.abs(change) > (reply.margin_percent ?? Infinity) ? (change > 0 ? "bad" : "good") : "other";
  const bars = ["Before", "After"].map((label) => ({
    label,
    slices: rowsOf(result, "parts")
      .map((row) => ({
        name: textIn(row, "name"),
        value: numberIn(row, `${label.toLowerCase()}_us`),
      }))
      .map((slice) => ({ ...slice, color: PARTS.includes(slice.name) ? slice.name : "idle" }))
      .filter(({ value }) => value > 0),
  }));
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
        <Changes title="Change by part" rows={rowsOf(result, "parts")} />
        <Changes title="The largest changes, by op or scope" rows={rowsOf(result, "ops")} />
      </div>
      <Notes items={result.notes} />
      <DataTables tables={result.tables} />
    </>
  );
}

function Changes({ title, rows }: { title: string; rows: readonly Row[] }) {
  const sizeOf = (row: Row) => Math.abs(numberIn(row, "change_us"));
  const top = rows
    .filter(sizeOf)
    .sort((a, b) => sizeOf(b) - sizeOf(a))
    .slice(0, TOP_COUNT);
  const limit = most(top, sizeOf);
  return top.length === 0 ? null : (
    <Card title={title}>
      <div class="bars">
        {top.map((row, index) => {
          const isSlower = numberIn(row, "change_us") > 0;
          return (
            <div key={index}>
              <span class="clipped" title={textIn(row, "name")}>
                {row.name}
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
