import { px } from "../format";
import { Store } from "../store";
import { Facts, type Fact } from "./card";

interface Tip {
  x: number;
  y: number;
  title: string;
  facts: readonly Fact[];
}

const GAP = 14;
const tip = new Store<Tip | undefined>(undefined);

export function showTip(
  at: { clientX: number; clientY: number },
  title: string,
  facts: readonly Fact[],
) {
  tip.value = { x: at.clientX, y: at.clientY, title, facts };
}

export function hideTip() {
  if (tip.value) tip.value = undefined;
}

/** Handlers that give an element a tooltip. */
export function tipOn(title: string, facts: () => readonly Fact[]) {
  return {
    onMouseMove: (event: MouseEvent) => showTip(event, title, facts()),
    onMouseLeave: hideTip,
  };
}

export function Tooltip() {
  const shown = tip.use();
  if (!shown) return null;
  const { x, y } = shown;
  const style = {
    ...(x < innerWidth * 0.6 ? { left: px(x + GAP) } : { right: px(innerWidth - x + GAP) }),
    ...(y < innerHeight * 0.7 ? { top: px(y + GAP) } : { bottom: px(innerHeight - y + GAP) }),
  };
  return (
    <div class="tooltip" role="tooltip" style={style}>
      <strong>{shown.title.slice(0, 300)}</strong>
      <Facts items={shown.facts} />
    </div>
  );
}
