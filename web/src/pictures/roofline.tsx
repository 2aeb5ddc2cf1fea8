import { cell, count, number, percent } from "../format";
import { useSize } from "../hooks";
import { Card } from "../parts/card";
import { tipOn } from "../parts/tooltip";
import { linkTo, place } from "../place";
import type { Row } from "../replies";
import { most, numberIn, rowsOf, sum, textIn, type Result } from "../tables";
import { eventsLink } from "../views/links";
import { labelsOf } from "./dot-labels";
import { namesIn, Ranking } from "./rankings";

const HEIGHT = 320;
const MARGIN = { left: 62, right: 20, top: 22, bottom: 38 };
const MOST_POINTS = 500;
const AXIS_MARGIN = 1.6;

/** A logarithmic axis. Its ticks are powers of ten, and 2 and 5 times those if it is short. */
function axisOf(values: number[], from: number, to: number) {
  const [least, highest] = [Math.min(...values) / AXIS_MARGIN, Math.max(...values) * AXIS_MARGIN];
  const [low, high] = [Math.log10(least), Math.log10(highest)];
  const stride = Math.ceil((high - low) / 10);
  const ticks = Array.from({ length: Math.ceil(high - low) + 1 }, (_, at) => Math.floor(low) + at)
    .filter((power) => power % stride === 0)
    .flatMap((power) => (high - low < 3 ? [1, 2, 5] : [1]).map((times) => times * 10 ** power));
  return {
    at: (value: number) => from + ((Math.log10(value) - low) / (high - low)) * (to - from),
    ticks: ticks.filter((tick) => tick >= least && tick <= highest),
    least,
  };
}

const tickText = (value: number) =>
  value < 1 ? String(Number(value.toPrecision(1))) : number(Math.round(value));

/** "aten::mm [[8, 4], [4, 2]]" becomes "mm 8×4, 4×2". */
const labelOf = (row: Row) =>
  textIn(row, "name")
    .replace(/^aten::_?/, "")
    .replace(/ \[\[.*/, (shapes) => shapes.replace(/(?<=\d), /g, "×").replace(/[[\]]/g, ""));

function Roofline({ ops, roof, isLinked }: { ops: Row[]; roof?: Row; isLinked: boolean }) {
  const { ref, width } = useSize();
  const [peak, bandwidth] = [numberIn(roof, "peak_gflops_per_s"), numberIn(roof, "peak_gb_per_s")];
  const valuesOf = (key: string, corners: number[]) => [
    ...ops.map((row) => numberIn(row, key)),
    ...(roof ? corners : []),
  ];
  const [right, floor] = [width - MARGIN.right, HEIGHT - MARGIN.bottom];
  const x = axisOf(
    valuesOf("flops_per_byte", [peak / bandwidth / 10, (peak / bandwidth) * 10]),
    MARGIN.left,
    right,
  );
  const y = axisOf(valuesOf("gflops_per_s", [peak]), floor, MARGIN.top);
  const unit = y.least >= 1000 ? { name: "TFLOP/s", gflops: 1000 } : { name: "GFLOP/s", gflops: 1 };
  const longest = most(ops, (row) => numberIn(row, "self_us")) || 1;
  const foot = Math.max(x.least, y.least / bandwidth);
  const ridge = x.at(peak / bandwidth);
  // Below the roof's own label, and above those of the regions.
  const top = roof ? y.at(peak) : MARGIN.top;
  const room = { left: MARGIN.left, right, top, bottom: floor - 18 };
  const dots = ops.map((row) => ({
    row,
    text: labelOf(row),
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
              {tickText(value / unit.gflops)}
            </text>
          </g>
        ))}
        <text x={0} y={10}>
          {unit.name}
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
        {labelsOf(dots, room).map(({ text, dot, box, anchor }, index) => (
          <g key={index}>
            <line class="leader" x1={dot.x} y1={dot.y} x2={anchor.x} y2={anchor.y} />
            <text
              class="op-label"
              x={anchor.x}
              y={box.bottom - 3}
              text-anchor={anchor.x < dot.x ? "end" : "start"}
            >
              {text}
            </text>
          </g>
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
    <div class="pair wide-first">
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
          linkOf={(row) => linkTo({ ...place.value, "find.ops": textIn(row, "category") })}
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
