import type { Column, Row } from "../replies";

/** A spreadsheet would run text that starts like a formula, so that gets an apostrophe. */
function field(value: Row[string]): string {
  if (typeof value !== "string") return String(value ?? "");
  const text = /^\s*[=+\-@]/.test(value) ? `'${value}` : value;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function downloadCsv(name: string, columns: readonly Column[], rows: readonly Row[]) {
  const keys = columns.map(({ key }) => key);
  const lines = [keys, ...rows.map((row) => keys.map((key) => row[key]))];
  const text = lines.map((line) => `${line.map(field).join(",")}\n`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(text, { type: "text/csv" }));
  link.download = `${name}.csv`;
  link.click();
  URL.revokeObjectURL(link.href);
}
