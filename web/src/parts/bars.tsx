// Horizontal bars, plain or stacked, on one scale.
import { useState } from "preact/hooks";
import { count, microseconds, percent } from "../format";
import type { Row } from "../replies";
import { most, numberIn, sum } from "../tables";
import { PARTS } from "../theme";
import type { Fact } from "./card";
import { tipOn } from "./tooltip";

export interface Slice {
  name: string;
  value: number;
  /** A variable of styles/base.css; by default the one called `name`. */
  color?: string;
}

export interface Bar {
  label: string;
  /** The whole name, if the label is shorter. */
  name?: string;
  slices: Slice[];
  note?: string;
  link?: string;
  indent?: number;
}

const totalOf = (slices: Slice[]) => sum(slices, ({ value }) => value);
export const fillOf = ({ name, color }: Slice) => `var(--${color ?? name})`;

/** A step's split, in microseconds. What an old file does not account for is "other". */
export function partsOf(row: Row): Slice[] {
  const slices = PARTS.map((name) => ({ name, value: numberIn(row, `${name}_us`) }));
  const rest = Math.max(0, numberIn(row, "step_us") - totalOf(slices));
  return slices
    .map(({ name, value }) => ({
      name,
      value: name === "other" && rest > 1e-3 ? value + rest : value,
    }))
    .filter(({ value }) => value > 0);
}

export function sliceFacts(slices: Slice[], format = microseconds): Fact[] {
  return slices.map(({ name, value }) => [
    name,
    slices.length > 1
      ? `${format(value)} · ${percent((100 * value) / totalOf(slices))}`
      : format(value),
  ]);
}

export function Stack({ slices, limit = totalOf(slices) }: { slices: Slice[]; limit?: number }) {
  return (
    <span class="stack">
      {slices.map((slice) => (
        <i
          key={slice.name}
          style={{
            width: `${Math.max(0, (100 * slice.value) / (limit || 1))}%`,
            background: fillOf(slice),
          }}
        />
      ))}
    </span>
  );
}

const MORE_BARS = 500;

interface BarsProps {
  bars: Bar[];
  format?: (value: number) => string;
  /** How many are shown until the user asks for more. */
  first?: number;
}

export function Bars({ bars, format = microseconds, first = 32 }: BarsProps) {
  const [shownCount, setShownCount] = useState(first);
  const limit = most(bars, ({ slices }) => totalOf(slices));
  const hiddenCount = bars.length - shownCount;
  return (
    <div class="bars">
      {bars.slice(0, shownCount).map(({ label, name, slices, note, link, indent = 0 }, index) => (
        <div key={index} {...tipOn(name ?? label, () => sliceFacts(slices, format))}>
          <span class="clipped" style={{ paddingLeft: `${indent * 14}px` }}>
            {indent > 0 && <span class="muted">└ </span>}
            {link === undefined ? label : <a href={link}>{label}</a>}
          </span>
          <a href={link} tabIndex={-1} aria-hidden>
            <Stack slices={slices} limit={limit} />
          </a>
          <span class="figure">{format(totalOf(slices))}</span>
          <span class="figure muted">{note}</span>
        </div>
      ))}
      {hiddenCount > 0 && (
        <button onClick={() => setShownCount(shownCount + MORE_BARS)}>
          {hiddenCount > MORE_BARS
            ? `Show ${MORE_BARS} more of ${count(bars.length)}`
            : `Show all ${count(bars.length)}`}
        </button>
      )}
    </div>
  );
}

export function Legend({ slices }: { slices: Slice[] }) {
  const rank = ({ name }: Slice) => (PARTS.includes(name) ? PARTS.indexOf(name) : 1.5);
  const distinct = [...new Map(slices.map((slice) => [slice.name, slice])).values()];
  return (
    <span class="legend">
      {distinct
        .sort((a, b) => rank(a) - rank(b))
        .map((slice) => (
          <span key={slice.name}>
            <i style={{ background: fillOf(slice) }} />
            {slice.name}
          </span>
        ))}
    </span>
  );
}
