// Hosts by steps as a heat map. Where they outnumber the pixels, a cell shows the slowest in it.
import { useMemo } from "preact/hooks";
import { saved } from "../api";
import { clamp, heading, microseconds, plural } from "../format";
import { useCanvas, useSize } from "../hooks";
import { Bars, Legend, partsOf, sliceFacts } from "../parts/bars";
import { Card, Choice } from "../parts/card";
import { hideTip, showTip } from "../parts/tooltip";
import { adjust, go, place } from "../place";
import type { Row } from "../replies";
import { most, numberIn, rowsOf, textIn, type Result } from "../tables";
import { color, PARTS, theme } from "../theme";
import { hostLink, stepPlace } from "../views/links";

const LABEL_WIDTH = 150;
const AXIS_HEIGHT = 20;
const MOST_HEIGHT = 440;
const LEAST_CELL = 3;

const workerOf = (row: Row) => [row.host, row.core && `core ${row.core}`].filter(Boolean).join(" ");

function gridOf(rows: readonly Row[], key: string, width: number) {
  const workers = [...new Set(rows.map(workerOf))].sort((a, b) =>
    a.localeCompare(b, "en", { numeric: true }),
  );
  const steps = [...new Set(rows.map((row) => numberIn(row, "step")))].sort((a, b) => a - b);
  const columns = clamp(Math.floor(width / LEAST_CELL), 1, steps.length);
  const lines = Math.min(workers.length, Math.floor(MOST_HEIGHT / LEAST_CELL));
  const placesOf = <T,>(items: T[], count: number) =>
    new Map(items.map((item, index) => [item, Math.floor((index * count) / items.length)]));
  const [columnOf, lineOf] = [placesOf(steps, columns), placesOf(workers, lines)];
  // The slowest host is the one that waits least for the others.
  const isWait = key === "collective_us" || key === "communication_us";
  const slowness = (row: Row) => numberIn(row, key) * (isWait ? -1 : 1);
  const cells = new Map<number, Row>();
  for (const row of rows) {
    const at =
      (lineOf.get(workerOf(row)) ?? 0) * columns + (columnOf.get(numberIn(row, "step")) ?? 0);
    if (row[key] === null) continue;
    const rival = cells.get(at);
    if (!rival || slowness(row) > slowness(rival)) cells.set(at, row);
  }
  return {
    workers,
    steps,
    columns,
    lines,
    cells,
    highest: most(rows, (row) => numberIn(row, key)),
  };
}

interface HeatMapProps {
  rows: readonly Row[];
  metric: string;
  tint: string;
  isLinked: boolean;
}

function HeatMap({ rows, metric, tint, isLinked }: HeatMapProps) {
  const { ref, width } = useSize();
  theme.use();
  const grid = useMemo(() => gridOf(rows, metric, width - LABEL_WIDTH), [rows, metric, width]);
  const { workers, steps, columns, lines, cells, highest } = grid;
  const [across, down] = [(width - LABEL_WIDTH) / columns, Math.min(30, MOST_HEIGHT / lines)];
  const canvas = useCanvas(width, lines * down + AXIS_HEIGHT, (pen) => {
    pen.fillStyle = color(tint);
    for (const [at, row] of cells) {
      pen.globalAlpha = 0.07 + 0.93 * (numberIn(row, metric) / (highest || 1));
      const [x, y] = [LABEL_WIDTH + (at % columns) * across, Math.floor(at / columns) * down];
      pen.fillRect(x, y, across - (across > 6 ? 1 : 0), down - (down > 6 ? 1 : 0));
    }
    pen.globalAlpha = 1;
    pen.fillStyle = color("muted");
    for (let line = 0; line < lines; line += Math.ceil(13 / down)) {
      const name = workers[Math.ceil((line * workers.length) / lines)] ?? "";
      pen.fillText(
        name.length > 22 ? `…${name.slice(-21)}` : name,
        0,
        Math.max(6, (line + 0.5) * down),
        LABEL_WIDTH - 8,
      );
    }
    pen.textAlign = "center";
    for (let column = 0; column < columns; column += Math.ceil(50 / Math.max(1, across))) {
      const step = steps[Math.ceil((column * steps.length) / columns)];
      pen.fillText(String(step), LABEL_WIDTH + (column + 0.5) * across, lines * down + 11);
    }
    pen.textAlign = "left";
  });
  const rowAt = (event: MouseEvent) => {
    const column = Math.floor((event.offsetX - LABEL_WIDTH) / across);
    return column < 0 ? undefined : cells.get(Math.floor(event.offsetY / down) * columns + column);
  };
  const open = (event: MouseEvent) => {
    const target = stepPlace(rowAt(event) ?? {});
    if (isLinked && target) go(target);
  };
  const hover = (event: MouseEvent) => {
    const row = rowAt(event);
    if (row)
      showTip(event, `${workerOf(row)}, step ${textIn(row, "step")}`, [
        ["step", microseconds(numberIn(row, "step_us"))],
        ...sliceFacts(partsOf(row)),
      ]);
    else hideTip();
  };
  return (
    <div ref={ref} class={isLinked ? "chart clickable" : "chart"}>
      <canvas
        ref={canvas}
        role="img"
        aria-label="Heat map"
        onMouseMove={hover}
        onMouseLeave={hideTip}
        onClick={open}
      />
      {(lines < workers.length || columns < steps.length) && (
        <p class="muted figure">
          Each cell is the slowest of up to {plural(Math.ceil(workers.length / lines), "host")} and{" "}
          {plural(Math.ceil(steps.length / columns), "step")}.
        </p>
      )}
    </div>
  );
}

export function PodPicture({ result }: { result: Result }) {
  const rows = rowsOf(result, "steps");
  const keys = ["collective", "step", ...PARTS, "between"].filter((name) =>
    rows.some((row) => numberIn(row, `${name}_us`) > 0),
  );
  const wanted = place.use().metric;
  const name = keys.find((key) => heading(key) === wanted) ?? keys[0] ?? "step";
  const tint =
    name === "collective" ? "communication" : PARTS.slice(0, 5).includes(name) ? name : "compute";
  const means = rowsOf(result, "breakdown").map((row) => ({
    label: `${textIn(row, "name")} on ${textIn(row, "host")}`,
    slices: partsOf(row),
    link: saved ? undefined : hostLink(row),
  }));
  const controls = (
    <>
      <span class="legend ramp" style={{ "--tint": `var(--${tint})` }}>
        0<i />
        {microseconds(most(rows, (row) => numberIn(row, `${name}_us`)))}
      </span>
      <Choice
        label="Time to show"
        value={heading(name)}
        options={keys.map(heading)}
        onChange={(metric) => adjust({ metric })}
      />
    </>
  );
  return (
    <>
      {rows.length > 0 && (
        <Card
          title="Hosts by steps"
          hint={name === "collective" && "a straggler is faint: it waits least for the others"}
          controls={controls}
        >
          <HeatMap rows={rows} metric={`${name}_us`} tint={tint} isLinked={result.hasEvents} />
        </Card>
      )}
      {means.length > 0 && (
        <Card
          title="A mean step on each host"
          hint={means.length > 1 && "slowest first, by the time outside communication"}
          controls={<Legend slices={means.flatMap(({ slices }) => slices)} />}
        >
          <Bars bars={means} />
        </Card>
      )}
    </>
  );
}
