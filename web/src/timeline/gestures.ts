// The mouse and the keys that move the timeline.
import { useEffect } from "preact/hooks";
import { isTyping } from "../hooks";
import { adjust } from "../place";
import { Store } from "../store";
import { intervalText, type Interval, type Viewport } from "./interval";

const CLICK_SLACK = 3;
const WHEEL_LINE_PIXELS = 30;

/** The range that is being dragged out. Its totals are only asked for once it is let go. */
export const draftRange = new Store<(Interval & { tracks?: string }) | undefined>(undefined);

/** The share of the width at which the mouse is, which the keys zoom around. */
let anchor = 0.5;

export function shareAt(event: MouseEvent, element: Element): number {
  const box = element.getBoundingClientRect();
  return (event.clientX - box.left) / box.width;
}

export function setAnchor(share = 0.5) {
  anchor = share;
}

/** Follows a press until it is let go. `done` learns whether it moved. */
export function follow(
  press: PointerEvent,
  move: (event: PointerEvent) => void,
  done?: (moved: boolean) => void,
) {
  const control = new AbortController();
  const options = { signal: control.signal };
  let moved = false;
  const onMove = (event: PointerEvent) => {
    moved ||=
      Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) > CLICK_SLACK;
    if (moved) move(event);
  };
  const onEnd = () => {
    control.abort();
    done?.(moved);
  };
  addEventListener("pointermove", onMove, options);
  addEventListener("pointerup", onEnd, options);
  addEventListener("pointercancel", onEnd, options);
}

/** Without `tracksTo`, which tells the tracks that the drag has crossed, the range is on all. */
export function dragRange(
  press: PointerEvent,
  element: Element,
  viewport: Viewport,
  tracksTo?: (event: PointerEvent) => string,
) {
  const from = viewport.timeAt(shareAt(press, element));
  const move = (event: PointerEvent) => {
    const to = viewport.timeAt(shareAt(event, element));
    draftRange.value = {
      begin: Math.min(from, to),
      end: Math.max(from, to),
      tracks: tracksTo?.(event),
    };
  };
  follow(press, move, () => {
    const draft = draftRange.value;
    adjust({ range: draft && intervalText(draft), tracks: draft?.tracks, event: undefined });
    draftRange.value = undefined;
  });
}

export function turnWheel(
  event: WheelEvent,
  element: Element,
  viewport: Viewport,
  scroller?: Element | null,
) {
  event.preventDefault();
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_LINE_PIXELS;
  const [across, down] = [event.deltaX * unit, event.deltaY * unit];
  if (event.shiftKey) scroller?.scrollBy(0, down || across);
  else if (Math.abs(across) > Math.abs(down)) viewport.pan(across / element.clientWidth);
  else viewport.zoom(Math.exp(down * (event.ctrlKey ? 0.01 : 0.003)), shareAt(event, element));
}

/** W, A, S and D, by their place on the keyboard, move smoothly for as long as they are held. */
export function useFlightKeys(viewport: Viewport) {
  useEffect(() => {
    const moves: Record<string, ((seconds: number) => void) | undefined> = {
      KeyW: (seconds) => viewport.zoom(Math.exp(-4 * seconds), anchor),
      KeyS: (seconds) => viewport.zoom(Math.exp(4 * seconds), anchor),
      KeyA: (seconds) => viewport.pan(-1.2 * seconds),
      KeyD: (seconds) => viewport.pan(1.2 * seconds),
    };
    const held = new Set<string>();
    let frame: number | undefined;
    const fly = (lastMs: number) => {
      frame = requestAnimationFrame((nowMs) => {
        for (const code of held) moves[code]?.(Math.min(0.1, Math.max(0, nowMs - lastMs) / 1000));
        frame = undefined;
        if (held.size > 0) fly(nowMs);
      });
    };
    const onKeyDown = (event: KeyboardEvent) => {
      const move = moves[event.code];
      if (!move || isTyping(event)) return;
      event.preventDefault();
      if (held.has(event.code)) return;
      held.add(event.code);
      move(0.05);
      if (frame === undefined) fly(performance.now());
    };
    const control = new AbortController();
    const options = { signal: control.signal };
    addEventListener("keydown", onKeyDown, options);
    addEventListener("keyup", (event) => held.delete(event.code), options);
    addEventListener("blur", () => held.clear(), options);
    return () => {
      control.abort();
      held.clear();
    };
  }, [viewport]);
}
