// What the server says is in the rows on screen. src/server/timeline/view.c has the format.
import { useEffect, useRef, useState } from "preact/hooks";
import { ask, messageOf, saved, type Query } from "../api";
import { useLatest } from "../hooks";
import { encode } from "../place";
import type { EventDetails, EventPlace, Flow, Track, ViewReply } from "../replies";
import { PARTS, tintOf } from "../theme";
import { widened, type Interval } from "./interval";

export interface EventBox {
  start: number;
  length: number;
  /** How many events it stands for. The next three are of the longest of them. */
  count: number;
  event: number;
  name: string;
  tint: string;
  busy: number;
  /** A search is on, and has no match in it. */
  isMissed: boolean;
}

export interface CounterBox {
  start: number;
  length: number;
  least: number;
  most: number;
  last: number;
}

export interface Boxes {
  events: Map<string, EventBox[]>;
  counters: Map<number, CounterBox[]>;
  flows: Flow[];
  error?: string;
}

/** Fetched beyond each side of the window, so that a pan has something to show at once. */
const SPARE_SHARE = 0.25;
const MOST_PIXELS = 8192;
const NOTHING: Boxes = { events: new Map(), counters: new Map(), flows: [] };

export const rowKey = (track: number, row: number) => `${track}:${row}`;

function chunks<T>(
  numbers: number[],
  size: number,
  make: (at: (index: number) => number, box: number) => T,
): T[] {
  return Array.from({ length: numbers.length / size }, (_, box) =>
    make((index) => numbers[box * size + index] ?? 0, box),
  );
}

const decoded = new WeakMap<ViewReply, Boxes>();

function decode(reply: ViewReply, tracks: Track[]): Boxes {
  const boxes: Boxes = { events: new Map(), counters: new Map(), flows: reply.flows };
  const kinds = new Map(tracks.map(({ id, kind }) => [id, kind]));
  const tints: string[] = [];
  for (const { track, row, boxes: numbers, matches } of reply.rows) {
    const matched = matches && new Set(matches);
    const toCounter = (at: (index: number) => number): CounterBox => ({
      start: reply.begin_ps + at(0),
      length: at(1),
      least: at(2),
      most: at(3),
      last: at(4),
    });
    const toEvents = (at: (index: number) => number, box: number): EventBox => {
      const name = reply.names[at(4)] ?? "";
      const tint =
        kinds.get(track) === "steps"
          ? "tint-step"
          : (tints[at(4) * PARTS.length + at(5)] ??= tintOf(name, PARTS[at(5)]));
      return {
        start: reply.begin_ps + at(0),
        length: at(1),
        count: at(2),
        event: at(3),
        name,
        tint,
        busy: at(6),
        isMissed: matched?.has(box) === false,
      };
    };
    if (kinds.get(track) === "counter") boxes.counters.set(track, chunks(numbers, 5, toCounter));
    else boxes.events.set(rowKey(track, row), chunks(numbers, 7, toEvents));
  }
  decoded.set(reply, boxes);
  return boxes;
}

/** A saved report holds every row at once. */
export const savedBoxes = () =>
  saved && (decoded.get(saved.view) ?? decode(saved.view, saved.tracks.tracks));

export const placeOfBox = (track: number, row: number, box: EventBox): EventPlace => ({
  track,
  row,
  event: box.event,
  start_ps: box.start,
  duration_ps: box.length,
});

let drawnEvents: (EventDetails & { label: string })[] | undefined;

/** A saved report knows of its events only what it draws. */
export const savedEvents = () =>
  (drawnEvents ??= [...(savedBoxes()?.events ?? [])].flatMap(([key, boxes]) => {
    const [track = 0, row = 0] = key.split(":").map(Number);
    return boxes.map((box) => ({
      ...placeOfBox(track, row, box),
      name: box.count > 1 ? `${box.count} events, the longest ${box.name}` : box.name,
      label: box.name,
      flows: [],
    }));
  }));

export interface BoxRequest {
  run: string | undefined;
  tracks: Track[];
  rows: string;
  shown: Interval;
  width: number;
  withFlows?: boolean;
  /** The search whose matches are to be marked. */
  query?: Query;
}

function queryFor({ run, rows, shown, width, withFlows }: BoxRequest): Query {
  const { begin, end } = widened(shown, SPARE_SHARE);
  const pixels = Math.min(MOST_PIXELS, Math.round(width * (1 + 2 * SPARE_SHARE)));
  return {
    run,
    rows,
    begin: Math.floor(begin),
    end: Math.ceil(end),
    pixels,
    flows: withFlows ? 1 : undefined,
  };
}

/** One request is out at a time. Meanwhile the last boxes are drawn, stretched to the new window. */
export function useBoxes(request: BoxRequest): { boxes: Boxes; isCurrent: boolean } {
  const query = { ...queryFor(request), ...request.query };
  const key = encode(query);
  const isIdle = request.width < 2 || request.rows === "" || saved !== undefined;
  const [answer, setAnswer] = useState({ key: "", boxes: NOTHING });
  const isAsking = useRef(false);
  const tracks = useLatest(request.tracks);
  useEffect(() => {
    if (isIdle || isAsking.current || answer.key === key) return;
    isAsking.current = true;
    // The search box tells of a bad expression, and meanwhile the tracks stay.
    void ask<ViewReply>("view", query)
      .catch((error: unknown) => {
        if (!request.query) throw error;
        return ask<ViewReply>("view", queryFor(request));
      })
      .then((reply) => decode(reply, tracks.current))
      .catch((error: unknown) => ({ ...NOTHING, error: messageOf(error) }))
      .then((boxes) => {
        isAsking.current = false;
        setAnswer({ key, boxes });
      });
  }, [key, answer]);
  return { boxes: savedBoxes() ?? answer.boxes, isCurrent: isIdle || answer.key === key };
}

/** The box nearest to a time, if it is within `slack` of it. */
export function boxAt(
  boxes: EventBox[] | undefined,
  time: number,
  slack: number,
): EventBox | undefined {
  let [best, least] = [undefined as EventBox | undefined, slack];
  for (const box of boxes ?? []) {
    const distance = Math.max(0, box.start - time, time - box.start - box.length);
    if (distance <= least) [best, least] = [box, distance];
  }
  return best;
}
