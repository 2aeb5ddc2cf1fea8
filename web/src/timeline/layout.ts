// Which tracks are shown, in what order and how tall.
import { adjust, place } from "../place";
import type { Track } from "../replies";
import { groupBy } from "../tables";

export const ROW_HEIGHT = 18;
export const GUTTER = 216;
const TRACK_PADDING = 3;
const COUNTER_HEIGHT = 38;
const GROUP_HEIGHT = 24;

/** With more hosts than this, their groups start folded and their steps unpinned. */
const FEW_HOSTS = 6;

export interface Lane {
  /** Stands for it in the URL. */
  key: string;
  title: string;
  detail: string;
  /** Absent for the heading of a group. */
  track?: Track;
  isFolded: boolean;
  isPinned: boolean;
  rows: number;
  top: number;
  height: number;
}

export interface Lanes {
  pinned: Lane[];
  scrolling: Lane[];
}

/** The URL lists the keys whose state is the opposite of the default. */
const flipped = (text: string | undefined) => new Set(text ? text.split(".") : []);

export function flip(setting: "fold" | "pin", key: string) {
  const keys = flipped(place.value[setting]);
  if (!keys.delete(key)) keys.add(key);
  adjust({ [setting]: [...keys].join(".") });
}

export const rowTop = (lane: Lane, row: number) =>
  lane.top + TRACK_PADDING + Math.min(row, lane.rows - 1) * ROW_HEIGHT;

export const rowAt = (lane: Lane, y: number) => Math.floor((y - rowTop(lane, 0)) / ROW_HEIGHT);

export const heightOf = (lanes: Lane[]) => (lanes.at(-1)?.top ?? 0) + (lanes.at(-1)?.height ?? 0);

export function titleOf(track: Track): string {
  return track.kind === "steps" ? "Steps" : track.name || `Thread ${track.thread ?? ""}`;
}

function groupTitle(track: Track): string {
  if (track.kind === "steps") return "Steps";
  if (track.kind === "counter") return "Counters";
  if (track.device) return /^\d+$/.test(track.device) ? `Device ${track.device}` : track.device;
  return track.process || "Process";
}

/** Steps, devices, the thread that runs the steps, busy threads, idle ones and counters. */
function rankOf(track: Track): number {
  if (track.kind === "steps" || track.kind === "counter") return track.kind === "steps" ? 0 : 5;
  return track.device ? 1 : track.runs_steps ? 2 : track.busy_ps && track.kind !== "other" ? 3 : 4;
}

export function groupsOf(tracks: Track[]): Track[][] {
  const byHost = [...groupBy(tracks, ({ host }) => host).values()];
  const ordered = byHost.flatMap((own) => own.sort((a, b) => rankOf(a) - rankOf(b)));
  const groups = groupBy(ordered, (track) =>
    track.kind === "steps" ? "" : `${track.host}/${groupTitle(track)}`,
  );
  // Every host's work comes before any host's counters and leftovers.
  const section = ([first]: Track[]) => (first ? [0, 1, 1, 1, 3, 2][rankOf(first)] : 0) ?? 0;
  return [...groups.values()].sort((a, b) => section(a) - section(b));
}

export const groupKey = (group: Track[]) => `g${group[0]?.id ?? 0}`;

function stacked(lanes: Lane[]): Lane[] {
  let top = 0;
  return lanes.map((lane) => ({ ...lane, top: (top += lane.height) - lane.height }));
}

export function layOut(
  groups: Track[][],
  fold: string | undefined,
  pin: string | undefined,
): Lanes {
  const [folds, pins] = [flipped(fold), flipped(pin)];
  const hostCount = new Set(groups.flat().map(({ host }) => host)).size;
  const laneOf = (track: Track): Lane => {
    const key = String(track.id);
    const isPinned = pins.has(key) !== (track.kind === "steps" && hostCount <= FEW_HOSTS);
    const rows = folds.has(key) ? 1 : track.rows;
    const height =
      track.kind === "counter" ? COUNTER_HEIGHT : rows * ROW_HEIGHT + 2 * TRACK_PADDING;
    const detail = hostCount > 1 && (isPinned || track.kind === "steps") ? track.host : "";
    return {
      key,
      title: titleOf(track),
      detail,
      track,
      isFolded: folds.has(key),
      isPinned,
      rows,
      top: 0,
      height,
    };
  };
  const pinned: Lane[] = [];
  const scrolling: Lane[] = [];
  for (const group of groups) {
    const lanes = group.map(laneOf);
    const rest = lanes.filter(({ isPinned }) => !isPinned);
    const first = rest[0]?.track;
    pinned.push(...lanes.filter(({ isPinned }) => isPinned));
    if (!first) continue;
    const key = groupKey(group);
    const isFolded = folds.has(key) !== (hostCount > FEW_HOSTS && first.kind !== "steps");
    const detail = first.kind === "steps" ? "" : first.host;
    scrolling.push({
      key,
      title: groupTitle(first),
      detail,
      isFolded,
      isPinned: false,
      rows: 0,
      top: 0,
      height: GROUP_HEIGHT,
    });
    if (!isFolded) scrolling.push(...rest);
  }
  return { pinned: stacked(pinned), scrolling: stacked(scrolling) };
}
