import { useMemo } from "preact/hooks";
import { saved } from "../api";
import { bytes, cell, count, instant, microseconds, PS_PER_US } from "../format";
import { Legend } from "../parts/bars";
import { Card, Choice, Facts, type Fact } from "../parts/card";
import { LineChart } from "../parts/line-chart";
import { adjust, linkTo, place } from "../place";
import type { Row, Unit } from "../replies";
import { largest, numberIn, rowsOf, textIn, type Result } from "../tables";
import { blockLink } from "../views/links";
import { Ranking } from "./rankings";

function figuresOf(
  row: Row | undefined,
  wanted: [title: string, key: string, unit: Unit][],
): Fact[] {
  return wanted
    .filter(([, key]) => row?.[key] != null)
    .map(([title, key, unit]) => [title, cell(row?.[key], unit)]);
}

function useLevels(rows: readonly Row[], xKey: string) {
  return useMemo(() => {
    const lineOf = (name: string, key: string, color: string) => ({
      name,
      color,
      values: rows.map((row) => (row[key] ?? null) as number | null),
    });
    const lines = [
      lineOf("in use", "bytes", "compute"),
      lineOf("reserved", "reserved_bytes", "other"),
    ];
    return {
      xs: rows.map((row) => numberIn(row, xKey)),
      lines: lines.filter(({ values }) => values.some(Boolean)),
    };
  }, [rows]);
}

/** A chart's zoom, which the address holds. */
function useZoom() {
  const [low = NaN, high = NaN] = (place.use().zoom ?? "").split("_").map(Number);
  return {
    range: low < high ? ([low, high] as [number, number]) : undefined,
    onZoom: (range?: [number, number]) =>
      adjust({ zoom: range?.map((x) => x.toFixed(3)).join("_") }),
  };
}

const timeTick = (us: number, step: number, highest: number) =>
  instant(us * PS_PER_US, step * PS_PER_US, highest * PS_PER_US);

const positionTick = (position: number) => (Number.isInteger(position) ? count(position) : "");

const allocatorName = (row: Row) => [row.allocator, row.host].filter(Boolean).join(" on ");
const withShape = (key: string) => (row: Row) =>
  `${textIn(row, key) || "(no op)"} ${textIn(row, "shape")}`;

export function MemoryPicture({ result }: { result: Result }) {
  const allocators = rowsOf(result, "allocators");
  const wanted = place.use().allocator;
  const chosen =
    allocators.find((row) => allocatorName(row) === wanted) ??
    largest(allocators, (row) => numberIn(row, "peak_bytes"));
  const name = chosen ? allocatorName(chosen) : "";
  const own = (table: string) => rowsOf(result, table).filter((row) => allocatorName(row) === name);
  const levels = useLevels(
    useMemo(() => own("timeline"), [result, name]),
    "time_us",
  );
  const figures = figuresOf(chosen, [
    ["peak", "peak_bytes", "bytes"],
    ["at", "peak_at_us", "us"],
    ["capacity", "capacity_bytes", "bytes"],
    ["allocations", "allocations", "count"],
    ["frees", "frees", "count"],
  ]);
  const zoom = useZoom();
  const controls = (
    <>
      <Legend slices={levels.lines.map((line) => ({ ...line, value: 0 }))} />
      <Choice
        label="Allocator"
        value={name}
        options={allocators.map(allocatorName)}
        onChange={(allocator) => adjust({ allocator, zoom: undefined })}
      />
    </>
  );
  return (
    <>
      <Card
        title="Memory over time"
        hint={`${name} · ${zoom.range ? "double click to zoom out" : "drag to zoom"}`}
        controls={controls}
      >
        <Facts look="tiles" items={figures} />
        {levels.lines.length > 0 && (
          <LineChart
            key={name}
            label="Memory over time"
            {...levels}
            {...zoom}
            formatX={microseconds}
            formatTick={timeTick}
            formatY={bytes}
            isLevel
            inBytes
          />
        )}
      </Card>
      <Ranking
        title="Largest at the peak"
        hint="size"
        rows={own("live")}
        name="op"
        size="bytes"
        labelOf={withShape("op")}
        linkOf={result.hasEvents && !saved ? blockLink : undefined}
      />
    </>
  );
}

export function BufferPicture({ result }: { result: Result }) {
  const programs = rowsOf(result, "programs");
  const program = programs[0];
  const levels = useLevels(rowsOf(result, "timeline"), "position");
  const figures = figuresOf(program, [
    ["peak", "peak_bytes", "bytes"],
    ["at position", "peak_position", "count"],
    ["parameters", "parameter_bytes", "bytes"],
    ["live throughout", "lifelong_bytes", "bytes"],
  ]);
  const zoom = useZoom();
  const atPeak = rowsOf(result, "buffers").filter((row) => row.at_peak === "yes");
  const colorOf = (row: Row) => (row.allocated_at === null ? "other" : "compute");
  const linkOf = (row: Row) =>
    linkTo({ view: "graph", program: place.value.program, node: textIn(row, "instruction") });
  return (
    <>
      <Card title="Memory over program order" hint={program?.program}>
        <Facts look="tiles" items={figures} />
        {levels.lines.length > 0 && (
          <LineChart
            label="Memory over program order"
            {...levels}
            {...zoom}
            formatX={count}
            formatTick={positionTick}
            formatY={bytes}
            isLevel
            inBytes
            height={190}
          />
        )}
      </Card>
      <Ranking
        title="Buffers at the peak"
        hint="size; grey ones live throughout"
        rows={atPeak}
        name="instruction"
        size="bytes"
        labelOf={withShape("instruction")}
        colorOf={colorOf}
        linkOf={result.hasEvents ? linkOf : undefined}
      />
    </>
  );
}
