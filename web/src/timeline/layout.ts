// Which tracks are shown, in what order and how tall.
import { adjust, place, type Place } from "../place";
import type { Track } from "../replies";
import { groupBy } from "../tables";

export const ROW_HEIGHT = 18;
const TRACK_PADDING = 3;
const COUNTER_HEIGHT = 38;
const GROUP_HEIGHT = 24;

/** With more hosts than this, their groups start folded and their steps unpinned. */
const FEW_HOSTS = 6;

/** A library may spread its copies over dozens of streams. All but a device's busiest come last. */
const MOST_STREAMS = 6;

type RankedTrack = Track & { isMinor?: boolean };

export interface Lane {
  /** Stands for it in the URL. */
  key: string;
  title: string;
  host: string;
  /** The host's label, where it is needed. */
  detail: string;
  /** Absent for the heading of a group. */
  track?: Track;
  /** What it stands for on the screen: its track, or a folded group's. */
  members: Track[];
  /** The key of the group that it is in, "" for a heading, or "pinned". */
  parent: string;
  isFolded: boolean;
  isPinned: boolean;
  isHidden: boolean;
  rows: number;
  top: number;
  height: number;
}

export interface Lanes {
  pinned: Lane[];
  scrolling: Lane[];
  hiddenCount: number;
}

const keysIn = (text: string | undefined) => (text ? text.split(".") : []);

/** The URL lists the keys whose state is the opposite of the default. */
export function flip(setting: "fold" | "pin" | "hide", key: string) {
  const keys = new Set(keysIn(place.value[setting]));
  if (!keys.delete(key)) keys.add(key);
  adjust({ [setting]: [...keys].join(".") });
}

export function foldAll(isFolded: boolean) {
  const ofTracks = keysIn(place.value.fold).filter((key) => !key.startsWith("g"));
  adjust({ groups: isFolded ? "folded" : "open", fold: isFolded ? ofTracks.join(".") : undefined });
}

/** Pinned tracks have an order of their own. */
const orderKey = ({ key, isPinned }: Lane) => (isPinned ? `p${key}` : key);

/** Puts a lane at another's place among their siblings. */
export function move(lane: Lane, siblings: Lane[], to: number) {
  const keys = siblings.map(orderKey).filter((key) => key !== orderKey(lane));
  keys.splice(to, 0, orderKey(lane));
  const others = keysIn(place.value.order).filter((key) => !keys.includes(key));
  adjust({ order: [...keys, ...others].join(".") });
}

export const rowTop = (lane: Lane, row: number) =>
  lane.top + TRACK_PADDING + Math.max(0, Math.min(row, lane.rows - 1)) * ROW_HEIGHT;

export const rowAt = (lane: Lane, y: number) => Math.floor((y - rowTop(lane, 0)) / ROW_HEIGHT);

export const heightOf = (lanes: Lane[]) => (lanes.at(-1)?.top ?? 0) + (lanes.at(-1)?.height ?? 0);

export const laneWith = (lanes: Lane[], track: number) =>
  lanes.find(({ members }) => members.some(({ id }) => id === track));

export function titleOf(track: Track): string {
  if (track.kind === "steps") return "Steps";
  if (track.kind === "counter" || /\D/.test(track.name ?? "")) return track.name ?? "";
  return `${track.kind === "stream" ? "Stream" : "Thread"} ${track.name || (track.thread ?? "")}`;
}

function groupTitle(track: RankedTrack): string {
  if (track.kind === "steps") return "Steps";
  if (track.kind === "counter") return "Counters";
  if (!track.device) return (track.process ?? "").replace(/^(?=\d*$)/, "Process ").trim();
  const device = track.device.replace(/^(?=\d+$)/, "Device ").replace(/^\/device:/, "");
  return track.isMinor ? `${device}, the rest` : device;
}

/** What tells each host from the others: nothing if it is alone, and not a domain that all share. */
function hostLabels(groups: Track[][]): Map<string, string> {
  const hosts = [...new Set(groups.flat().map(({ host }) => host))];
  const domain = /\.\D.*/.exec(hosts[0] ?? "")?.[0] ?? "";
  const cut = hosts.every((host) => host.endsWith(domain)) ? domain.length : 0;
  return new Map(
    hosts.map((host) => [host, hosts.length > 1 ? host.slice(0, host.length - cut) : ""]),
  );
}

/** Steps, devices, the thread that runs the steps, busy threads, idle ones and counters. */
function rankOf(track: RankedTrack): number {
  if (track.isMinor) return 4;
  if (track.kind === "steps" || track.kind === "counter") return track.kind === "steps" ? 0 : 5;
  return track.device ? 1 : track.runs_steps ? 2 : track.busy_ps && track.kind !== "other" ? 3 : 4;
}

function withMinorStreams(tracks: Track[]): RankedTrack[] {
  const streams = tracks.filter(({ kind }) => kind === "stream");
  const minor = new Set(
    [...groupBy(streams, ({ host, device }) => `${host}/${device ?? ""}`).values()].flatMap((own) =>
      own.sort((a, b) => (b.busy_ps ?? 0) - (a.busy_ps ?? 0)).slice(MOST_STREAMS),
    ),
  );
  return tracks.map((track) => (minor.has(track) ? { ...track, isMinor: true } : track));
}

export function groupsOf(tracks: Track[]): Track[][] {
  const byHost = [...groupBy(withMinorStreams(tracks), ({ host }) => host).values()];
  const ordered = byHost.flatMap((own) => own.sort((a, b) => rankOf(a) - rankOf(b)));
  const groups = groupBy(ordered, (track) =>
    track.kind === "steps" ? "" : `${track.host}/${groupTitle(track)}`,
  );
  // Every host's work comes before any host's counters and leftovers.
  const section = ([first]: Track[]) => (first ? [0, 1, 1, 1, 3, 2][rankOf(first)] : 0) ?? 0;
  return [...groups.values()].sort((a, b) => section(a) - section(b));
}

function stacked(lanes: Lane[]): Lane[] {
  let top = 0;
  return lanes.map((lane) => ({ ...lane, top: (top += lane.height) - lane.height }));
}

/** The settings that `layOut` reads. */
export const LAYOUT_KEYS = ["fold", "groups", "pin", "hide", "hidden", "only", "order"];

function passes(track: Track, filter = ""): boolean {
  const text = `${track.host} ${groupTitle(track)} ${titleOf(track)}`.toLowerCase();
  return filter
    .toLowerCase()
    .split(" ")
    .every((word) => text.includes(word));
}

function trackLanes(groups: Track[][], here: Place, hosts: Map<string, string>): Lane[][] {
  const [folds, pins, hides] = [here.fold, here.pin, here.hide].map((of) => new Set(keysIn(of)));
  const laneOf = (track: Track, group: string): Lane => {
    const key = String(track.id);
    const isSteps = track.kind === "steps";
    const isPinned = !!pins?.has(key) !== (isSteps && hosts.size <= FEW_HOSTS);
    const isFolded = !!folds?.has(key);
    const rows = isFolded ? 1 : track.rows;
    return {
      key,
      title: isPinned && track.device ? `${groupTitle(track)} ${titleOf(track)}` : titleOf(track),
      host: track.host,
      detail: isSteps || isPinned ? (hosts.get(track.host) ?? "") : "",
      track,
      members: [track],
      parent: isPinned ? "pinned" : group,
      isFolded,
      isPinned,
      isHidden: !!hides?.has(key) !== !!track.is_leftover,
      rows,
      top: 0,
      height: track.kind === "counter" ? COUNTER_HEIGHT : rows * ROW_HEIGHT + 2 * TRACK_PADDING,
    };
  };
  return groups.map((group) => group.map((track) => laneOf(track, `g${group[0]?.id ?? 0}`)));
}

function headingOf(lanes: Lane[], here: Place, hosts: Map<string, string>): Lane | undefined {
  const [first] = lanes;
  if (!first?.track) return undefined;
  const isSteps = first.track.kind === "steps";
  const startsFolded =
    !here.only && (here.groups ? here.groups === "folded" : hosts.size > FEW_HOSTS && !isSteps);
  const isFolded = keysIn(here.fold).includes(first.parent) !== startsFolded;
  return {
    key: first.parent,
    title: groupTitle(first.track),
    host: isSteps ? "" : first.host,
    detail: isSteps ? "" : (hosts.get(first.host) ?? ""),
    members: isFolded ? lanes.flatMap(({ members }) => members) : [],
    parent: "",
    isFolded,
    isPinned: false,
    isHidden: false,
    rows: 0,
    top: 0,
    height: GROUP_HEIGHT,
  };
}

export function layOut(groups: Track[][], here: Place): Lanes {
  const hosts = hostLabels(groups);
  const places = new Map(keysIn(here.order).map((key, index) => [key, index]));
  const placeOf = (lane: Lane) => places.get(orderKey(lane)) ?? places.size;
  const inOrder = (a: Lane, b: Lane) => placeOf(a) - placeOf(b);
  const all = trackLanes(groups, here, hosts);
  const shown = all.map((lanes) => lanes.filter(({ isHidden }) => !isHidden || here.hidden));
  const scrolling = shown
    .map((lanes) =>
      lanes.filter(({ isPinned, track }) => !isPinned && track && passes(track, here.only)),
    )
    .flatMap((lanes) => {
      const heading = headingOf(lanes, here, hosts);
      return heading ? [{ heading, lanes: heading.isFolded ? [] : lanes.sort(inOrder) }] : [];
    })
    .sort((a, b) => inOrder(a.heading, b.heading))
    .flatMap(({ heading, lanes }) => [heading, ...lanes]);
  const pinned = shown.flat().filter(({ isPinned }) => isPinned);
  return {
    pinned: stacked(pinned.sort(inOrder)),
    scrolling: stacked(scrolling),
    hiddenCount: all.flat().filter(({ isHidden }) => isHidden).length,
  };
}

/** "3.5-9" for the tracks 3 and 5 to 9. */
export function tracksText(tracks: Track[]): string {
  const ids = tracks.map(({ id }) => id).sort((a, b) => a - b);
  const words = ids.map((id, at) =>
    ids[at - 1] !== id - 1 ? `.${id}` : ids[at + 1] !== id + 1 ? `-${id}` : "",
  );
  return words.join("").slice(1);
}

export function isAmong(text: string, { id }: Track): boolean {
  return keysIn(text).some((run) => {
    const [first = NaN, last = first] = run.split("-").map(Number);
    return id >= first && id <= last;
  });
}
