import { useEffect, useMemo, useRef } from "preact/hooks";
import { saved, useAnswer } from "../api";
import { picoseconds } from "../format";
import { useKeys } from "../hooks";
import { Awaited, NotMeasured } from "../parts/states";
import { adjust, place } from "../place";
import type { EventDetails, TrackList } from "../replies";
import { savedBoxes } from "./boxes";
import { usePath } from "./critical-path";
import { clearSelection, EventPanel, RangePanel } from "./details";
import { useFlightKeys } from "./gestures";
import { intervalText, lengthOf, parseInterval, Viewport, widened } from "./interval";
import { flip, groupKey, groupsOf, layOut } from "./layout";
import { Pane } from "./pane";
import { Axis, Minimap } from "./rulers";
import { intervalOf, Search } from "./search";

export function TimelineView() {
  const answer = useAnswer<TrackList>("tracks", { run: place.use().run });
  return (
    <Awaited answer={answer}>
      {(list) =>
        list.tracks.length > 0 ? (
          <Timeline list={list} />
        ) : (
          <NotMeasured advice="This capture has no events." />
        )
      }
    </Awaited>
  );
}

/** A saved report knows of an event only what it draws. */
function savedEvent(track: number, event: number): EventDetails | undefined {
  for (const [key, boxes] of savedBoxes()?.events ?? []) {
    const box = key.startsWith(`${track}:`) && boxes.find((each) => each.event === event);
    if (!box) continue;
    const name = box.count > 1 ? `${box.count} events, the longest ${box.name}` : box.name;
    return {
      track,
      event,
      row: Number(key.split(":")[1]),
      name,
      start_ps: box.start,
      duration_ps: box.length,
      flows: [],
    };
  }
  return undefined;
}

/** Keeps the last event until the next has come, so that the panel does not flicker. */
function useSelected(): EventDetails | undefined {
  const { run, event: key } = place.use();
  const [track = NaN, event = NaN] = key ? key.split(".").map(Number) : [];
  const isSet = !Number.isNaN(track + event);
  const { value, error } = useAnswer<EventDetails>(
    "event",
    isSet && !saved ? { run, track, event } : undefined,
  );
  const fromReport = useMemo(() => savedEvent(track, event), [key]);
  const last = useRef<EventDetails | undefined>(undefined);
  last.current = isSet && error === undefined ? (value ?? fromReport ?? last.current) : undefined;
  return last.current;
}

function Timeline({ list }: { list: TrackList }) {
  const here = place.use();
  const viewport = useMemo(() => new Viewport(list.span_ps), [list]);
  const tracks = useMemo(
    () => list.tracks.filter(({ host }) => !here.host || host === here.host),
    [list, here.host],
  );
  const groups = useMemo(() => groupsOf(tracks), [tracks]);
  const { pinned, scrolling } = useMemo(
    () => layOut(groups, here.fold, here.pin),
    [groups, here.fold, here.pin],
  );
  const selected = useSelected();
  const range = parseInterval(here.range);
  const focus = selected ? intervalOf(selected) : range;
  const fit = () => focus && viewport.show(widened(focus, 0.1));
  useFlightKeys(viewport);
  useKeys({
    f: fit,
    "0": () => adjust({ time: undefined }),
    m: () => adjust({ range: intervalText(focus ?? viewport.shown), event: undefined }),
    Escape: clearSelection,
  });

  // An event that a search or a link selects may be out of sight.
  useEffect(() => {
    if (!selected) return;
    const { begin, end } = intervalOf(selected);
    if (end < viewport.shown.begin || begin > viewport.shown.end) {
      viewport.pan((begin - viewport.shown.begin) / lengthOf(viewport.shown) - 0.4);
    }
    const group = groups.find((each) => each.some(({ id }) => id === selected.track));
    const lane = [...pinned, ...scrolling].find(({ track }) => track?.id === selected.track);
    if (group && !lane) flip("fold", groupKey(group));
    else if (lane?.isFolded && selected.row > 0) flip("fold", lane.key);
  }, [selected]);

  // Turning the path on goes to its step. A link has its own time.
  const path = usePath();
  const goesToPath = useRef(false);
  useEffect(() => {
    const [first, last] = [path[0], path.at(-1)];
    if (!first || !last || !goesToPath.current) return;
    goesToPath.current = false;
    viewport.show(widened({ begin: first.begin, end: last.end }, 0.05));
  }, [path]);
  const togglePath = () => {
    goesToPath.current = !here.path;
    adjust({ path: here.path ? undefined : "1" });
  };

  const shared = { tracks, viewport, selected };
  const isMultiHost = tracks.some(({ host }) => host !== tracks[0]?.host);
  return (
    <div class="timeline">
      <div class="controls toolbar">
        <Search viewport={viewport} />
        <span class="spacer muted clipped hint">
          {saved?.grain_ps
            ? `In this report, events within ${picoseconds(saved.grain_ps)} are merged`
            : isMultiHost && !list.clocks_agree
              ? "These hosts tell no time of day, so their steps align them"
              : "Wheel or W, S to zoom · drag or A, D to pan · Shift + drag for totals"}
        </span>
        {!saved && (
          <button
            aria-pressed={!!here.flows}
            onClick={() => adjust({ flows: here.flows ? undefined : "1" })}
          >
            Flow arrows
          </button>
        )}
        {!saved && tracks.some(({ kind }) => kind === "steps") && (
          <button aria-pressed={!!here.path} onClick={togglePath}>
            Critical path
          </button>
        )}
        <button onClick={() => adjust({ time: undefined })}>Show all</button>
      </div>
      <Minimap tracks={tracks} viewport={viewport} />
      <Axis viewport={viewport} />
      {pinned.length > 0 && <Pane lanes={pinned} isPinned {...shared} />}
      <Pane lanes={scrolling} {...shared} />
      {selected ? (
        <EventPanel
          event={selected}
          track={tracks.find(({ id }) => id === selected.track)}
          onFit={fit}
        />
      ) : (
        range && !saved && <RangePanel range={range} onFit={fit} />
      )}
    </div>
  );
}
