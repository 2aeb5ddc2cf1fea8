import { useEffect, useReducer } from "preact/hooks";

/** One value for the whole page. Components that `use` it are drawn again when it changes. */
export class Store<T> {
  private readonly listeners = new Set<() => void>();

  constructor(private current: T) {}

  get value(): T {
    return this.current;
  }

  set value(next: T) {
    this.current = next;
    for (const listener of this.listeners) listener();
  }

  use(): T {
    const [, redraw] = useReducer((count: number) => count + 1, 0);
    const seen = this.current;
    useEffect(() => {
      const listener = () => redraw(undefined);
      this.listeners.add(listener);
      if (this.current !== seen) listener();
      return () => void this.listeners.delete(listener);
    }, []);
    return seen;
  }
}

/** Browsers refuse storage to some frames, where a setting then lasts as long as the page. */
export function remembered(area: "localStorage" | "sessionStorage", key: string, value?: string) {
  try {
    if (value !== undefined) window[area].setItem(`stepscope.${key}`, value);
    return window[area].getItem(`stepscope.${key}`);
  } catch {
    return value ?? null;
  }
}
