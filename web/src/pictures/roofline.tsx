import { cell, count, number, percent } from "../format";
import { useSize } from "../hooks";
import { Card } from "../parts/card";
import { tipOn } from "../parts/tooltip";
import type { Row } from "../replies";
import { most, numberIn, rowsOf, sum, textIn, type Result } from "../tables";
import { eventsLink } from "../views/links";
import { namesIn, Ranking } from "./rankings";

const HEIGHT = 320;
const MARGIN = { left: 62, right: 20, top: 22, bottom: 38 };
const MOST_POINTS = 500;
const MOST_LABELS = 8;
const LABEL = { letters: 26, letterWidth: 6.2, height: 13 };

/** A logarithmic axis over whole powers of ten. */
function axisOf(values: number[], from: number, to: number) {
  const low = Math.floor(Math.log10(Math.min(...values) / 1.3));
  const high = Math.ceil(Math.log10(Math.max(...values) * 1.3));
  const stride = Math.ceil((high - low) / 7);
  return {
    least: 10 ** low,
    greatest: 10 ** high,
    ticks: Array.from(
      { length: Math.floor((high - low) / stride) + 1 },
      (_, index) => 10 ** (low + index * stride),
    ),
    at: (value: number) => from + ((Math.log10(value) - low) / (high - low)) * (to - from),
  };
}

const tickText = (value: number) =>
  value < 1 ? String(Number(value.toPrecision(1))) : number(value);

interface Dot {
  row: Row;
  x: number;
  y: number;
  radius: number;
}

/** For the longest ops, each beside its dot wherever it meets no other label. */
function labelsOf(dots: Dot[], right: number, floor: number) {
  const labels: { text: string; left: number; width: number; y: number }[] = [];
  for (const { row, x, y, radius } of dots.slice(0, MOST_LABELS)) {
    const name = textIn(row, "name").replace(/^aten::_?/, "");
    const text = name.length > LABEL.letters ? `${name.slice(0, LABEL.letters - 1)}…` : name;
    const width = text.length * LABEL.letterWidth;
    const places = [0, 1, 2, 3].flatMap((down) =>
      [x + radius + 4, x - radius - 4 - width].map((left) => ({
        left,
        y: y + down * LABEL.height,
      })),
    );
    const free = places.find(
      ({ left, y: at }) =>
        left > MARGIN.left &&
        left + width < right &&
        at < floor - 2 * LABEL.height &&
        labels.every(
          (other) =>
            Math.abs(other.y - at) >= LABEL.height ||
            left > other.left + other.width ||
            other.left > left + width,
        ),
    );
    if (free) labels.push({ text, width, ...free });
  }
  return labels;
}

function Roofline({ ops, roof, isLinked }: { ops: Row[]; roof?: Row; isLinked: boolean }) {
  const { ref, width } = useSize();
  const [peak, bandwidth] = [numberIn(roof, "peak_gflops_per_s"), numberIn(roof, "peak_gb_per_s")];
  const valuesOf = (key: string, corners: number[]) => [
    ...ops.map((row) => numberIn(row, key)),
    ...(roof ? corners : []),
  ];
  const [right, floor] = [width - MARGIN.right, HEIGHT - MARGIN.bottom];
  const x = axisOf(
    valuesOf("flops_per_byte", [peak / bandwidth / 5, (peak / bandwidth) * 5]),
    MARGIN.left,
    right,
  );
  const y = axisOf(valuesOf("gflops_per_s", [peak]), floor, MARGIN.top);
  const longest = most(ops, (row) => numberIn(row, "self_us")) || 1;
  const foot = Math.max(x.least, y.least / bandwidth);
  const ridge = x.at(peak / bandwidth);
  const dots = ops.map((row) => ({
    row,
    x: x.at(numberIn(row, "flops_per_byte")),
    y: y.at(numberIn(row, "gflops_per_s")),
    radius: 3 + 9 * Math.sqrt(numberIn(row, "self_us") / longest),
  }));
  return (
    <div ref={ref} class="chart" role="group" aria-label="Roofline">
      <svg width={width} height={HEIGHT}>
        {x.ticks.map((value) => (
          <g key={value}>
            <line class="grid" x1={x.at(value)} x2={x.at(value)} y1={MARGIN.top} y2={floor} />
            <text x={x.at(value)} y={floor + 15} text-anchor="middle">
              {tickText(value)}
            </text>
          </g>
        ))}
        {y.ticks.map((value) => (
          <g key={value}>
            <line class="grid" x1={MARGIN.left} x2={right} y1={y.at(value)} y2={y.at(value)} />
            <text x={MARGIN.left - 8} y={y.at(value) + 4} text-anchor="end">
              {tickText(value)}
            </text>
          </g>
        ))}
        <text x={0} y={10}>
          GFLOP/s
        </text>
        <text x={right} y={HEIGHT - 4} text-anchor="end">
          FLOPs per byte
        </text>
        {roof && (
          <>
            <line class="ridge" x1={ridge} x2={ridge} y1={y.at(peak)} y2={floor} />
            <text x={ridge - 6} y={floor - 6} text-anchor="end">
              ← bound by memory
            </text>
            <text x={ridge + 6} y={floor - 6}>
              bound by compute →
            </text>
            <path
              class="roof"
              d={`M${x.at(foot)} ${y.at(foot * bandwidth)}L${ridge} ${y.at(peak)}H${right}`}
            />
            <text x={right} y={y.at(peak) - 6} text-anchor="end">
              {number(peak / 1000)} TFLOP/s, {number(bandwidth)} GB/s
            </text>
          </>
        )}
        {dots.map(({ row, ...dot }, index) => (
          <a
            key={index}
            href={isLinked ? eventsLink("cost", row) : undefined}
            aria-label={textIn(row, "name")}
          >
            <circle
              class="op"
              cx={dot.x}
              cy={dot.y}
              r={dot.radius}
              {...tipOn(textIn(row, "name"), () => [
                ["self time", cell(row.self_us, "us")],
                ["GFLOP/s", cell(row.gflops_per_s, "number")],
                ["FLOPs per byte", cell(row.flops_per_byte, "number")],
                ["of the roof", cell(row.roofline_percent, "percent")],
                ["figures", textIn(row, "source")],
              ])}
            />
          </a>
        ))}
        {labelsOf(dots, right, floor).map(({ text, left, y: at }, index) => (
          <text key={index} class="op-label" x={left} y={at + 4}>
            {text}
          </text>
        ))}
      </svg>
    </div>
  );
}

const hasPlace = (row: Row) =>
  numberIn(row, "flops_per_byte") > 0 && numberIn(row, "gflops_per_s") > 0;

function LeftOut({ rows, total }: { rows: readonly Row[]; total: number }) {
  const share = percent(sum(rows, (row) => numberIn(row, "percent")));
  const names = rows.slice(0, 3).map((row) => textIn(row, "name"));
  const why = rows.some(hasPlace) ? `are not among the ${MOST_POINTS} longest, or ` : "";
  return rows.length === 0 ? null : (
    <p class="muted">
      Left out: {count(rows.length)} of {count(total)} ops, with {share} of the time, which {why}
      have no known FLOPs or rate. The longest: {names.join(", ")}.
    </p>
  );
}

export function OpProfilePicture({ result }: { result: Result }) {
  const all = rowsOf(result, "ops");
  const categories = rowsOf(result, "categories");
  const ops = all.filter(hasPlace).slice(0, MOST_POINTS);
  const drawn = new Set(ops);
  return (
    <div class="pair">
      <Card title="Roofline" hint={ops.length > 0 && "area shows self time"}>
        {ops.length > 0 && (
          <Roofline ops={ops} roof={rowsOf(result, "roof")[0]} isLinked={result.hasEvents} />
        )}
        <LeftOut rows={all.filter((row) => !drawn.has(row))} total={all.length} />
      </Card>
      {categories.some((row) => row.self_us !== null) ? (
        <Ranking
          title="Categories"
          hint="self time"
          rows={categories}
          name="category"
          size="self_us"
        />
      ) : (
        <Ranking
          title="Top ops"
          hint="share of the time"
          rows={all}
          {...namesIn(result, "cost")}
          size="percent"
        />
      )}
    </div>
  );
}
