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
  /** The axis's label, with the digits that tell it from one `step` away. */
  formatTick?: (x: number, step: number, highest: number) => string;
  /** Each value holds until the next, and the first line is filled. */
  isLevel?: boolean;
  /** Each line lies on those before it, and is filled. */
  isStacked?: boolean;
  /** Its values are far apart, and are joined. They may be negative. */
  isSparse?: boolean;
  inBytes?: boolean;
  /** So that one long stall does not flatten everything else. */
  isLogarithmic?: boolean;
  /** The part of `xs` to show. */
  range?: [number, number];
  /** With this, the chart leaves zooming to its owner, who then gives it other data or a range. */
  onZoom?: (range?: [number, number]) => void;
  height?: number;
}

// eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- uPlot's enum exists only as a type.
const LOGARITHMIC: uPlot.Scale.Distr = 3;

const BINARY_STEPS = Array.from({ length: 50 }, (_, power) => 2 ** power);

/** The highest comes first, so that each lower one is painted over it. */
function stacked(lines: Line[]): Line[] {
  const sums: number[] = [];
  const raised = lines.map((line) => ({
    ...line,
    values: line.values.map((value, at) =>
      value === null ? null : (sums[at] = (sums[at] ?? 0) + value),
    ),
  }));
  return raised.reverse();
}

/** A logarithmic axis counts its ticks from its start, so that must be round. */
const oneDigit = (value: number) => Number(value.toPrecision(1));

const withoutRepeats = (labels: string[]) =>
  labels.map((label, index) => (label === labels[index - 1] ? "" : label));

const drawn = ({ lines, isStacked }: Props) => (isStacked ? stacked(lines) : lines);

function optionsFor(latest: { current: Props }, width: number): uPlot.Options {
  const {
    isLevel,
    isStacked,
    isSparse,
    inBytes,
    isLogarithmic,
    onZoom,
    height = 220,
  } = latest.current;
  const formatX = (x: number) => latest.current.formatX(x);
  const formatY = (y: number) => latest.current.formatY(y);
  const select = (plot: uPlot) => {
    const { left, width: length } = plot.select;
    if (length > 2) onZoom?.([plot.posToVal(left, "x"), plot.posToVal(left + length, "x")]);
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  };
  const formatTick = (x: number, step: number, highest: number) =>
    latest.current.formatTick?.(x, step, highest) ?? formatX(x);
  const axis = (format: typeof formatTick): uPlot.Axis => ({
    stroke: color("muted"),
    font: `11px ${getComputedStyle(document.body).fontFamily}`,
    grid: { stroke: color("grid"), width: 1 },
    ticks: { show: false },
    values: (_, values: (number | null)[], _axis, _space, step) =>
      withoutRepeats(
        values.map((value) => (value === null ? "" : format(value, step, values.at(-1) ?? value))),
      ),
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
    cursor: { y: false, drag: { setScale: !onZoom } },
    scales: {
      x: { time: false, range: (_, low, high) => latest.current.range ?? [low, high] },
      y: isLogarithmic
        ? {
            distr: LOGARITHMIC,
            range: (_, low, high) => [oneDigit(low / 1.5 || 1), high * 1.5 || 10],
          }
        : {
            range: (_, low, high) => [
              isSparse ? Math.min(0, low) : 0,
              isStacked ? high : Math.max(0, high) * 1.08 || 1,
            ],
          },
    },
    axes: [
      { ...axis(formatTick), size: 28, space: 90, grid: { show: false } },
      { ...axis(formatY), size: 72, ...(inBytes && { incrs: BINARY_STEPS }) },
    ],
    series: [
      {},
      ...drawn(latest.current).map((line, index) => ({
        stroke: color(line.color),
        spanGaps: isSparse,
        fill: isStacked
          ? color(line.color)
          : isLevel && index === 0
            ? `${color(line.color)}22`
            : undefined,
        paths: isLevel ? uPlot.paths.stepped?.({ align: 1 }) : undefined,
        width: isStacked ? 0 : 1.5,
        points: { show: false },
      })),
    ],
    hooks: { setCursor: [describe], setSelect: onZoom ? [select] : [] },
  };
}

/** Dragging zooms in, and a double click zooms out. */
export function LineChart(props: Props) {
  const { ref, width } = useSize();
  const plot = useRef<uPlot | undefined>(undefined);
  const latest = useLatest(props);
  const data: uPlot.AlignedData = [props.xs, ...drawn(props).map(({ values }) => values)];
  useLayoutEffect(() => {
    if (!ref.current || width === 0) return;
    plot.current = new uPlot(optionsFor(latest, width), data, ref.current);
    return () => plot.current?.destroy();
  }, [width, theme.use(), props.lines.map(({ name }) => name).join()]);
  useLayoutEffect(() => plot.current?.setData(data), [props.xs, props.range?.join()]);
  return (
    <div
      ref={ref}
      class="chart"
      role="img"
      aria-label={props.label}
      onDblClick={() => props.onZoom?.()}
    />
  );
}
