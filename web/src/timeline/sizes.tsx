// The width of the names and the height of the panel, which are the user's and not the link's.
import { clamp } from "../format";
import { remembered, Store } from "../store";
import { follow } from "./gestures";

const KEY_STEP = 24;

class Size extends Store<number> {
  constructor(
    private readonly name: string,
    usual: number,
    readonly least: number,
    readonly most: () => number,
  ) {
    super(clamp(Number(remembered("localStorage", name)) || usual, least, most()));
  }

  resize(wanted: number) {
    this.value = Math.round(clamp(wanted, this.least, this.most()));
    remembered("localStorage", this.name, String(this.value));
  }
}

export const namesWidth = new Size("names", 216, 140, () => innerWidth * 0.5);
export const panelHeight = new Size(
  "panel",
  Math.min(264, innerHeight * 0.3),
  64,
  () => innerHeight * 0.6,
);

/** The edge to drag: the names' right one, or the panel's upper one. */
export function Splitter({ size, label }: { size: Size; label: string }) {
  const isUpright = size === namesWidth;
  const along = (event: PointerEvent) => (isUpright ? event.clientX : -event.clientY);
  const keys = isUpright ? ["ArrowLeft", "ArrowRight"] : ["ArrowDown", "ArrowUp"];
  return (
    <div
      class={isUpright ? "splitter upright" : "splitter"}
      role="separator"
      tabIndex={0}
      aria-label={label}
      aria-orientation={isUpright ? "vertical" : "horizontal"}
      aria-valuenow={size.use()}
      aria-valuemin={size.least}
      aria-valuemax={size.most()}
      onPointerDown={(press) => {
        const from = size.value;
        press.preventDefault();
        follow(press, (event) => size.resize(from + along(event) - along(press)));
      }}
      onKeyDown={(event) => {
        if (!keys.includes(event.key)) return;
        event.preventDefault();
        size.resize(size.value + (event.key === keys[0] ? -KEY_STEP : KEY_STEP));
      }}
    />
  );
}
