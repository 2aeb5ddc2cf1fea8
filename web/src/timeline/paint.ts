import { clamp, number, ticks } from "../format";
import type { EventDetails, Flow, FlowEnd, Track } from "../replies";
import { color } from "../theme";
import { rowKey, type Boxes, type CounterBox, type EventBox } from "./boxes";
import { liesOn, type PathPiece } from "./critical-path";
import { lengthOf, type Interval } from "./interval";
import { isAmong, ROW_HEIGHT, rowTop, type Lane } from "./layout";

type Pen = CanvasRenderingContext2D;

const PATH_HEIGHT = 3;
const TICK_SPACING = 130;
const LEAST_LABEL_WIDTH = 32;
/** Canvases lose precision far outside themselves. */
const FAR = 1e5;

/** What most kernels' names begin with. */
const KERNEL_FILLER = /\bvoid |\bat::native::|\(anonymous namespace\)::/g;

/** Maps time to pixels. */
export class Scale {
  readonly perPs: number;

  constructor(
    readonly shown: Interval,
    readonly width: number,
  ) {
    this.perPs = width / lengthOf(shown);
  }

  x(time: number): number {
    return clamp((time - this.shown.begin) * this.perPs, -FAR, FAR);
  }

  ticks() {
    return ticks(this.shown.begin, this.shown.end, this.width / TICK_SPACING);
  }
}

export interface Scene {
  scale: Scale;
  isPinned: boolean;
  /** The lanes that are in sight. */
  visible: Lane[];
  boxes: Boxes;
  scrollTop: number;
  height: number;
  selected?: EventDetails;
  range?: Interval;
  /** Those that the range is on, if not all. */
  rangeTracks?: string;
  /** The search of a saved report, which has no server to mark its matches. */
  matchesLabel?: (label: string, track?: Track) => boolean;
  /** An arrow's end, from the top of the pinned tracks. `edge` is where the others begin. */
  flowEnd: (end: FlowEnd) => { y: number; isPinned: boolean } | undefined;
  edge: number;
  path: readonly PathPiece[];
}

function paintLabel(pen: Pen, text: string, left: number, right: number, y: number) {
  const room = right - left - 8;
  let shown = text.slice(0, room / 4);
  const width = pen.measureText(shown).width;
  if (width > room || shown !== text) {
    shown = `${shown.slice(0, Math.max(1, Math.floor(shown.length * Math.min(1, room / width)) - 2))}…`;
  }
  pen.fillStyle = color("tint-text");
  pen.fillText(shown, left + 4, y, room + 2);
}

/** A step without room for its name keeps its number. */
function labelOf({ name, count, tint }: EventBox, width: number): string {
  if (count > 1) return `${count} events`;
  if (tint !== "tint-step") return name.replace(KERNEL_FILLER, "");
  return name.length * 7 + 8 > width ? name.replace(/.* /, "") : name;
}

export function paintRow(
  pen: Pen,
  scale: Scale,
  boxes: EventBox[],
  top: number,
  height: number,
  isMissed: (box: EventBox) => boolean = () => false,
) {
  for (const box of boxes) {
    const left = Math.max(scale.x(box.start), -2);
    const right = Math.min(scale.x(box.start + box.length), scale.width + 2);
    if (right < 0 || left > scale.width) continue;
    const isDimmed = isMissed(box);
    const presence = box.count > 1 ? 0.55 + box.busy * 0.0045 : 1;
    const width = right - left;
    pen.globalAlpha = isDimmed ? 0.22 : presence;
    pen.fillStyle = color(box.tint);
    // A gap marks the end of an event, so merged boxes have none.
    const drawn =
      box.count > 1 ? Math.round(right) - Math.round(left) : width - (width > 3 ? 1 : 0);
    pen.fillRect(box.count > 1 ? Math.round(left) : left, top, Math.max(1, drawn), height);
    if (width >= LEAST_LABEL_WIDTH && height > 12) {
      pen.globalAlpha = isDimmed ? 0.45 : 1;
      paintLabel(pen, labelOf(box, width), left, right, top + height / 2 + 0.5);
    }
  }
  pen.globalAlpha = 1;
}

function paintCounter(pen: Pen, scale: Scale, boxes: CounterBox[], lane: Lane, track: Track) {
  const [low, high] = [Math.min(0, track.min ?? 0), Math.max(0, track.max ?? 0)];
  const yOf = (value: number) =>
    lane.top + lane.height - 3 - ((value - low) / (high - low || 1)) * (lane.height - 8);
  const first = boxes[0];
  if (!first) return;
  const line = new Path2D();
  let level = first.least;
  for (const box of boxes) {
    const x = scale.x(box.start);
    for (const value of [level, box.least, box.most, (level = box.last)])
      line.lineTo(x, yOf(value));
  }
  line.lineTo(scale.width, yOf(level));
  pen.strokeStyle = color("compute");
  pen.stroke(line);
  line.lineTo(scale.width, yOf(0));
  line.lineTo(scale.x(first.start), yOf(0));
  pen.fillStyle = `${color("compute")}26`;
  pen.fill(line);
  const peak = number(high);
  pen.fillStyle = color("surface");
  pen.fillRect(0, lane.top + 1, pen.measureText(peak).width + 8, 15);
  pen.fillStyle = color("muted");
  pen.fillText(peak, 4, lane.top + 9);
}

function paintLane(pen: Pen, scene: Scene, lane: Lane) {
  const { scale, boxes } = scene;
  pen.fillStyle = color(lane.track ? "grid" : "sunken");
  if (!lane.track) {
    pen.fillRect(0, lane.top, scale.width, lane.height);
    return;
  }
  pen.fillRect(0, lane.top + lane.height - 1, scale.width, 1);
  if (lane.track.kind === "counter") {
    paintCounter(pen, scale, boxes.counters.get(lane.track.id) ?? [], lane, lane.track);
    return;
  }
  const isMissed = (box: EventBox) =>
    lane.track?.kind !== "steps" &&
    (box.isMissed || scene.matchesLabel?.(box.name, lane.track) === false);
  const [first, last] = rowsInSight(lane, scene.scrollTop, scene.scrollTop + scene.height);
  for (let row = first; row <= last; row++) {
    const own = boxes.events.get(rowKey(lane.track.id, row)) ?? [];
    paintRow(pen, scale, own, rowTop(lane, row), ROW_HEIGHT - 1, isMissed);
  }
}

export function rowsInSight(lane: Lane, top: number, bottom: number): [number, number] {
  const rowAt = (y: number) => clamp(Math.floor((y - lane.top) / ROW_HEIGHT), 0, lane.rows - 1);
  return [rowAt(top - ROW_HEIGHT), rowAt(bottom)];
}

function paintFlows(pen: Pen, scene: Scene, flows: Flow[], opacity: number) {
  const pointsOf = ({ from, to }: Flow) => {
    const ends = [scene.flowEnd(from), scene.flowEnd(to)];
    const touchesPinned = ends.some((end) => end?.isPinned);
    if (scene.isPinned && !touchesPinned) return [];
    return ends.map((end, index) => {
      if (!end) return undefined;
      // An end that has scrolled under the pinned tracks must not seem to be on one.
      const y = touchesPinned && !end.isPinned ? Math.max(end.y, scene.edge) : end.y;
      const x = scene.scale.x((index === 0 ? from : to).time_ps);
      return { x, y: scene.isPinned ? y : y - scene.edge };
    });
  };
  pen.globalAlpha = opacity;
  pen.strokeStyle = pen.fillStyle = color("text");
  for (const flow of flows) {
    const [from, to] = pointsOf(flow);
    if (!from || !to) continue;
    const bend = clamp(Math.abs(to.x - from.x) / 2, 14, 80);
    pen.stroke(
      new Path2D(
        `M${from.x} ${from.y}c${bend} 0 ${to.x - from.x - bend} ${to.y - from.y} ${to.x - from.x} ${to.y - from.y}`,
      ),
    );
    pen.fill(new Path2D(`M${to.x} ${to.y}l-6 -3v6z`));
  }
  pen.globalAlpha = 1;
}

function paintSelected(pen: Pen, { scale, visible, selected }: Scene) {
  const lane = selected && visible.find(({ track }) => track?.id === selected.track);
  if (!lane) return;
  const left = scale.x(selected.start_ps);
  const width = Math.max(2, scale.x(selected.start_ps + selected.duration_ps) - left);
  pen.strokeStyle = color("text");
  pen.lineWidth = 2;
  pen.strokeRect(left, rowTop(lane, selected.row), width, ROW_HEIGHT - 1);
  pen.lineWidth = 1;
}

export function paintRange(
  pen: Pen,
  scale: Scale,
  range: Interval | undefined,
  top: number,
  height: number,
) {
  if (!range) return;
  const [left, right] = [scale.x(range.begin), scale.x(range.end)];
  pen.fillStyle = `${color("accent")}22`;
  pen.fillRect(left, top, right - left, height);
  pen.fillStyle = color("accent");
  for (const x of [left, right]) pen.fillRect(Math.round(x) - 0.5, top, 1, height);
}

function paintPath(pen: Pen, { path, scale }: Scene, lane: Lane) {
  pen.fillStyle = color("bad");
  for (const piece of path) {
    if (!lane.track || !liesOn(piece, lane.track)) continue;
    const left = scale.x(piece.begin);
    pen.fillRect(left, lane.top, Math.max(1, scale.x(piece.end) - left), PATH_HEIGHT);
  }
}

export function paintScene(pen: Pen, scene: Scene) {
  pen.fillStyle = color("grid");
  for (const time of scene.scale.ticks().values) {
    pen.fillRect(Math.round(scene.scale.x(time)), 0, 1, scene.height);
  }
  pen.save();
  pen.translate(0, -scene.scrollTop);
  for (const lane of scene.visible) paintLane(pen, scene, lane);
  for (const lane of scene.visible) paintPath(pen, scene, lane);
  paintSelected(pen, scene);
  const { scale, range, rangeTracks } = scene;
  if (!rangeTracks) paintRange(pen, scale, range, scene.scrollTop, scene.height);
  for (const { members, top, height } of rangeTracks ? scene.visible : []) {
    if (members.some((track) => isAmong(rangeTracks ?? "", track))) {
      paintRange(pen, scale, range, top, height);
    }
  }
  pen.restore();
  paintFlows(pen, scene, scene.boxes.flows, 0.4);
  paintFlows(pen, scene, scene.selected?.flows ?? [], 0.9);
}
