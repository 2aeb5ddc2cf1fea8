import { useMemo } from "preact/hooks";
import { bytes, cell, count, microseconds } from "../format";
import { Legend } from "../parts/bars";
import { Card, Choice, Facts, type Fact } from "../parts/card";
import { LineChart } from "../parts/line-chart";
import { adjust, place } from "../place";
import type { Row, Unit } from "../replies";
import { largest, numberIn, rowsOf, textIn, type Result } from "../tables";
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
  const controls = (
    <>
      <Legend slices={levels.lines.map((line) => ({ ...line, value: 0 }))} />
      <Choice
        label="Allocator"
        value={name}
        options={allocators.map(allocatorName)}
        onChange={(allocator) => adjust({ allocator })}
      />
    </>
  );
  return (
    <>
      <Card title="Memory over time" hint={`${name} · drag to zoom`} controls={controls}>
        <Facts look="tiles" items={figures} />
        {levels.lines.length > 0 && (
          <LineChart
            key={name}
            label="Memory over time"
            {...levels}
            formatX={microseconds}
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
      />
    </>
  );
}

export function BufferPicture({ result }: { result: Result }) {
  const programs = rowsOf(result, "programs");
  const wanted = place.use().program;
  const program = programs.find((row) => row.program === wanted) ?? programs[0];
  const levels = useLevels(rowsOf(result, "timeline"), "position");
  const figures = figuresOf(program, [
    ["peak", "peak_bytes", "bytes"],
    ["at position", "peak_position", "count"],
    ["parameters", "parameter_bytes", "bytes"],
    ["live throughout", "lifelong_bytes", "bytes"],
  ]);
  const atPeak = rowsOf(result, "buffers").filter((row) => row.at_peak === "yes");
  const colorOf = (row: Row) => (row.allocated_at === null ? "other" : "compute");
  return (
    <>
      <Card title="Memory over program order" hint={program?.program}>
        <Facts look="tiles" items={figures} />
        {levels.lines.length > 0 && (
          <LineChart
            label="Memory over program order"
            {...levels}
            formatX={count}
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
      />
    </>
  );
}
