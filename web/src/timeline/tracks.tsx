// The pinned tracks and the others, which share one request, the arrows between them and a range.
import { saved, type Query } from "../api";
import { useSize } from "../hooks";
import { place } from "../place";
import type { EventDetails, FlowEnd, Track } from "../replies";
import { theme } from "../theme";
import { useBoxes } from "./boxes";
import { usePath } from "./critical-path";
import { draftRange, dragRange } from "./gestures";
import { parseInterval, type Viewport } from "./interval";
import { heightOf, ROW_HEIGHT, rowTop, tracksText, type Lane, type Lanes } from "./layout";
import { labelMatcher } from "./matching";
import { rowsInSight, Scale, type Scene } from "./paint";
import { Pane, useScroll } from "./pane";
import { useReveal } from "./selection";
import { namesWidth } from "./sizes";
import { useWalkingKeys } from "./walk";

const SPARE_HEIGHT = 200;

interface Props {
  lanes: Lanes;
  tracks: Track[];
  viewport: Viewport;
  selected: EventDetails | undefined;
  query: Query | undefined;
  /** Room below the last track, so that a panel that closes does not shift them. */
  spareHeight: number;
}

/** A pane's lanes that are in sight or nearly so, and their rows as the server wants them. */
function usePane(lanes: Lane[], setting: string) {
  const { ref, width, height } = useSize();
  const [scrollTop, onScroll] = useScroll(ref, setting);
  const page = Math.floor(scrollTop / SPARE_HEIGHT) * SPARE_HEIGHT;
  const [top, bottom] = [page - SPARE_HEIGHT, page + height + 2 * SPARE_HEIGHT];
  const visible = lanes.filter((lane) => lane.top + lane.height > top && lane.top < bottom);
  const rows = visible.flatMap((lane) =>
    lane.track ? [`${lane.track.id}:${rowsInSight(lane, top, bottom).join("-")}`] : [],
  );
  return { ref, width, height, scrollTop, onScroll, lanes, visible, rows };
}

export function Tracks({ lanes, tracks, viewport, selected, query, spareHeight }: Props) {
  const here = place.use();
  theme.use();
  const upper = usePane(lanes.pinned, "pinscroll");
  const lower = usePane(lanes.scrolling, "scroll");
  const all = [...lanes.pinned, ...lanes.scrolling];
  const scale = new Scale(viewport.shown, Math.max(0, lower.width - namesWidth.use()));
  const { boxes, isCurrent } = useBoxes({
    run: here.run,
    tracks,
    rows: [...upper.rows, ...lower.rows].join(),
    shown: scale.shown,
    width: scale.width,
    withFlows: !!here.flows,
    query,
  });
  useReveal({ selected, tracks, lanes, viewport }, () => ({
    pinned: upper.ref.current,
    scrolling: lower.ref.current,
  }));
  useWalkingKeys(selected, all, viewport);

  // These heights are from the top of the pinned tracks.
  const edge = upper.height + 1;
  let byTrack: Map<number, Lane> | undefined;
  const flowEnd = ({ track, row }: FlowEnd) => {
    byTrack ??= new Map(all.flatMap((lane) => lane.members.map(({ id }) => [id, lane])));
    const lane = byTrack.get(track);
    if (!lane) return undefined;
    const y = rowTop(lane, row) + ROW_HEIGHT / 2;
    const { isPinned } = lane;
    return {
      isPinned,
      y: isPinned ? Math.min(y - upper.scrollTop, edge) : edge + y - lower.scrollTop,
    };
  };
  const laneAt = (event: MouseEvent) => {
    const y = event.clientY - (upper.ref.current?.getBoundingClientRect().top ?? 0);
    const [pane, first] = y < edge ? [upper, 0] : [lower, lanes.pinned.length];
    const own = y - (y < edge ? 0 : edge) + (pane.ref.current?.scrollTop ?? 0);
    return (
      first +
      Math.max(
        0,
        pane.lanes.findLastIndex(({ top }) => top <= own),
      )
    );
  };
  const chooseRange = (press: PointerEvent, element: Element) => {
    const from = laneAt(press);
    dragRange(press, element, viewport, (event) => {
      const to = laneAt(event);
      const crossed = all.slice(Math.min(from, to), Math.max(from, to) + 1);
      return tracksText(crossed.flatMap(({ members }) => members));
    });
  };

  const draft = draftRange.use();
  const shared = {
    scale,
    boxes,
    selected,
    range: draft ?? parseInterval(here.range),
    rangeTracks: draft ? draft.tracks : here.tracks,
    matchesLabel: saved && labelMatcher(here),
    path: usePath(),
    flowEnd,
    edge,
  };
  const paneOf = (pane: typeof upper, isPinned: boolean) => {
    const { visible, scrollTop, height } = pane;
    const scene: Scene = { ...shared, visible, scrollTop, height, isPinned };
    return (
      <Pane
        scroller={pane.ref}
        lanes={pane.lanes}
        scene={scene}
        fullHeight={heightOf(pane.lanes) + (isPinned ? 0 : spareHeight)}
        viewport={viewport}
        isBusy={!isCurrent}
        onScroll={pane.onScroll}
        onRange={chooseRange}
      />
    );
  };
  return (
    <>
      {paneOf(upper, true)}
      {paneOf(lower, false)}
    </>
  );
}
