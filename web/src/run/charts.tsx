// A run over the clock. The charts share one zoom, which lives in the URL and outlasts a poll.
import type { ComponentProps } from "preact";
import { bytes, duration, milliseconds, number, percent } from "../format";
import { Legend } from "../parts/bars";
import { Card, Choice } from "../parts/card";
import { LineChart, type Line } from "../parts/line-chart";
import { adjust, place } from "../place";
import type { HistoryReply } from "../replies";

const RANK_COLORS = ["input", "communication", "compile", "good"];
const DAY_SECONDS = 86400;

function zoom(range?: [number, number]) {
  const [from, to] = range?.map((seconds) => String(Math.max(0, Math.round(seconds * 1000)))) ?? [];
  adjust({ from_ms: from, to_ms: to });
}

function clockOf({ start_unix_ms: startMs, chart }: HistoryReply) {
  const shown = (chart.seconds.at(-1) ?? 0) - (chart.seconds[0] ?? 0);
  const format = new Intl.DateTimeFormat("en-GB", {
    hour: "2-digit",
    minute: "2-digit",
    ...(shown > DAY_SECONDS ? { month: "short", day: "numeric" } : { second: "2-digit" }),
    ...(shown < 15 && { fractionalSecondDigits: 2 }),
  });
  return (seconds: number) => format.format(startMs + seconds * 1000);
}

const legendOf = (lines: Line[]) => (
  <Legend slices={lines.map(({ name, color }) => ({ name, color, value: 0 }))} />
);

type Shared = Pick<ComponentProps<typeof LineChart>, "xs" | "formatX" | "onZoom">;

function Counters({ run, shared }: { run: HistoryReply; shared: Shared }) {
  const { counter } = place.use();
  const all = run.chart.counters;
  const shown =
    all.find(({ name }) => name === counter) ??
    all.find(({ name }) => /loss/i.test(name)) ??
    all.find(({ name }) => !name.includes(".")) ??
    all.find(({ name }) => name === "host.resident_bytes");
  if (!shown) return null;
  const inBytes = shown.name.includes("bytes");
  return (
    <Card
      title="Counters"
      controls={
        <Choice
          label="Counter"
          value={shown.name}
          options={all.map(({ name }) => name)}
          onChange={(name) => adjust({ counter: name })}
        />
      }
    >
      <LineChart
        {...shared}
        label={shown.name}
        lines={[{ ...shown, color: "compute" }]}
        formatY={inBytes ? bytes : number}
        inBytes={inBytes}
        isSparse
        height={150}
      />
    </Card>
  );
}

export function RunCharts({ run }: { run: HistoryReply }) {
  const { from_ms: from, to_ms: to } = place.use();
  const { chart } = run;
  const shared = { xs: chart.seconds, formatX: clockOf(run), onZoom: zoom };
  const pace = [
    { name: "longest step", color: "other", values: chart.longest_ms },
    { name: "mean step", color: "compute", values: chart.step_ms },
  ];
  const split = Object.entries(chart.split_percent)
    .map(([name, values]) => ({ name, color: name === "eval" ? "good" : name, values }))
    .filter(({ values }) => values.some(Boolean));
  const ranks = [...chart.ranks]
    .sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }))
    .map((rank, index) => ({ ...rank, color: RANK_COLORS[index] ?? "other" }));
  const longestMs = Math.max(0, ...chart.longest_ms.map((value) => value ?? 0));
  const range =
    from === undefined
      ? "the whole run; drag to zoom"
      : `from ${duration(Number(from) / 1000)} to ${duration(Number(to) / 1000)} after the start`;
  return (
    <>
      <Card
        title="Pace"
        hint={`${range} · the longest step took ${milliseconds(longestMs)}`}
        controls={
          <>
            {from !== undefined && <button onClick={() => zoom()}>Whole run</button>}
            {legendOf(pace)}
          </>
        }
      >
        <LineChart {...shared} label="Pace" lines={pace} isLogarithmic formatY={milliseconds} />
      </Card>
      <Card title="Split" hint="of the time" controls={legendOf(split)}>
        <LineChart
          {...shared}
          label="Split"
          lines={split}
          formatY={percent}
          isStacked
          height={150}
        />
      </Card>
      <Counters run={run} shared={shared} />
      {ranks.length > 0 && (
        <Card
          title="Slowest ranks"
          hint="a step without its collectives"
          controls={legendOf(ranks)}
        >
          <LineChart {...shared} label="Ranks" lines={ranks} formatY={milliseconds} height={150} />
        </Card>
      )}
    </>
  );
}
