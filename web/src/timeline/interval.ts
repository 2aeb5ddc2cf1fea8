// Stretches of the shared time axis, in picoseconds.
import { clamp, PS_PER_US } from "../format";
import { adjust, place } from "../place";

export interface Interval {
  begin: number;
  end: number;
}

/** Enough pixels for each picosecond that any two events come apart. */
const NARROWEST_PS = 100;
const MARGIN = 0.02;

export const lengthOf = ({ begin, end }: Interval) => end - begin;

/** From a table's times, which are in microseconds. */
export function intervalFromUs(startUs: number, lengthUs: number): Interval {
  const begin = startUs * PS_PER_US;
  return { begin, end: begin + lengthUs * PS_PER_US };
}

export function parseInterval(text: string | undefined): Interval | undefined {
  const [begin = NaN, end = NaN] = text?.split("_").map(Number) ?? [];
  return Number.isFinite(begin + end) && end > begin ? { begin, end } : undefined;
}

export const intervalText = ({ begin, end }: Interval) => `${Math.round(begin)}_${Math.round(end)}`;

export function widened(interval: Interval, share: number): Interval {
  const extra = Math.max(lengthOf(interval) * share, NARROWEST_PS / 2);
  return { begin: interval.begin - extra, end: interval.end + extra };
}

/** The window onto a capture. It reads the URL each time, so handlers never hold a stale one. */
export class Viewport {
  readonly whole: Interval;
  private readonly opening: Interval;

  /** It opens on the steps, which a profiler's start-up may dwarf. */
  constructor(spanPs: number, steps?: Interval) {
    this.whole = widened({ begin: 0, end: spanPs }, MARGIN);
    this.opening = steps ? widened(steps, MARGIN) : this.whole;
  }

  get shown(): Interval {
    return this.within(parseInterval(place.value.time) ?? this.opening);
  }

  show(wanted: Interval) {
    adjust({ time: intervalText(this.within(wanted)) });
  }

  /** `anchor` is the share of the width that stays in place. */
  zoom(factor: number, anchor: number) {
    const length = lengthOf(this.shown);
    const next = this.allowedLength(length * factor);
    const begin = this.shown.begin + anchor * (length - next);
    this.show({ begin, end: begin + next });
  }

  pan(widths: number) {
    const { begin, end } = this.shown;
    this.show({ begin: begin + widths * (end - begin), end: end + widths * (end - begin) });
  }

  timeAt(share: number): number {
    return this.shown.begin + share * lengthOf(this.shown);
  }

  private allowedLength(length: number): number {
    return clamp(length, Math.max(NARROWEST_PS, this.whole.end * 1e-13), lengthOf(this.whole));
  }

  private within(wanted: Interval): Interval {
    const length = this.allowedLength(lengthOf(wanted));
    const begin = clamp(wanted.begin, this.whole.begin, this.whole.end - length);
    return { begin, end: begin + length };
  }
}
