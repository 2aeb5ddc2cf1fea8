// Any table of any tool. Only the rows in sight exist in the page.
import { useMemo, useState } from "preact/hooks";
import { cell, clamp, count, heading, plural, px } from "../format";
import { adjust, place } from "../place";
import type { Column, Row } from "../replies";
import { most, numberIn, textIn, type Table } from "../tables";
import { Card } from "./card";
import { downloadCsv } from "./csv";

const ROW_HEIGHT = 26;
const INDENT = 10;
const SPARE_ROWS = 8;
const WIDTH_SAMPLE = 300;

interface Props {
  table: Table;
  visibleRows?: number;
  /** Makes a link of each row's name. */
  linkOf?: (row: Row) => string | undefined;
}

/** As for `report --sort`: numbers fall and text rises, and a "-" before the key reverses that. */
function parseSort(table: Table, sort: string) {
  const column = table.columns.find(({ key }) => key === sort.replace(/^-/, ""));
  const isLabel = column?.unit === "text" || column?.unit === "id";
  return { column, rises: isLabel !== sort.startsWith("-") };
}

function sorted(table: Table, sort: string): readonly Row[] {
  const { column, rises } = parseSort(table, sort);
  if (!column) return table.rows;
  return table.rows.slice().sort((left, right) => {
    const [a, b] = [left[column.key], right[column.key]];
    if (a == null || b == null) return Number(a == null) - Number(b == null);
    return a === b ? 0 : a < b === rises ? -1 : 1;
  });
}

function filtered(rows: readonly Row[], columns: Column[], text: string): readonly Row[] {
  const wanted = text.toLowerCase();
  const keys = columns.filter(({ unit }) => unit === "text" || unit === "id").map(({ key }) => key);
  return wanted === ""
    ? rows
    : rows.filter((row) => keys.some((key) => textIn(row, key).toLowerCase().includes(wanted)));
}

/** The columns that have values, and their widths. Long text takes the spare room. */
function measure(table: Table) {
  const columns = table.columns.filter(({ key }) =>
    table.rows.some((row) => (row[key] ?? "") !== ""),
  );
  const sample = table.rows.slice(0, WIDTH_SAMPLE);
  const sizes = columns.map(({ key, unit }) => {
    const letters = most(sample, (row) => cell(row[key], unit).length);
    const least =
      Math.max(heading(key).length + 1, Math.min(letters, unit === "text" ? 26 : 14)) * 7.2 + 20;
    return { least, share: unit === "text" && letters > 26 ? Math.min(letters, 100) : 1 };
  });
  const barred = ["self_us", "total_us", "bytes"].find((key) =>
    columns.some((column) => column.key === key),
  );
  return {
    columns,
    barred,
    barLimit: barred === undefined ? 0 : most(table.rows, (row) => numberIn(row, barred)),
    style: {
      "--columns": sizes.map(({ least, share }) => `minmax(${px(least)}, ${share}fr)`).join(" "),
      minWidth: px(sizes.reduce((total, { least }) => total + least, 0)),
    },
  };
}

export function DataTable({ table, visibleRows = 14, linkOf }: Props) {
  const [sortKey, findKey] = [`sort.${table.name}`, `find.${table.name}`];
  const { [sortKey]: sort = "", [findKey]: find = "" } = place.use();
  const [scrollTop, setScrollTop] = useState(0);
  const { columns, barred, barLimit, style } = useMemo(() => measure(table), [table]);
  const ordered = useMemo(() => sorted(table, sort), [table, sort]);
  const rows = useMemo(() => filtered(ordered, columns, find), [ordered, find]);
  const first = clamp(
    Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS,
    0,
    rows.length - visibleRows,
  );
  const order = parseSort(table, sort);
  const linked = columns.find(({ key }) => key === "name");

  const header = (column: Column) => (
    <div
      role="columnheader"
      key={column.key}
      class={column.unit}
      aria-sort={order.column === column ? (order.rises ? "ascending" : "descending") : undefined}
    >
      <button onClick={() => adjust({ [sortKey]: sort === column.key ? `-${sort}` : column.key })}>
        {heading(column.key)}
      </button>
    </div>
  );
  const data = (row: Row, column: Column) => {
    const value = row[column.key];
    const link = column === linked ? linkOf?.(row) : undefined;
    const bar = column.key === barred && barLimit > 0 ? (100 * Number(value)) / barLimit : 0;
    const indent =
      column === linked && sort === "" ? INDENT * Math.min(numberIn(row, "depth"), 24) : 0;
    const text = cell(value, column.unit);
    return (
      <div
        role="cell"
        key={column.key}
        class={`${column.unit}${value ? "" : " muted"}${bar > 0 ? " barred" : ""}`}
        style={{ "--bar": `${bar}%`, textIndent: px(indent) }}
        title={String(value ?? "not measured")}
      >
        {link === undefined ? text : <a href={link}>{text}</a>}
      </div>
    );
  };
  const total = plural(table.rows.length, "row");
  const hidden = table.hidden_rows > 0 ? `; ${count(table.hidden_rows)} more are left out` : "";
  return (
    <Card
      title={table.title}
      hint={`${find === "" ? total : `${count(rows.length)} of ${total}`}${hidden}`}
      controls={
        <>
          {(table.rows.length > 5 || find !== "") && (
            <input
              type="search"
              aria-label={`Filter ${table.title}`}
              placeholder="Filter"
              value={find}
              onInput={(event) => adjust({ [findKey]: event.currentTarget.value })}
            />
          )}
          <button onClick={() => downloadCsv(table.name, table.columns, rows)}>CSV</button>
        </>
      }
    >
      <div
        class="table-scroll"
        tabIndex={0}
        style={{ maxHeight: px((visibleRows + 1.6) * ROW_HEIGHT) }}
        onScroll={(event) => setScrollTop(event.currentTarget.scrollTop)}
      >
        <div role="table" aria-label={table.title} aria-rowcount={rows.length + 1} style={style}>
          <div role="row" class="head">
            {columns.map(header)}
          </div>
          <div
            role="rowgroup"
            style={{ height: px(rows.length * ROW_HEIGHT), paddingTop: px(first * ROW_HEIGHT) }}
          >
            {rows.slice(first, first + visibleRows + 2 * SPARE_ROWS).map((row, index) => (
              <div role="row" key={first + index} aria-rowindex={first + index + 2}>
                {columns.map((column) => data(row, column))}
              </div>
            ))}
          </div>
        </div>
      </div>
    </Card>
  );
}

export function DataTables({ tables, ...props }: Omit<Props, "table"> & { tables: Table[] }) {
  const filled = tables.filter(({ rows }) => rows.length > 0);
  return (
    <>
      {filled.map((table) => (
        <DataTable key={table.name} table={table} {...props} />
      ))}
    </>
  );
}
