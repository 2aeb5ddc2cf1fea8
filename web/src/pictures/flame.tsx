import { useMemo } from "preact/hooks";
import { cell, count, microseconds, percent, px } from "../format";
import { Card } from "../parts/card";
import { tipOn } from "../parts/tooltip";
import { adjust, place } from "../place";
import type { Row } from "../replies";
import { most, numberIn, rowsOf, textIn, type Result } from "../tables";
import { tintOf } from "../theme";

const LEVEL_HEIGHT = 21;
const LEAST_SHARE = 0.002;
const LEAST_NAMED_SHARE = 0.02;

interface Frame {
  index: number;
  row: Row;
  depth: number;
  left: number;
  width: number;
}

/** The rows are in the order of a walk, each before its children. */
function framesOf(rows: readonly Row[]): Frame[] {
  const nextLeft = [0];
  return rows.map((row, index) => {
    const [depth, width] = [numberIn(row, "depth"), numberIn(row, "total_us")];
    const left = nextLeft[depth] ?? 0;
    nextLeft[depth] = left + width;
    nextLeft[depth + 1] = left;
    return { index, row, depth, left, width };
  });
}

export const StackGraph = ({ result }: { result: Result }) => (
  <FlameGraph result={result} counted="samples" />
);

export function FlameGraph({ result, counted = "calls" }: { result: Result; counted?: string }) {
  const frames = useMemo(() => framesOf(rowsOf(result, "tree")), [result]);
  const focus = frames[Number(place.use().frame ?? NaN)];
  const { left, width } = focus ?? {
    left: 0,
    width: most(frames, (frame) => frame.left + frame.width),
  };
  const inView = frames
    .map((frame) => {
      const from = Math.max(0, (frame.left - left) / width);
      return {
        ...frame,
        from,
        share: Math.min(1, (frame.left + frame.width - left) / width) - from,
      };
    })
    .filter(({ share }) => share > 1e-9);
  const shown = inView.filter(({ share }) => share >= LEAST_SHARE);
  const narrow = inView.length - shown.length;
  return (
    <Card
      title="Flame graph"
      hint={`${microseconds(width)} over all threads · click a frame to zoom in${narrow > 0 ? ` · ${count(narrow)} too narrow to draw` : ""}`}
      controls={focus && <button onClick={() => adjust({ frame: undefined })}>Show all</button>}
    >
      <div class="flame">
        <div style={{ height: px((most(shown, ({ depth }) => depth) + 1) * LEVEL_HEIGHT) }}>
          {shown.map(({ index, row, depth, from, share, width: total }) => (
            <button
              key={index}
              aria-label={textIn(row, "name")}
              class={focus && depth < focus.depth ? "above" : ""}
              style={{
                left: `${100 * from}%`,
                width: `${100 * share}%`,
                top: px(depth * LEVEL_HEIGHT),
                background: `var(--${tintOf(textIn(row, "name"))})`,
              }}
              onClick={() => adjust({ frame: index === focus?.index ? undefined : String(index) })}
              {...tipOn(textIn(row, "name"), () => [
                ["total", `${microseconds(total)} · ${percent(100 * share)} of the view`],
                ["self", cell(row.self_us, "us")],
                [counted, cell(row.count, "count")],
              ])}
            >
              {share >= LEAST_NAMED_SHARE && (
                <span class="clipped">{result.shorten(textIn(row, "name"))}</span>
              )}
            </button>
          ))}
        </div>
      </div>
    </Card>
  );
}
