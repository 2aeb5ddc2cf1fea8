// A scrolling stack of tracks: their names in the page, and their events on a canvas.
import { useEffect, useState } from "preact/hooks";
import { count, number, picoseconds, plural, px } from "../format";
import { useCanvas, useKeys, useSize } from "../hooks";
import { hideTip, showTip } from "../parts/tooltip";
import { adjust, place } from "../place";
import type { EventDetails, Track } from "../replies";
import { theme } from "../theme";
import { boxAt, rowKey, useBoxes, type Boxes, type EventBox } from "./boxes";
import { usePath } from "./critical-path";
import { draftRange, dragRange, follow, setAnchor, shareAt, turnWheel } from "./gestures";
import { lengthOf, parseInterval, widened, type Viewport } from "./interval";
import { flip, GUTTER, heightOf, ROW_HEIGHT, rowAt, rowTop, type Lane } from "./layout";
import { paintScene, rowsInSight, Scale } from "./paint";

const SPARE_HEIGHT = 200;
const HIT_SLACK = 3;

export const select = (track: number, event: number) =>
  adjust({ event: `${track}.${event}`, range: undefined });

interface Props {
  lanes: Lane[];
  tracks: Track[];
  viewport: Viewport;
  selected: EventDetails | undefined;
  isPinned?: boolean;
}

function rowsToFetch(lanes: Lane[], top: number, bottom: number): string {
  return lanes
    .flatMap((lane) =>
      lane.track ? [`${lane.track.id}:${rowsInSight(lane, top, bottom).join("-")}`] : [],
    )
    .join();
}

function describe(event: MouseEvent, box: EventBox) {
  if (box.count === 1) {
    showTip(event, box.name, [["duration", picoseconds(box.length)]]);
  } else {
    showTip(event, `${count(box.count)} events`, [
      ["over", picoseconds(box.length)],
      ["longest", box.name],
    ]);
  }
}

/** The arrow keys walk among the events on screen, starting from the middle of the first track. */
function neighbour(key: string, { lanes, selected, viewport }: Props, boxes: Boxes) {
  const rows = lanes.flatMap(({ track, rows: shown }) =>
    Array.from({ length: Math.min(shown, 200) }, (_, row) => ({
      track: track?.id ?? -1,
      row,
      boxes: boxes.events.get(rowKey(track?.id ?? -1, row)) ?? [],
    })).filter((each) => each.boxes.length > 0),
  );
  const at = rows.findIndex(({ track, row }) => track === selected?.track && row === selected.row);
  const line = rows[at < 0 ? 0 : at + ({ ArrowUp: -1, ArrowDown: 1 }[key] ?? 0)];
  const start = selected?.start_ps ?? viewport.timeAt(0.5);
  const box =
    at >= 0 && key === "ArrowRight"
      ? line?.boxes.find((each) => each.start > start)
      : at >= 0 && key === "ArrowLeft"
        ? line?.boxes.findLast((each) => each.start < start && each.event !== selected?.event)
        : boxAt(line?.boxes, start + (selected?.duration_ps ?? 0) / 2, Infinity);
  if (line && box) select(line.track, box.event);
}

export function Pane(props: Props) {
  const { lanes, tracks, viewport, selected, isPinned } = props;
  const { ref, width: outerWidth, height } = useSize();
  const [scrollTop, setScrollTop] = useState(0);
  const here = place.use();
  theme.use();
  const width = Math.max(0, outerWidth - GUTTER);
  const scale = new Scale(viewport.shown, width);
  const page = Math.floor(scrollTop / SPARE_HEIGHT) * SPARE_HEIGHT;
  const [top, bottom] = [page - SPARE_HEIGHT, page + height + 2 * SPARE_HEIGHT];
  const visible = lanes.filter((lane) => lane.top + lane.height > top && lane.top < bottom);
  const rows = rowsToFetch(visible, top, bottom);
  const { boxes, isCurrent } = useBoxes({
    run: here.run,
    tracks,
    rows,
    shown: scale.shown,
    width,
    withFlows: !!here.flows,
  });
  const range = draftRange.use() ?? parseInterval(here.range);
  const find = here.find?.toLowerCase() ?? "";
  const path = usePath();
  const canvas = useCanvas(width, height, (pen) =>
    paintScene(pen, {
      scale,
      lanes,
      visible,
      boxes,
      scrollTop,
      height,
      selected,
      range,
      find,
      path,
    }),
  );

  const selectedLane = selected && lanes.find(({ track }) => track?.id === selected.track);
  useEffect(() => {
    const y = selectedLane && rowTop(selectedLane, selected.row);
    if (y !== undefined && (y < scrollTop || y + ROW_HEIGHT > scrollTop + height)) {
      ref.current?.scrollTo(0, y - height / 2);
    }
  }, [selected, selectedLane?.key, height]);
  const walks = selected ? selectedLane !== undefined : !isPinned;
  const arrows = walks ? ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"] : [];
  useKeys(Object.fromEntries(arrows.map((key) => [key, () => neighbour(key, props, boxes)])));

  const hit = (event: MouseEvent) => {
    const y = event.offsetY + scrollTop;
    const lane = visible.find((each) => y >= each.top && y < each.top + each.height);
    const time = viewport.timeAt(event.offsetX / width);
    const row = lane ? rowAt(lane, y) : -1;
    const own =
      lane?.track && row < lane.rows ? boxes.events.get(rowKey(lane.track.id, row)) : undefined;
    return { lane, time, box: boxAt(own, time, HIT_SLACK / scale.perPs) };
  };
  const hover = (event: MouseEvent) => {
    const { lane, time, box } = hit(event);
    const sample = boxes.counters
      .get(lane?.track?.id ?? -1)
      ?.findLast(({ start }) => start <= time);
    setAnchor(event.offsetX / width);
    if (event.buttons !== 0) hideTip();
    else if (box) describe(event, box);
    else if (lane && sample) showTip(event, lane.title, [["value", number(sample.last)]]);
    else hideTip();
  };
  const press = (event: PointerEvent, element: Element) => {
    if (event.shiftKey) {
      dragRange(event, element, viewport);
      return;
    }
    const { lane, box } = hit(event);
    const [from, fromTop] = [viewport.shown, scrollTop];
    const move = (moved: PointerEvent) => {
      const by = (shareAt(event, element) - shareAt(moved, element)) * lengthOf(from);
      viewport.show({ begin: from.begin + by, end: from.end + by });
      ref.current?.scrollTo(0, fromTop + event.clientY - moved.clientY);
    };
    follow(event, move, (moved) => {
      if (moved) return;
      if (lane?.track && box) select(lane.track.id, box.event);
      else if (lane && !lane.track) flip("fold", lane.key);
      else adjust({ event: undefined, range: undefined });
    });
  };
  const fit = (event: MouseEvent) => {
    const { box } = hit(event);
    if (box) viewport.show(widened({ begin: box.start, end: box.start + box.length }, 0.1));
  };
  return (
    <div
      ref={ref}
      class={isPinned ? "pane pinned" : "pane"}
      aria-busy={!isCurrent}
      onScroll={(event) => setScrollTop(event.currentTarget.scrollTop)}
    >
      <div style={{ height: px(heightOf(lanes)) }}>
        <div class="glass">
          <canvas
            ref={canvas}
            role="img"
            aria-label={isPinned ? "Pinned tracks" : "Tracks"}
            onWheel={(event) => turnWheel(event, event.currentTarget, viewport, ref.current)}
            onPointerDown={(event) => event.button === 0 && press(event, event.currentTarget)}
            onDblClick={fit}
            onMouseMove={hover}
            onMouseLeave={() => {
              setAnchor();
              hideTip();
            }}
          />
          {boxes.error && (
            <p role="alert" class="failure">
              {boxes.error}
            </p>
          )}
        </div>
        {visible.map((lane) => (
          <LaneName key={lane.key} lane={lane} />
        ))}
      </div>
    </div>
  );
}

function LaneName({ lane }: { lane: Lane }) {
  const { track, title, detail } = lane;
  const folds = !track || track.rows > 1;
  const name = (
    <span
      class="clipped"
      title={
        track && `${title}: ${plural(track.count, track.kind === "counter" ? "sample" : "event")}`
      }
    >
      {title} <span class="muted">{detail}</span>
    </span>
  );
  return (
    <div
      class={`lane ${track?.kind ?? "group"}`}
      style={{ top: px(lane.top), height: px(lane.height) }}
    >
      <div>
        {folds ? (
          <button
            class="name"
            aria-expanded={!lane.isFolded}
            onClick={() => flip("fold", lane.key)}
          >
            <i class={lane.isFolded ? "chevron" : "chevron open"} />
            {name}
          </button>
        ) : (
          <span class="name flat">{name}</span>
        )}
        {track && (
          <button
            class="pin"
            aria-label={`Pin ${title}`}
            aria-pressed={lane.isPinned}
            onClick={() => flip("pin", lane.key)}
          >
            <svg viewBox="0 0 12 12" aria-hidden="true">
              <path d="M3.5 1h5v1l-.7.5v2.5l1.7 1.5v1h-3v3.5l-.5.8-.5-.8v-3.5h-3v-1l1.7-1.5v-2.5l-.7-.5z" />
            </svg>
          </button>
        )}
      </div>
    </div>
  );
}
