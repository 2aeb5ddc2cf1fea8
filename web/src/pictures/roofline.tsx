import { saved } from "../api";
import { cell, number } from "../format";
import { useSize } from "../hooks";
import { Card } from "../parts/card";
import { tipOn } from "../parts/tooltip";
import { adjust, place } from "../place";
import type { Row } from "../replies";
import { most, numberIn, rowsOf, textIn, type Result } from "../tables";
import { Ranking } from "./rankings";

const HEIGHT = 290;
const MARGIN = { left: 62, right: 20, top: 22, bottom: 38 };
const MOST_POINTS = 500;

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

function Roofline({ ops, roof }: { ops: Row[]; roof: Row | undefined }) {
  const { ref, width } = useSize();
  const [peak, bandwidth] = [numberIn(roof, "peak_gflops_per_s"), numberIn(roof, "peak_gb_per_s")];
  const valuesOf = (key: string, corner: number) => [
    ...ops.map((row) => numberIn(row, key)),
    ...(roof ? [corner] : []),
  ];
  const [right, floor] = [width - MARGIN.right, HEIGHT - MARGIN.bottom];
  const x = axisOf(valuesOf("flops_per_byte", peak / bandwidth), MARGIN.left, right);
  const y = axisOf(valuesOf("gflops_per_s", peak), floor, MARGIN.top);
  const longest = most(ops, (row) => numberIn(row, "self_us")) || 1;
  const foot = Math.max(x.least, y.least / bandwidth);
  return (
    <div ref={ref} class="chart" role="img" aria-label="Roofline">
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
            <path
              class="roof"
              d={`M${x.at(foot)} ${y.at(foot * bandwidth)}L${x.at(peak / bandwidth)} ${y.at(peak)}H${right}`}
            />
            <text x={right} y={y.at(peak) - 6} text-anchor="end">
              {number(peak / 1000)} TFLOP/s, {number(bandwidth)} GB/s
            </text>
          </>
        )}
        {ops.map((row, index) => (
          <circle
            key={index}
            class="op"
            cx={x.at(numberIn(row, "flops_per_byte"))}
            cy={y.at(numberIn(row, "gflops_per_s"))}
            r={3 + 9 * Math.sqrt(numberIn(row, "self_us") / longest)}
            {...tipOn(textIn(row, "name"), () => [
              ["self time", cell(row.self_us, "us")],
              ["GFLOP/s", cell(row.gflops_per_s, "number")],
              ["FLOPs per byte", cell(row.flops_per_byte, "number")],
              ["of the roof", cell(row.roofline_percent, "percent")],
              ["figures", textIn(row, "source")],
            ])}
          />
        ))}
      </svg>
    </div>
  );
}

function PeakRate({ name, label }: { name: string; label: string }) {
  return (
    <input
      type="number"
      class="rate"
      min={0}
      step="any"
      aria-label={`The device's peak ${label}`}
      placeholder={label}
      defaultValue={place.use()[name]}
      onChange={(event) => adjust({ [name]: event.currentTarget.value })}
    />
  );
}

export function OpProfilePicture({ result }: { result: Result }) {
  const all = rowsOf(result, "ops");
  const categories = rowsOf(result, "categories");
  const ops = all
    .filter((row) => numberIn(row, "flops_per_byte") > 0 && numberIn(row, "gflops_per_s") > 0)
    .slice(0, MOST_POINTS);
  const rates = !saved && (
    <>
      <PeakRate name="peak_tflops" label="TFLOP/s" />
      <PeakRate name="peak_gbps" label="GB/s" />
    </>
  );
  return (
    <div class="pair">
      {ops.length > 0 && (
        <Card title="Roofline" hint="area shows self time" controls={rates}>
          <Roofline ops={ops} roof={rowsOf(result, "roof")[0]} />
        </Card>
      )}
      {categories.some((row) => row.self_us !== null) ? (
        <Ranking
          title="Categories"
          hint="self time"
          rows={categories}
          name="category"
          size="self_us"
        />
      ) : (
        <Ranking title="Top ops" hint="share of the time" rows={all} name="name" size="percent" />
      )}
    </div>
  );
}
