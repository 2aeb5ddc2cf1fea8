// Above the tracks: the whole capture in miniature, and the time axis.
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { instant, picoseconds } from "../format";
import { useCanvas, useSize } from "../hooks";
import { place } from "../place";
import type { Track } from "../replies";
import { color, theme } from "../theme";
import { rowKey, useBoxes } from "./boxes";
import { draftRange, dragRange, follow, shareAt, turnWheel } from "./gestures";
import { lengthOf, parseInterval, type Viewport } from "./interval";
import { paintRange, paintRow, Scale } from "./paint";

const STRIPS = 5;
const STRIP_HEIGHT = 6;
const MAP_HEIGHT = STRIPS * STRIP_HEIGHT + 5;
const AXIS_HEIGHT = 22;

/** The rows that best show the capture's rhythm: its steps, then the fullest tracks. */
function stripsOf(tracks: Track[]): [track: number, row: number][] {
  const steps = tracks.filter(({ kind }) => kind === "steps").slice(0, 1);
  const others = tracks
    .filter(({ kind, busy_ps: busy }) => (kind === "thread" || kind === "stream") && busy)
    .sort((a, b) => (b.busy_ps ?? 0) - (a.busy_ps ?? 0));
  const rowOf = (track: Track) => (track.runs_steps && track.rows > 1 ? 1 : 0);
  return [...steps, ...others].slice(0, STRIPS).map((track) => [track.id, rowOf(track)]);
}

interface MinimapProps {
  tracks: Track[];
  viewport: Viewport;
  /** What stands beside it, above the names. */
  children: ComponentChildren;
}

export function Minimap({ tracks, viewport, children }: MinimapProps) {
  const { ref, width } = useSize();
  const { run } = place.use();
  theme.use();
  const strips = useMemo(() => stripsOf(tracks), [tracks]);
  const rows = strips.map(([track, row]) => `${track}:${row}-${row}`).join();
  const { boxes } = useBoxes({ run, tracks, rows, shown: viewport.whole, width });
  const scale = new Scale(viewport.whole, width);
  const canvas = useCanvas(width, MAP_HEIGHT, (pen) => {
    const height = Math.min(10, (STRIPS * STRIP_HEIGHT) / strips.length);
    strips.forEach(([track, row], index) => {
      paintRow(
        pen,
        scale,
        boxes.events.get(rowKey(track, row)) ?? [],
        3 + index * height,
        height - 1,
      );
    });
    const [left, right] = [scale.x(viewport.shown.begin), scale.x(viewport.shown.end)];
    pen.fillStyle = `${color("surface")}b0`;
    pen.fillRect(0, 0, left, MAP_HEIGHT);
    pen.fillRect(right, 0, width, MAP_HEIGHT);
    pen.strokeStyle = color("accent");
    pen.strokeRect(left + 0.5, 0.5, Math.max(1, right - left - 1), MAP_HEIGHT - 1);
  });

  // A drag moves the window if it starts inside, and otherwise draws a new one.
  const press = (event: PointerEvent, element: Element) => {
    const timeAt = (at: MouseEvent) =>
      viewport.whole.begin + shareAt(at, element) * lengthOf(viewport.whole);
    const [from, start] = [viewport.shown, timeAt(event)];
    const isZoomed = lengthOf(from) < lengthOf(viewport.whole) * 0.99;
    const slack = 3 / scale.perPs;
    const grabs = isZoomed && start >= from.begin - slack && start <= from.end + slack;
    const shift = (by: number) => viewport.show({ begin: from.begin + by, end: from.end + by });
    const move = (moved: PointerEvent) => {
      const time = timeAt(moved);
      if (grabs) shift(time - start);
      else viewport.show({ begin: Math.min(start, time), end: Math.max(start, time) });
    };
    follow(event, move, (moved) => moved || shift(start - (from.begin + from.end) / 2));
  };
  return (
    <div class="ruler minimap">
      {children}
      <div ref={ref}>
        <canvas
          ref={canvas}
          role="img"
          aria-label="Minimap"
          title="The whole capture"
          onPointerDown={(event) => press(event, event.currentTarget)}
        />
      </div>
    </div>
  );
}

export function Axis({ viewport }: { viewport: Viewport }) {
  const { ref, width } = useSize();
  const chosen = parseInterval(place.use().range);
  const range = draftRange.use() ?? chosen;
  theme.use();
  const scale = new Scale(viewport.shown, width);
  const canvas = useCanvas(width, AXIS_HEIGHT, (pen) => {
    const { step, values } = scale.ticks();
    for (const time of values) {
      const x = Math.round(scale.x(time));
      pen.fillStyle = color("line");
      pen.fillRect(x, 6, 1, AXIS_HEIGHT);
      pen.fillStyle = color("muted");
      pen.fillText(instant(time, step, scale.shown.end), x + 5, AXIS_HEIGHT / 2 + 1);
    }
    paintRange(pen, scale, range, 0, AXIS_HEIGHT);
  });
  return (
    <div class="ruler axis">
      <output class="muted clipped" aria-label="Time shown">
        {range ? `${picoseconds(lengthOf(range))} of ` : ""}
        {picoseconds(lengthOf(scale.shown))} shown
      </output>
      <div ref={ref}>
        <canvas
          ref={canvas}
          role="img"
          aria-label="Time axis"
          onWheel={(event) => turnWheel(event, event.currentTarget, viewport)}
          onPointerDown={(event) => dragRange(event, event.currentTarget, viewport)}
        />
      </div>
    </div>
  );
}
