// The selected event, and bringing it into sight. An event in the URL without a `scroll` is still
// to be brought there; with one, the view stays as the user left it.
import { useEffect, useMemo, useRef } from "preact/hooks";
import { saved, useAnswer } from "../api";
import { clamp } from "../format";
import { adjust, place } from "../place";
import type { EventDetails, EventPlace, Track } from "../replies";
import { savedEvents } from "./boxes";
import { lengthOf, widened, type Interval, type Viewport } from "./interval";
import { flip, laneWith, ROW_HEIGHT, rowTop, type Lane, type Lanes } from "./layout";

/** An event narrower than this share of the window cannot be made out. */
const LEAST_SHARE = 0.004;

/**
 * How the window follows: "pan" never zooms, "find" does if the event is too small to see, "zoom"
 * always, and "host" also goes to the tracks of a step's host.
 */
export type Approach = "pan" | "find" | "zoom" | "host";
let approach: Approach = "find";

export type EventId = Pick<EventPlace, "track" | "event">;

export const eventKey = ({ track, event }: EventId) => `${track}.${event}`;

export const intervalOf = (event: EventPlace): Interval => ({
  begin: event.start_ps,
  end: event.start_ps + event.duration_ps,
});

const NO_SELECTION = { event: undefined, range: undefined, tracks: undefined };

export const clearSelection = () => adjust(NO_SELECTION);

/** Without an approach, nothing moves. */
export function select(event: EventId, how?: Approach) {
  approach = how ?? approach;
  const scroll = how ? undefined : (place.value.scroll ?? "0");
  adjust({ ...NO_SELECTION, event: eventKey(event), scroll });
}

/** Keeps the last event until the next has come, so that the panel does not flicker. */
export function useSelected(): EventDetails | undefined {
  const { run, event: key } = place.use();
  const [track = NaN, event = NaN] = key ? key.split(".").map(Number) : [];
  const isSet = !Number.isNaN(track + event);
  const { value, error } = useAnswer<EventDetails>(
    "event",
    isSet && !saved ? { run, track, event } : undefined,
  );
  const fromReport = useMemo(() => savedEvents().find((each) => eventKey(each) === key), [key]);
  const last = useRef<EventDetails | undefined>(undefined);
  last.current = isSet && error === undefined ? (value ?? fromReport ?? last.current) : undefined;
  return last.current;
}

function followInTime(event: EventPlace, viewport: Viewport) {
  const [during, shown] = [intervalOf(event), viewport.shown];
  const hasLength = event.duration_ps > 0;
  if (hasLength && (approach === "zoom" || approach === "host")) {
    viewport.show(widened(during, approach === "zoom" ? 2 : 0.1));
  } else if (
    hasLength &&
    approach === "find" &&
    event.duration_ps < LEAST_SHARE * lengthOf(shown)
  ) {
    viewport.show(widened(during, 15));
  } else if (during.end <= shown.begin || during.begin >= shown.end) {
    viewport.pan((during.begin - shown.begin) / lengthOf(shown) - 0.4);
  }
}

/** Undoes one thing that keeps a track's row off the screen. False if nothing does. */
function uncover(lanes: Lane[], track: Track, row: number): boolean {
  const lane = laneWith(lanes, track.id);
  if (!lane && place.value.only) adjust({ only: undefined });
  else if (!lane) flip("hide", String(track.id));
  else if (lane.isFolded && (!lane.track || row > 0)) flip("fold", lane.key);
  else return false;
  return true;
}

/** The same for a step's host, whose steps are pinned so that both can be seen. */
function uncoverHost({ scrolling }: Lanes, steps: Track): boolean {
  const isWork = ({ host, kind }: Track) =>
    host === steps.host && (kind === "thread" || kind === "stream");
  const folded = scrolling.find(({ track, members }) => !track && members.some(isWork));
  if (laneWith(scrolling, steps.id)) flip("pin", String(steps.id));
  else if (folded) flip("fold", folded.key);
  else return false;
  return true;
}

/** The least scrolling that shows a row with one more on each side. */
function scrollFor(lane: Lane, row: number, pane: Element): number {
  const y = rowTop(lane, row);
  const spare = clamp((pane.clientHeight - ROW_HEIGHT) / 2, 0, ROW_HEIGHT);
  const least = clamp(pane.scrollTop, y + ROW_HEIGHT + spare - pane.clientHeight, y - spare);
  const isFar = Math.abs(least - pane.scrollTop) > 4 * ROW_HEIGHT && approach !== "pan";
  return Math.max(0, Math.round(isFar ? y - pane.clientHeight / 2 : least));
}

interface Sight {
  selected: EventDetails | undefined;
  tracks: Track[];
  lanes: Lanes;
  viewport: Viewport;
}

export function useReveal(
  { selected, tracks, lanes, viewport }: Sight,
  panes: () => { pinned: Element | null; scrolling: Element | null },
) {
  const { event, scroll } = place.use();
  useEffect(() => {
    // An effect runs late, and a key may have moved the selection on since the render.
    const now = place.value;
    if (!selected || eventKey(selected) !== now.event || now.scroll !== undefined) return;
    const track = tracks.find(({ id }) => id === selected.track);
    const all = [...lanes.pinned, ...lanes.scrolling];
    if (track && uncover(all, track, selected.row)) return;
    if (track && approach === "host" && uncoverHost(lanes, track)) return;
    const { pinned, scrolling } = panes();
    const lane = laneWith(all, selected.track);
    const heading = lanes.scrolling.find((each) => !each.track && each.host === track?.host);
    let top = scrolling?.scrollTop ?? 0;
    if (approach === "host" && heading) top = heading.top;
    else if (lane && !lane.isPinned && scrolling) top = scrollFor(lane, selected.row, scrolling);
    if (lane?.isPinned && pinned) pinned.scrollTo(0, scrollFor(lane, selected.row, pinned));
    adjust({ scroll: String(top) });
    followInTime(selected, viewport);
    approach = "find";
  }, [selected, event, scroll, lanes]);
}
