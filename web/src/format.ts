import type { Row, Unit } from "./replies";

export const PS_PER_US = 1e6;

const TIME_UNITS = [
  ["s", 1e12],
  ["ms", 1e9],
  ["µs", 1e6],
  ["ns", 1e3],
] as const;

const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en-US", {
  notation: "compact",
  maximumSignificantDigits: 3,
});

/** Three figures, and all of the whole part. */
function figures(value: number): string {
  const size = Math.abs(value);
  if (size >= 99.95 || size === 0) return whole.format(value);
  return size >= 9.995 ? value.toFixed(1) : size >= 0.1 ? value.toFixed(2) : value.toPrecision(2);
}

const timeUnit = (ps: number) =>
  TIME_UNITS.find(([, size]) => Math.abs(ps) >= size * 0.9995) ?? (["ns", 1e3] as const);

export function picoseconds(ps: number): string {
  const [name, size] = timeUnit(ps);
  return ps === 0 ? "0" : `${figures(ps / size)} ${name}`;
}

export const microseconds = (us: number) => picoseconds(us * PS_PER_US);
export const milliseconds = (ms: number) => picoseconds(ms * 1e9);
export const count = (value: number) => whole.format(value);
export const percent = (value: number) => `${value.toFixed(1)}%`;
export const plural = (value: number, noun: string) =>
  `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** From seconds: "850 ms", "12.4 s", "3 min 20 s", "5 h 3 min", "12 d 4 h". */
export function duration(seconds: number): string {
  const units = (size: number, within = Infinity) => Math.floor(seconds / size) % within;
  if (seconds < 120) return milliseconds(seconds * 1000);
  if (seconds < 3600) return `${units(60)} min ${units(1, 60)} s`;
  if (seconds < 48 * 3600) return `${units(3600)} h ${units(60, 60)} min`;
  return `${units(86400)} d ${units(3600, 24)} h`;
}

/** A time with the digits that tell it from one `stepPs` away, in the unit that suits `scalePs`. */
export function instant(ps: number, stepPs: number, scalePs = ps): string {
  const [name, size] = timeUnit(scalePs);
  const digits = Math.min(12, Math.max(0, Math.ceil(Math.log10(size / stepPs) - 1e-9)));
  return `${(ps / size).toFixed(digits)} ${name}`;
}

export function bytes(value: number): string {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log2(Math.abs(value) || 1) / 10)));
  const name = ["B", "KiB", "MiB", "GiB", "TiB"][power] ?? "";
  return `${power === 0 ? count(value) : figures(value / 1024 ** power)} ${name}`;
}

export function number(value: number): string {
  if (Math.abs(value) >= 1e6) return compact.format(value).replace("B", "G");
  return Number.isInteger(value) ? count(value) : figures(value);
}

const BY_UNIT: Record<Unit, (value: number) => string> = {
  text: String,
  id: String,
  count,
  bytes,
  us: microseconds,
  ms: milliseconds,
  percent,
  number,
};

export function cell(value: Row[string], unit: Unit): string {
  return typeof value === "number" ? BY_UNIT[unit](value) : (value ?? "–");
}

const SPELLINGS: Record<string, string> = {
  p50: "p50",
  p95: "p95",
  percent: "%",
  flops: "FLOPs",
  gflops: "GFLOP",
  gb: "GB",
  stddev: "std dev",
  mhz: "MHz",
  celsius: "°C",
  pcie: "PCIe",
  nvlink: "NVLink",
  ...Object.fromEntries(
    ["gpu", "sm", "fp32", "dram", "ecc", "gil", "mfu"].map((word) => [word, word.toUpperCase()]),
  ),
};

/** "total_us" is "Total": each cell shows its own unit. */
export function heading(key: string): string {
  if (key === "step_us") return "Step time";
  if (key === "ms_per_step") return "Per step";
  const words = key.replace(/_(us|ms|bytes)$/, "").split("_");
  const text = words.map((word) => (Object.hasOwn(SPELLINGS, word) ? SPELLINGS[word] : word));
  return text
    .join(" ")
    .replace(" per s", "/s")
    .replace(/^(?!p\d)[a-z]/, (first) => first.toUpperCase());
}

/** Round values from `low` to `high`, about `wanted` of them. */
export function ticks(low: number, high: number, wanted: number) {
  const rough = (high - low) / Math.max(1, wanted) || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(low / step);
  const length = Math.max(0, Math.floor(high / step) - first + 1);
  return { step, values: Array.from({ length }, (_, index) => (first + index) * step) };
}

export const clamp = (value: number, low: number, high: number) =>
  Math.max(low, Math.min(high, value));

export const px = (value: number) => `${value}px`;

/** Files that lie in the logdir itself are the run ".". */
export const runLabel = (run: string) => (run === "." ? "the top folder" : run);
