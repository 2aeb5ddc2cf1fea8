// A scrolling stack of tracks: their names in the page, and their events on a canvas.
import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { count, number, picoseconds, px } from "../format";
import { useCanvas } from "../hooks";
import { hideTip, showTip } from "../parts/tooltip";
import { adjust, place } from "../place";
import { Store } from "../store";
import { boxAt, rowKey, type EventBox } from "./boxes";
import { follow, setAnchor, shareAt, turnWheel } from "./gestures";
import { lengthOf, widened, type Viewport } from "./interval";
import { flip, ROW_HEIGHT, rowAt, type Lane } from "./layout";
import { LaneName } from "./names";
import { paintScene, type Scene } from "./paint";
import { clearSelection, eventKey, select, type EventId } from "./selection";
import { panelHeight } from "./sizes";

const HIT_SLACK = 3;

/** The longest pause within a double click, as most systems have it. */
const DOUBLE_CLICK_MS = 500;

/** While set, the panel stays shut, because it would open under a second click. */
export const panelWaits = new Store(false);
let panelTimer: number | undefined;

function selectBeforePanel(event: EventId) {
  panelWaits.value = true;
  clearTimeout(panelTimer);
  panelTimer = setTimeout(() => {
    panelWaits.value = false;
    if (place.value.event === eventKey(event)) select(event, "pan");
  }, DOUBLE_CLICK_MS);
  select(event);
}

/** How far a pane is scrolled, which the URL keeps under that setting. */
export function useScroll(pane: RefObject<HTMLElement | null>, setting: string) {
  const [scrollTop, setScrollTop] = useState(0);
  const { [setting]: wanted, event } = place.use();
  useLayoutEffect(() => {
    // Without the setting, a selected event is about to decide.
    const top = Number(wanted ?? (event ? NaN : 0));
    if (pane.current && Math.abs(pane.current.scrollTop - top) >= 1) pane.current.scrollTo(0, top);
  }, [wanted]);
  const onScroll = () => {
    const top = pane.current?.scrollTop ?? 0;
    const isPending =
      place.value[setting] === undefined && setting === "scroll" && place.value.event;
    setScrollTop(top);
    if (!isPending) adjust({ [setting]: String(Math.round(top)) });
  };
  return [scrollTop, onScroll] as const;
}

interface Props {
  scroller: RefObject<HTMLDivElement | null>;
  lanes: Lane[];
  scene: Scene;
  fullHeight: number;
  viewport: Viewport;
  isBusy: boolean;
  onScroll: () => void;
  onRange: (press: PointerEvent, canvas: Element) => void;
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

export function Pane(props: Props) {
  const { scroller, lanes, scene, viewport } = props;
  const { scale, boxes, visible, scrollTop, isPinned } = scene;
  const canvas = useCanvas(scale.width, scene.height, (pen) => paintScene(pen, scene));

  const hit = (event: MouseEvent) => {
    const y = event.offsetY + scrollTop;
    const lane = visible.find((each) => y >= each.top && y < each.top + each.height);
    const time = viewport.timeAt(event.offsetX / scale.width);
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
    setAnchor(event.offsetX / scale.width);
    if (event.buttons !== 0) hideTip();
    else if (box) describe(event, box);
    else if (lane && sample) showTip(event, lane.title, [["value", number(sample.last)]]);
    else hideTip();
  };
  const press = (event: PointerEvent, element: Element) => {
    if (event.shiftKey) {
      props.onRange(event, element);
      return;
    }
    const { lane, box } = hit(event);
    const [from, fromTop] = [viewport.shown, scrollTop];
    const isLow = event.clientY + ROW_HEIGHT > innerHeight - panelHeight.value;
    const choose = isLow && !document.querySelector(".dock") ? selectBeforePanel : select;
    const move = (moved: PointerEvent) => {
      const by = (shareAt(event, element) - shareAt(moved, element)) * lengthOf(from);
      viewport.show({ begin: from.begin + by, end: from.end + by });
      scroller.current?.scrollTo(0, fromTop + event.clientY - moved.clientY);
    };
    follow(event, move, (moved) => {
      if (moved) return;
      if (lane?.track && box) choose({ track: lane.track.id, event: box.event });
      else if (lane && !lane.track) flip("fold", lane.key);
      else clearSelection();
    });
  };
  const fit = (event: MouseEvent) => {
    const { box } = hit(event);
    if (box) viewport.show(widened({ begin: box.start, end: box.start + box.length }, 0.1));
  };
  return (
    <div
      ref={scroller}
      class={isPinned ? "pane pinned" : "pane"}
      aria-busy={props.isBusy}
      onScroll={props.onScroll}
    >
      <div style={{ height: px(props.fullHeight) }}>
        <div class="glass">
          {(lanes.length > 0 || !isPinned) && (
            <canvas
              ref={canvas}
              role="img"
              aria-label={isPinned ? "Pinned tracks" : "Tracks"}
              onWheel={(event) => turnWheel(event, event.currentTarget, viewport, scroller.current)}
              onPointerDown={(event) => event.button === 0 && press(event, event.currentTarget)}
              onDblClick={fit}
              onMouseMove={hover}
              onMouseLeave={() => {
                setAnchor();
                hideTip();
              }}
            />
          )}
          {!isPinned && boxes.error && (
            <p role="alert" class="failure">
              {boxes.error}
            </p>
          )}
          {!isPinned && lanes.length === 0 && place.value.only && (
            <p class="muted">No track has that in its name, its group's or its host's.</p>
          )}
        </div>
        {visible.map((lane) => (
          <LaneName key={lane.key} lane={lane} lanes={lanes} />
        ))}
      </div>
    </div>
  );
}
