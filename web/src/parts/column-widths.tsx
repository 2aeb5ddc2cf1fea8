// The widths of a table's columns: measured from its rows, until the user drags one.
import { cell, heading, px } from "../format";
import type { Column } from "../replies";
import { most, type Table } from "../tables";

const WIDTH_SAMPLE = 300;
const LETTER_WIDTH = 7.2;
const PADDING = 20;
const LEAST_WIDTH = 40;
const KEY_STEP = 24;

export interface Width {
  least: number;
  /** Of the spare room. */
  share: number;
}

/** Long text takes the spare room. `indent` is that of the first column. */
export function measureWidths(table: Table, columns: readonly Column[], indent: number): Width[] {
  const sample = table.rows.slice(0, WIDTH_SAMPLE);
  return columns.map(({ key, unit }, index) => {
    const letters = most(sample, (row) => table.shorten(cell(row[key], unit)).length);
    const enough = key === "name" ? 48 : unit === "text" ? 26 : 14;
    // Digits and "M" are wider than the mean letter, and a number must not be cut.
    const wanted = Math.min(letters, enough) + (unit === "text" ? 0 : 1);
    const least = Math.max(heading(key).length + 1, wanted) * LETTER_WIDTH;
    return {
      least: least + PADDING + (index === 0 ? indent : 0),
      share: unit === "text" && letters > 26 ? Math.min(letters, 100) : 1,
    };
  });
}

/** `dragged` has pixels where the user chose them. */
export function gridStyle(widths: readonly Width[], dragged: readonly (number | undefined)[]) {
  const tracks = widths.map(({ least, share }, index) => {
    const chosen = dragged[index];
    return chosen === undefined ? `minmax(${px(least)}, ${share}fr)` : px(chosen);
  });
  const total = widths.reduce((sum, { least }, index) => sum + (dragged[index] ?? least), 0);
  return { "--columns": tracks.join(" "), minWidth: px(total) };
}

interface Props {
  name: string;
  /** With the width of every column, so that only the dragged edge moves. Without any, it resets. */
  onResize: (widths: number[]) => void;
}

/** The right edge of a column's heading. */
export function ColumnEdge({ name, onResize }: Props) {
  const resizer = (edge: HTMLElement) => {
    const cells = [...(edge.closest("[role=row]")?.children ?? [])];
    const widths = cells.map((one) => [one.contains(edge), one.clientWidth] as const);
    return (by: number) =>
      onResize(widths.map(([isOwn, width]) => Math.max(LEAST_WIDTH, width + (isOwn ? by : 0))));
  };
  return (
    <span
      class="column-edge"
      role="separator"
      aria-orientation="vertical"
      aria-label={`Resize ${name}`}
      tabIndex={0}
      onDblClick={() => onResize([])}
      onKeyDown={(event) => {
        const move = { ArrowLeft: -KEY_STEP, ArrowRight: KEY_STEP }[event.key];
        if (move === undefined) return;
        event.preventDefault();
        resizer(event.currentTarget)(move);
      }}
      onPointerDown={({ currentTarget: edge, pointerId, clientX }) => {
        const resize = resizer(edge);
        edge.setPointerCapture(pointerId);
        edge.onpointermove = (event) => resize(event.clientX - clientX);
        edge.onlostpointercapture = () => (edge.onpointermove = null);
      }}
    />
  );
}
