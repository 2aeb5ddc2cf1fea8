// The tools whose picture is a few sets of bars.
import { bytes, cell, number, percent } from "../format";
import { Bars, Legend, type Bar } from "../parts/bars";
import { Card } from "../parts/card";
import { StepChart } from "../parts/step-chart";
import type { Row } from "../replies";
import { groupBy, largest, numberIn, rowsOf, textIn, type Result } from "../tables";

const TOP_COUNT = 10;
const MOST_BARS = 64;

interface RankingProps {
  title: string;
  rows: readonly Row[];
  /** The keys of each bar's name and length. */
  name: string;
  size: string;
  hint?: string;
  labelOf?: (row: Row) => string;
  colorOf?: (row: Row) => string;
}

export function Ranking({ title, rows, name, size, hint, labelOf, colorOf }: RankingProps) {
  const top = rows
    .filter((row) => numberIn(row, size) > 0)
    .sort((a, b) => numberIn(b, size) - numberIn(a, size));
  const bars = top.slice(0, TOP_COUNT).map((row) => ({
    label: labelOf?.(row) ?? (textIn(row, name) || "(unnamed)"),
    slices: [
      { name: hint ?? size, value: numberIn(row, size), color: colorOf?.(row) ?? "compute" },
    ],
    note: typeof row.count === "number" ? `×${cell(row.count, "count")}` : undefined,
  }));
  const format = size.endsWith("_us") ? undefined : ({ bytes, percent }[size] ?? number);
  return bars.length === 0 ? null : (
    <Card title={title} hint={hint && `by ${hint}`}>
      <Bars bars={bars} format={format} />
    </Card>
  );
}

export function OpPicture({ result }: { result: Result }) {
  const places = [...groupBy(rowsOf(result, "ops"), (row) => textIn(row, "where"))];
  const types = groupBy(rowsOf(result, "types"), (row) => textIn(row, "where"));
  return (
    <>
      {places.map(([where, ops]) => (
        <div class="pair" key={where}>
          <Ranking title={`${where} ops`} hint="self time" rows={ops} name="name" size="self_us" />
          <Ranking
            title={`${where} op types`}
            hint="self time"
            rows={types.get(where) ?? []}
            name="type"
            size="self_us"
          />
        </div>
      ))}
    </>
  );
}

function DeviceBars({ rows }: { rows: readonly Row[] }) {
  const bars = rows.slice(0, MOST_BARS).map((row): Bar => {
    const at = (key: string) => numberIn(row, `${key}_us`);
    const exposed = at("comm") - at("overlap");
    const slices = [
      { name: "compute", value: at("compute") - at("overlap") },
      { name: "both at once", value: at("overlap"), color: "checkpoint" },
      { name: "communication", value: exposed },
      {
        name: "copies alone",
        value: at("span") - at("idle") - at("compute") - exposed,
        color: "other",
      },
      { name: "idle", value: at("idle") },
    ];
    return {
      label: `${textIn(row, "host")} · ${textIn(row, "device")}`,
      slices: slices.filter(({ value }) => value > 1e-3),
    };
  });
  return bars.length === 0 ? null : (
    <Card title="Device time" controls={<Legend slices={bars.flatMap(({ slices }) => slices)} />}>
      <Bars bars={bars} />
    </Card>
  );
}

const KIND_COLORS: Record<string, string | undefined> = {
  communication: "communication",
  memory: "other",
};

export function DevicePicture({ result }: { result: Result }) {
  return (
    <>
      <DeviceBars rows={rowsOf(result, "devices")} />
      <Ranking
        title="Top kernels"
        hint="total time"
        rows={rowsOf(result, "kernels")}
        name="name"
        size="total_us"
        colorOf={(row) => KIND_COLORS[textIn(row, "kind")] ?? "compute"}
      />
    </>
  );
}

export function InputPicture({ result }: { result: Result }) {
  const series = [
    ...groupBy(rowsOf(result, "per_step"), (row) =>
      [row.name, row.host].filter(Boolean).join(" on "),
    ),
  ];
  const worst = largest(series, ([, rows]) =>
    rows.reduce((total, row) => total + numberIn(row, "input_us"), 0),
  );
  const stages = rowsOf(result, "stages")
    .slice(0, MOST_BARS)
    .map((row): Bar => {
      const [total, self] = [numberIn(row, "total_us"), numberIn(row, "self_us")];
      return {
        label: textIn(row, "stage") || textIn(row, "name"),
        indent: numberIn(row, "depth"),
        note: row.slowest ? "slowest" : undefined,
        slices: [
          { name: "the stage itself", value: self, color: "input" },
          { name: "its inputs", value: total - self, color: "idle" },
        ],
      };
    });
  const legend = [
    { name: "input", value: 0 },
    { name: "the rest of the step", color: "other", value: 0 },
  ];
  return (
    <>
      {worst && (
        <Card
          title="Wait for input in each step"
          hint={worst[0]}
          controls={<Legend slices={legend} />}
        >
          <StepChart steps={worst[1]} height={170} />
        </Card>
      )}
      {stages.length > 0 && (
        <Card title="Iterator tree" controls={<Legend slices={stages[0]?.slices ?? []} />}>
          <Bars bars={stages} />
        </Card>
      )}
    </>
  );
}

export function ChartPicture({ result }: { result: Result }) {
  const [label, series, value] = result.tables[0]?.columns.map(({ key }) => key) ?? [];
  const groups = groupBy(result.tables[0]?.rows ?? [], (row) => textIn(row, series ?? ""));
  return (
    <>
      {[...groups].map(([title, rows]) => (
        <Ranking key={title} title={title} rows={rows} name={label ?? ""} size={value ?? ""} />
      ))}
    </>
  );
}
