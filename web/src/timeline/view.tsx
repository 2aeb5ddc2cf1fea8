import { useEffect, useMemo, useRef } from "preact/hooks";
import { saved, useAnswer } from "../api";
import { picoseconds, px } from "../format";
import { useKeys } from "../hooks";
import { Awaited, NotMeasured } from "../parts/states";
import { adjust, place } from "../place";
import type { TrackList } from "../replies";
import { usePath } from "./critical-path";
import { EventPanel, RangePanel } from "./details";
import { useFlightKeys } from "./gestures";
import { intervalText, parseInterval, Viewport, widened } from "./interval";
import { groupsOf, layOut, LAYOUT_KEYS } from "./layout";
import { TrackControls } from "./names";
import { panelWaits } from "./pane";
import { Axis, Minimap } from "./rulers";
import { Results, Search, useMatchQuery } from "./search";
import { clearSelection, intervalOf, useSelected } from "./selection";
import { namesWidth, panelHeight, Splitter } from "./sizes";
import { Tracks } from "./tracks";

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

function Timeline({ list }: { list: TrackList }) {
  const here = place.use();
  const viewport = useMemo(() => new Viewport(list.span_ps, list.steps_ps), [list]);
  const tracks = useMemo(
    () => list.tracks.filter(({ host }) => !here.host || host === here.host),
    [list, here.host],
  );
  const groups = useMemo(() => groupsOf(tracks), [tracks]);
  const lanes = useMemo(
    () => layOut(groups, here),
    [groups, ...LAYOUT_KEYS.map((key) => here[key])],
  );
  const query = useMatchQuery();
  const selected = useSelected();
  const range = parseInterval(here.range);
  const focus = selected ? intervalOf(selected) : range;
  const fit = () => focus && viewport.show(widened(focus, 0.1));
  const addUp = () => {
    const { begin, end } = focus ?? viewport.shown;
    const inCapture = intervalText({ begin: Math.max(0, begin), end });
    adjust({ range: inCapture, event: undefined, tracks: undefined });
  };
  const showAll = () => viewport.show(viewport.whole);
  useFlightKeys(viewport);
  useKeys({
    f: fit,
    "0": showAll,
    m: addUp,
    Escape: clearSelection,
  });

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

  const hasList = !!here.list && !!query && !saved;
  const hasTotals = range !== undefined && !saved;
  const hasDock = !panelWaits.use() && (hasList || hasTotals || selected !== undefined);
  const dockHeight = panelHeight.use();
  const isMultiHost = tracks.some(({ host }) => host !== tracks[0]?.host);
  return (
    <div class="timeline" style={{ "--gutter": px(namesWidth.use()) }}>
      <div class="controls toolbar">
        <Search query={query} tracks={tracks} viewport={viewport} />
        <span class="spacer muted clipped hint">
          {saved?.grain_ps
            ? `In this report, events within ${picoseconds(saved.grain_ps)} are merged`
            : isMultiHost && !list.clocks_agree
              ? "These hosts tell no time of day, so their steps align them"
              : !query && `Wheel to zoom · drag to pan${saved ? "" : " · Shift + drag for totals"}`}
        </span>
        {lanes.hiddenCount > 0 && (
          <button
            title="Show the hidden tracks"
            aria-pressed={!!here.hidden}
            onClick={() => adjust({ hidden: here.hidden ? undefined : "1" })}
          >
            {lanes.hiddenCount} hidden
          </button>
        )}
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
        <button onClick={showAll}>Show all</button>
      </div>
      <div class="board">
        <Minimap tracks={tracks} viewport={viewport}>
          <TrackControls lanes={lanes} />
        </Minimap>
        <Axis viewport={viewport} />
        <Tracks
          {...{ lanes, tracks, viewport, selected, query }}
          spareHeight={hasDock ? 0 : dockHeight}
        />
        <Splitter size={namesWidth} label="Width of the names" />
      </div>
      {hasDock && (
        <div class="dock" style={{ height: px(dockHeight) }}>
          <Splitter size={panelHeight} label="Height of the panel" />
          {hasList && <Results query={query} tracks={tracks} />}
          {selected ? (
            <EventPanel
              event={selected}
              track={tracks.find(({ id }) => id === selected.track)}
              onFit={fit}
              onTotals={addUp}
            />
          ) : (
            hasTotals && <RangePanel range={range} tracks={tracks} onFit={fit} />
          )}
        </div>
      )}
    </div>
  );
}
