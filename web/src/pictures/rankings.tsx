// The tools whose picture is a few sets of bars.
import { saved } from "../api";
import { bytes, cell, number, percent } from "../format";
import { Bars, Legend, type Bar } from "../parts/bars";
import { Card } from "../parts/card";
import { StepChart } from "../parts/step-chart";
import { linkTo, place } from "../place";
import type { Row } from "../replies";
import { groupBy, largest, numberIn, rowsOf, textIn, type Result } from "../tables";
import { eventsLink, tracksLink } from "../views/links";

const TOP_COUNT = 10;

interface RankingProps {
  title: string;
  rows: readonly Row[];
  /** The keys of each bar's name and length. */
  name: string;
  size: string;
  hint?: string;
  labelOf?: (row: Row) => string;
  colorOf?: (row: Row) => string;
  linkOf?: (row: Row) => string | undefined;
}

/** The largest few. The table below a picture has every row. */
export function Ranking({ title, rows, name, size, hint, labelOf, colorOf, linkOf }: RankingProps) {
  const top = rows
    .filter((row) => numberIn(row, size) > 0)
    .sort((a, b) => numberIn(b, size) - numberIn(a, size));
  const bars = top.slice(0, TOP_COUNT).map((row) => ({
    label: labelOf?.(row) ?? (textIn(row, name) || "(unnamed)"),
    name: textIn(row, name) || undefined,
    slices: [
      { name: hint ?? size, value: numberIn(row, size), color: colorOf?.(row) ?? "compute" },
    ],
    note: typeof row.count === "number" ? `×${cell(row.count, "count")}` : undefined,
    link: linkOf?.(row),
  }));
  const format = size.endsWith("_us") ? undefined : ({ bytes, percent }[size] ?? number);
  const part = bars.length < rows.length && `${bars.length} of ${cell(rows.length, "count")}`;
  return bars.length === 0 ? null : (
    <Card title={title} hint={[part, hint && `by ${hint}`].filter(Boolean).join(", ")}>
      <Bars bars={bars} format={format} />
    </Card>
  );
}

/** A Ranking's labels and links, for rows that stand for events. */
export const namesIn = (result: Result, is: Parameters<typeof eventsLink>[0], key = "name") => ({
  name: key,
  labelOf: (row: Row) => result.shorten(textIn(row, key)) || "(unnamed)",
  linkOf: (row: Row) => (result.hasEvents ? eventsLink(is, row) : undefined),
});

export function OpPicture({ result }: { result: Result }) {
  const places = [...groupBy(rowsOf(result, "ops"), (row) => textIn(row, "where"))];
  const types = groupBy(rowsOf(result, "types"), (row) => textIn(row, "where"));
  return (
    <>
      {places.map(([where, ops]) => (
        <div class="pair" key={where}>
          <Ranking
            title={`${where} ops`}
            hint="self time"
            rows={ops}
            {...namesIn(result, "op")}
            size="self_us"
          />
          {ops.some((row) => row.type !== row.name) && (
            <Ranking
              title={`${where} op types`}
              hint="self time"
              rows={types.get(where) ?? []}
              {...namesIn(result, "op", "type")}
              size="self_us"
            />
          )}
        </div>
      ))}
    </>
  );
}

function DeviceBars({ result }: { result: Result }) {
  const busiest = rowsOf(result, "devices")
    .slice()
    .sort((a, b) => numberIn(b, "compute_us") - numberIn(a, "compute_us"));
  const bars = busiest.map((row): Bar => {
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
      link: result.hasEvents && !saved ? tracksLink(row) : undefined,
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
      <DeviceBars result={result} />
      <Ranking
        title="Top kernels"
        hint="total time"
        rows={rowsOf(result, "kernels")}
        {...namesIn(result, "kernel")}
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
  const stages = rowsOf(result, "stages");
  const hasWaits = stages.some((row) => row.waited_us !== null);
  const bars = stages.map((row): Bar => {
    const [total, self] = [numberIn(row, "total_us"), numberIn(row, "self_us")];
    return {
      label: textIn(row, "stage"),
      name: textIn(row, "name"),
      indent: numberIn(row, "depth"),
      note: row.slowest ? "slowest" : undefined,
      link: result.hasEvents ? eventsLink("stage", row) : undefined,
      slices: hasWaits
        ? [
            {
              name: "the consumer's wait for it",
              value: numberIn(row, "waited_us"),
              color: "input",
            },
          ]
        : [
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
          <StepChart steps={worst[1]} height={170} isLinked={result.hasEvents} />
        </Card>
      )}
      {stages.length > 0 && (
        <Card title="Iterator tree" controls={<Legend slices={bars[0]?.slices ?? []} />}>
          <Bars bars={bars} first={64} />
        </Card>
      )}
    </>
  );
}

export function PathPicture({ result }: { result: Result }) {
  return (
    <Ranking
      title="Who owns the path"
      hint="time"
      rows={rowsOf(result, "owners")}
      name="owner"
      size="total_us"
      linkOf={(row) => linkTo({ ...place.value, "find.path": textIn(row, "owner") })}
    />
  );
}

export function ChartPicture({ result }: { result: Result }) {
  const groups = groupBy(rowsOf(result, "values"), (row) => textIn(row, "series"));
  const barOf = (row: Row): Bar => ({
    label: textIn(row, "label"),
    slices: [{ name: "value", value: numberIn(row, "value"), color: "compute" }],
  });
  return (
    <>
      {[...groups].map(([title, rows]) => (
        <Card key={title} title={title || "Values"}>
          <Bars bars={rows.map(barOf)} format={number} />
        </Card>
      ))}
    </>
  );
}
