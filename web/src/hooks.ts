import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

/** An element's inner size, which is 0 until it has been laid out. */
export function useSize<T extends HTMLElement = HTMLDivElement>() {
  const ref = useRef<T>(null);
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    const measure = () => setSize({ width: element.clientWidth, height: element.clientHeight });
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    measure();
    return () => observer.disconnect();
  }, []);
  return { ref, ...size };
}

export function useLatest<T>(value: T) {
  const ref = useRef(value);
  ref.current = value;
  return ref;
}

// A menu that was used with the mouse gives the keys back to the page.
let pressed: EventTarget | null = null;
addEventListener("pointerdown", ({ target }) => (pressed = target), true);
addEventListener("keydown", () => (pressed = null), true);
addEventListener("change", ({ target }) => {
  if (target === pressed && target instanceof HTMLSelectElement) target.blur();
});

/** A closed menu keeps its arrows, but letters are the page's. */
export function isTyping(event: KeyboardEvent): boolean {
  const fields = event.key.length === 1 ? "input, textarea" : "input, select, textarea";
  const inField = event.target instanceof Element && event.target.matches(fields);
  return inField || event.ctrlKey || event.metaKey || event.altKey;
}

/** Keys that act anywhere on the page but in a field. */
export function useKeys(actions: Record<string, (() => void) | undefined>) {
  const latest = useLatest(actions);
  useEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      const action = isTyping(event) ? undefined : latest.current[event.key];
      if (action && !event.defaultPrevented && !document.querySelector("dialog[open]")) {
        event.preventDefault();
        action();
      }
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
}

/** Paints a canvas after each render, in CSS pixels at the screen's density. */
export function useCanvas(
  width: number,
  height: number,
  paint: (pen: CanvasRenderingContext2D) => void,
) {
  const ref = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    const canvas = ref.current;
    const pen = canvas?.getContext("2d");
    if (!canvas || !pen || width <= 0 || height <= 0) return;
    const [columns, rows] = [
      Math.round(width * devicePixelRatio),
      Math.round(height * devicePixelRatio),
    ];
    if (canvas.width !== columns || canvas.height !== rows) {
      Object.assign(canvas, { width: columns, height: rows });
    }
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, width, height);
    pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
    pen.textBaseline = "middle";
    paint(pen);
  });
  return ref;
}
