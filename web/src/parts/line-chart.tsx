import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { useLatest, useSize } from "../hooks";
import { color, theme } from "../theme";
import { hideTip, showTip } from "./tooltip";

export interface Line {
  name: string;
  /** A variable of styles/base.css. */
  color: string;
  values: (number | null)[];
}

interface Props {
  label: string;
  xs: number[];
  lines: Line[];
  formatX: (x: number) => string;
  formatY: (y: number) => string;
  /** Each value holds until the next, and the first line is filled. */
  isLevel?: boolean;
  inBytes?: boolean;
  height?: number;
}

const BINARY_STEPS = Array.from({ length: 50 }, (_, power) => 2 ** power);

function optionsFor(latest: { current: Props }, width: number): uPlot.Options {
  const { lines, formatX, formatY, isLevel, inBytes, height = 220 } = latest.current;
  const axis = (format: (value: number) => string): uPlot.Axis => ({
    stroke: color("muted"),
    font: `11px ${getComputedStyle(document.body).fontFamily}`,
    grid: { stroke: color("grid"), width: 1 },
    ticks: { show: false },
    values: (_, values) => values.map(format),
  });
  const describe = (plot: uPlot) => {
    const { idx, left = 0, top = 0 } = plot.cursor;
    const x = latest.current.xs[idx ?? -1];
    if (idx == null || x === undefined) {
      hideTip();
      return;
    }
    const box = plot.over.getBoundingClientRect();
    const known = latest.current.lines.filter(({ values }) => values[idx] != null);
    const facts = known.map(({ name, values }) => [name, formatY(values[idx] ?? 0)] as const);
    showTip({ clientX: box.left + left, clientY: box.top + top }, formatX(x), facts);
  };
  return {
    width,
    height,
    legend: { show: false },
    cursor: { y: false },
    scales: { x: { time: false }, y: { range: (_, __, high) => [0, high * 1.08 || 1] } },
    axes: [
      { ...axis(formatX), size: 28, space: 90, grid: { show: false } },
      { ...axis(formatY), size: 72, ...(inBytes && { incrs: BINARY_STEPS }) },
    ],
    series: [
      {},
      ...lines.map((line, index) => ({
        stroke: color(line.color),
        fill: isLevel && index === 0 ? `${color(line.color)}22` : undefined,
        paths: isLevel ? uPlot.paths.stepped?.({ align: 1 }) : undefined,
        width: 1.5,
        points: { show: false },
      })),
    ],
    hooks: { setCursor: [describe] },
  };
}

/** Dragging zooms in, and a double click zooms out. */
export function LineChart(props: Props) {
  const { ref, width } = useSize();
  const plot = useRef<uPlot | undefined>(undefined);
  const latest = useLatest(props);
  const data: uPlot.AlignedData = [props.xs, ...props.lines.map(({ values }) => values)];
  useLayoutEffect(() => {
    if (!ref.current || width === 0) return;
    plot.current = new uPlot(optionsFor(latest, width), data, ref.current);
    return () => plot.current?.destroy();
  }, [width, theme.use(), props.lines.map(({ name }) => name).join()]);
  useLayoutEffect(() => plot.current?.setData(data), [props.xs]);
  return <div ref={ref} class="chart" role="img" aria-label={props.label} />;
}
