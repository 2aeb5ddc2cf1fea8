// Places for the labels of a chart's dots, where they cover neither a dot nor each other.
const MOST_LABELS = 8;
const MOST_LETTERS = 34;
const LETTER_WIDTH = 6.6;
const HEIGHT = 14;

/** From the dot's edge, and in lines up or down. The nearest is tried first. */
const OFFSETS = [4, 28]
  .flatMap((gap) => [0, 1, -1, 2, -2, 3, -3, 4, -4, 5, 6].map((lines) => ({ gap, lines })))
  .sort((a, b) => Math.hypot(a.gap, a.lines * HEIGHT) - Math.hypot(b.gap, b.lines * HEIGHT));

interface Dot {
  text: string;
  x: number;
  y: number;
  radius: number;
}

type Box = Record<"left" | "right" | "top" | "bottom", number>;

const meet = (a: Box, b: Box) =>
  a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

const holds = (outer: Box, { left, right, top, bottom }: Box) =>
  left >= outer.left && right <= outer.right && top >= outer.top && bottom <= outer.bottom;

function placesOf(dot: Dot, width: number) {
  return OFFSETS.flatMap(({ gap, lines }) =>
    [1, -1].map((side) => {
      const anchor = { x: dot.x + side * (dot.radius + gap), y: dot.y + lines * HEIGHT };
      const [left, top] = [side > 0 ? anchor.x : anchor.x - width, anchor.y - HEIGHT / 2];
      return { anchor, box: { left, right: left + width, top, bottom: top + HEIGHT } };
    }),
  );
}

/** For the first few dots. A line is to join each dot to its label's `anchor`. */
export function labelsOf(dots: readonly Dot[], room: Box) {
  const taken: Box[] = dots.map(({ x, y, radius }) => ({
    left: x - radius,
    right: x + radius,
    top: y - radius,
    bottom: y + radius,
  }));
  return dots.slice(0, MOST_LABELS).flatMap((dot) => {
    const text =
      dot.text.length > MOST_LETTERS ? `${dot.text.slice(0, MOST_LETTERS - 1)}…` : dot.text;
    const free = placesOf(dot, text.length * LETTER_WIDTH).find(
      ({ box }) => holds(room, box) && !taken.some((other) => meet(box, other)),
    );
    if (!free) return [];
    taken.push(free.box);
    return [{ text, dot, ...free }];
  });
}
