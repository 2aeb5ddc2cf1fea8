import { saved } from "../api";
import { place } from "../place";
import type { Column, Row } from "../replies";

/** A spreadsheet would run text that starts like a formula, so that gets an apostrophe. */
function field(value: Row[string]): string {
  if (typeof value !== "string") return String(value ?? "");
  const text = /^\s*[=+\-@]/.test(value) ? `'${value}` : value;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** As "train_2026_01_02-worker0-kernel_stats-kernels.csv". */
function fileName(table: string): string {
  const { run, host, view, steps } = place.value;
  const parts = [saved?.title ?? run, host, steps && `steps ${steps}`, view, table];
  const plain = parts.map((part = "") => part.replace(/[^\p{L}\p{N}_]+/gu, " ").trim());
  return `${[...new Set(plain.filter(Boolean))].join("-").replaceAll(" ", "_")}.csv`;
}

export function downloadCsv(name: string, columns: readonly Column[], rows: readonly Row[]) {
  const keys = columns.map(({ key }) => key);
  const lines = [keys, ...rows.map((row) => keys.map((key) => row[key]))];
  const text = lines.map((line) => `${line.map(field).join(",")}\n`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(text, { type: "text/csv" }));
  link.download = fileName(name);
  link.click();
  URL.revokeObjectURL(link.href);
}
