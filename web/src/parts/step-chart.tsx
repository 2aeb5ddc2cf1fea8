// A stacked bar for each step. Where they outnumber the pixels, the slowest of each group is drawn.
import { useMemo, useState } from "preact/hooks";
import { clamp, instant, microseconds, PS_PER_US, ticks } from "../format";
import { useSize } from "../hooks";
import { go } from "../place";
import type { Row } from "../replies";
import { most, numberIn, textIn, thinned } from "../tables";
import { stepPlace } from "../views/links";
import { fillOf, partsOf, sliceFacts } from "./bars";
import { hideTip, showTip } from "./tooltip";

const MARGIN = { left: 58, right: 96, top: 10, bottom: 22 };
const LEAST_BAR_WIDTH = 4;
const LABEL_HEIGHT = 13;

const durationOf = (row: Row) => numberIn(row, "step_us");
export const stepName = (row: Row) => `${textIn(row, "name") || "step"} ${textIn(row, "step")}`;

interface Props {
  steps: readonly Row[];
  /** Lines across the chart, lowest first. */
  levels?: (readonly [name: string, us: number])[];
  height?: number;
  /** Whether there is a timeline to open a step in. */
  isLinked: boolean;
  /** How many steps there were, if the server left some out. */
  total?: number;
}

export function StepChart({
  steps,
  levels = [],
  height = 210,
  isLinked,
  total = steps.length,
}: Props) {
  const { ref, width } = useSize();
  const [cursor, setCursor] = useState<number | undefined>(undefined);
  const plotWidth = Math.max(1, width - MARGIN.left - MARGIN.right);
  const shown = useMemo(
    () => thinned(steps, plotWidth / LEAST_BAR_WIDTH, durationOf),
    [steps, plotWidth],
  );
  const slot = plotWidth / shown.length;
  const barWidth = Math.min(48, slot - clamp(slot * 0.18, 1, 8));
  const top = most(shown, durationOf) * 1.04 || 1;
  const floor = height - MARGIN.bottom;
  const yOf = (us: number) => floor - (us / top) * (floor - MARGIN.top);
  const middleOf = (index: number) => MARGIN.left + (index + 0.5) * slot;
  const labelWidth = 36 + 7 * textIn(shown.at(-1), "step").length;
  const scale = ticks(0, top, 5);

  const point = (wanted: number, clientY?: number) => {
    const index = clamp(wanted, 0, shown.length - 1);
    const [row, box] = [shown[index], ref.current?.getBoundingClientRect()];
    if (!row || !box) return;
    setCursor(index);
    const at = { clientX: box.left + middleOf(index), clientY: clientY ?? box.top };
    showTip(at, `${stepName(row)} · ${microseconds(durationOf(row))}`, sliceFacts(partsOf(row)));
  };
  const leave = () => {
    setCursor(undefined);
    hideTip();
  };
  const indexAt = (event: MouseEvent) =>
    Math.floor(
      (event.clientX - (ref.current?.getBoundingClientRect().left ?? 0) - MARGIN.left) / slot,
    );
  const open = (index: number) => {
    const target = stepPlace(shown[clamp(index, 0, shown.length - 1)] ?? {});
    if (isLinked && target) go(target);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (move) point(cursor === undefined ? 0 : cursor + move);
    if (event.key === "Enter") open(cursor ?? 0);
  };
  const bar = (row: Row, index: number) => {
    let below = 0;
    return partsOf(row).map((slice) => {
      below += slice.value;
      const size = { width: barWidth, height: floor - yOf(slice.value) };
      return (
        <rect
          key={slice.name}
          x={middleOf(index) - barWidth / 2}
          y={yOf(below)}
          {...size}
          fill={fillOf(slice)}
        />
      );
    });
  };
  let labelY = Infinity;
  return (
    <div
      ref={ref}
      class={isLinked ? "chart clickable" : "chart"}
      role="group"
      aria-label="Steps. The arrow keys choose one, and Enter opens it in the timeline."
      tabIndex={0}
      onMouseMove={(event) => point(indexAt(event), event.clientY)}
      onMouseLeave={leave}
      onBlur={leave}
      onClick={(event) => open(indexAt(event))}
      onKeyDown={onKeyDown}
    >
      <svg width={width} height={height}>
        {cursor !== undefined && (
          <rect class="cursor" x={MARGIN.left + cursor * slot} width={slot} height={floor} />
        )}
        {scale.values.map((us) => (
          <g key={us}>
            <line
              class="grid"
              x1={MARGIN.left}
              x2={MARGIN.left + plotWidth}
              y1={yOf(us)}
              y2={yOf(us)}
            />
            <text x={MARGIN.left - 8} y={yOf(us) + 4} text-anchor="end">
              {us === 0 ? "0" : instant(us * PS_PER_US, scale.step * PS_PER_US, top * PS_PER_US)}
            </text>
          </g>
        ))}
        {shown.map((row, index) => (
          <g key={index} class="step">
            {bar(row, index)}
            {index % Math.ceil(labelWidth / slot) === 0 && (
              <text x={middleOf(index)} y={height - 6} text-anchor="middle">
                {row.step}
              </text>
            )}
          </g>
        ))}
        {levels.map(([name, us]) => (
          <g key={name} class="level">
            <line x1={MARGIN.left} x2={MARGIN.left + plotWidth + 4} y1={yOf(us)} y2={yOf(us)} />
            <text
              x={MARGIN.left + plotWidth + 8}
              y={(labelY = Math.min(yOf(us) + 4, labelY - LABEL_HEIGHT))}
            >
              {name} {microseconds(us)}
            </text>
          </g>
        ))}
      </svg>
      {shown.length < total && (
        <p class="muted figure">
          Each bar is the slowest of {Math.ceil(total / shown.length)} steps.
        </p>
      )}
    </div>
  );
}
