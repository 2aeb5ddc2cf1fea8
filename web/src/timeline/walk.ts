// The keys that go from the selected event to another: the arrows, and [ and ] along its flows.
import { useRef } from "preact/hooks";
import { ask, saved } from "../api";
import { useKeys, useLatest } from "../hooks";
import { place } from "../place";
import type { EventDetails, EventPlace, FlowEnd } from "../replies";
import { boxAt, placeOfBox, rowKey, savedBoxes } from "./boxes";
import type { Interval, Viewport } from "./interval";
import type { Lane } from "./layout";
import { eventKey, intervalOf, select } from "./selection";

/** How many rows without an event in the window one press may pass. */
const MOST_ROWS = 400;

type RowId = readonly [track: number, row: number];

async function askFor(query: Record<string, string | number | undefined>) {
  const found = await ask<Partial<EventPlace>>("neighbour", { run: place.value.run, ...query });
  return found.event === undefined ? undefined : (found as EventPlace);
}

function beside({ track, row, event }: EventPlace, back: boolean) {
  if (!saved) return askFor({ track, event, back: back ? 1 : undefined });
  const boxes = savedBoxes()?.events.get(rowKey(track, row)) ?? [];
  const box = boxes[boxes.findIndex((each) => each.event === event) + (back ? -1 : 1)];
  return box && placeOfBox(track, row, box);
}

/** The event nearest to a time, in the first of these rows that has any in the window. */
function nearest(rows: RowId[], time: number, { begin, end }: Interval) {
  if (!saved && rows.length > 0) {
    return askFor({ rows: rows.map((each) => rowKey(...each)).join(), time, begin, end });
  }
  for (const [track, row] of rows) {
    const boxes = savedBoxes()?.events.get(rowKey(track, row));
    const inSight = boxes?.filter(({ start, length }) => start <= end && start + length >= begin);
    const box = boxAt(inSight, time, Infinity);
    if (box) return placeOfBox(track, row, box);
  }
  return undefined;
}

function neighbour(key: string, from: EventPlace | undefined, lanes: Lane[], shown: Interval) {
  if (from && (key === "ArrowLeft" || key === "ArrowRight")) {
    return beside(from, key === "ArrowLeft");
  }
  const rows = lanes.flatMap(({ track, rows: length }) =>
    track && track.kind !== "counter"
      ? Array.from({ length }, (_, row): RowId => [track.id, row])
      : [],
  );
  const at = rows.findLastIndex(([track, row]) => track === from?.track && row <= from.row);
  const ahead = at >= 0 && key === "ArrowUp" ? rows.slice(0, at).reverse() : rows.slice(at + 1);
  const { begin, end } = from ? intervalOf(from) : shown;
  const middle = (Math.max(begin, shown.begin) + Math.min(end, shown.end)) / 2;
  return nearest(ahead.slice(0, MOST_ROWS), middle, shown);
}

export type FlowTarget = FlowEnd & { event: number };

/** The events at the far ends of an event's arrows, and of those of the events inside it. */
export function flowTargets(selected: EventDetails): Record<"causes" | "effects", FlowTarget[]> {
  const { begin, end } = intervalOf(selected);
  const isOwn = ({ track, time_ps: time }: FlowEnd) =>
    track === selected.track && time >= begin && (time < end || time === begin);
  const distinct = (ends: FlowEnd[]) => {
    const known = ends.filter((each): each is FlowTarget => each.event !== undefined);
    return [...new Map(known.map((each) => [eventKey(each), each])).values()];
  };
  return {
    causes: distinct(selected.flows.filter(({ from }) => !isOwn(from)).map(({ from }) => from)),
    effects: distinct(selected.flows.filter(({ from }) => isOwn(from)).map(({ to }) => to)),
  };
}

export function useWalkingKeys(
  selected: EventDetails | undefined,
  lanes: Lane[],
  viewport: Viewport,
) {
  // Presses wait their turn, so that none is lost however slowly the server answers.
  const turn = useRef(Promise.resolve());
  const reached = useRef<EventPlace | undefined>(undefined);
  const latest = useLatest({ selected, lanes });
  const walk = (key: string) => () => {
    const step = async () => {
      const known = [reached.current, latest.current.selected];
      const from = known.find((each) => each && eventKey(each) === place.value.event);
      const found = await neighbour(key, from, latest.current.lanes, viewport.shown);
      if (found) select((reached.current = found), "pan");
    };
    // The tracks show why the server fails.
    turn.current = turn.current.then(step).catch(() => undefined);
  };
  const follow = (side: "causes" | "effects") => () => {
    const [target] = selected ? flowTargets(selected)[side] : [];
    if (target) select(target, "zoom");
  };
  const arrows = ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"];
  useKeys({
    ...Object.fromEntries(arrows.map((key) => [key, walk(key)])),
    "[": follow("causes"),
    "]": follow("effects"),
  });
}
