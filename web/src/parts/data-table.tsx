// Any table of any tool. Only the rows in sight exist in the page.
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { cell, clamp, count, heading, plural, px } from "../format";
import { adjust, place } from "../place";
import type { Column, Row } from "../replies";
import { most, numberIn, textIn, type Table } from "../tables";
import { Card } from "./card";
import { ColumnEdge, gridStyle, measureWidths } from "./column-widths";
import { downloadCsv } from "./csv";
import { hasChildren, unfoldedRows } from "./tree-rows";

const ROW_HEIGHT = 26;
const INDENT = 10;
const SPARE_ROWS = 8;
const DEEPEST_INDENT = 24;

interface Props {
  table: Table;
  visibleRows?: number;
  /** Makes a link of each row's name. */
  linkOf?: (row: Row, table: Table) => string | undefined;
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

const levelOf = (row: Row) => Math.min(numberIn(row, "depth"), DEEPEST_INDENT);

/** The columns that have values, and their widths. */
function measure(table: Table) {
  const isTree = table.columns.some(({ key }) => key === "depth");
  const columns = table.columns.filter(({ key }) =>
    table.rows.some((row) => (row[key] ?? "") !== ""),
  );
  const barred = ["self_us", "total_us", "bytes"].find((key) =>
    columns.some((column) => column.key === key),
  );
  return {
    columns,
    isTree,
    barred,
    barLimit: barred === undefined ? 0 : most(table.rows, (row) => numberIn(row, barred)),
    widths: measureWidths(table, columns, isTree ? INDENT * (most(table.rows, levelOf) + 2) : 0),
  };
}

/** The address holds the places of the folded rows, or after "all" those of the unfolded ones. */
function useFolds(table: Table) {
  const key = `fold.${table.name}`;
  const { [key]: text = "" } = place.use();
  return useMemo(() => {
    const items = new Set(text.split("_").filter(Boolean));
    const isFolded = (index: number) => items.has("all") !== items.has(String(index));
    const toggle = (index: number) => {
      const next = new Set(items);
      if (!next.delete(String(index))) next.add(String(index));
      adjust({ [key]: [...next].join("_") });
    };
    const toggleAll = () => adjust({ [key]: items.size > 0 ? undefined : "all" });
    return { hasAny: items.size > 0, isFolded, toggle, toggleAll };
  }, [key, text]);
}

export function DataTable({ table, visibleRows = 14, linkOf }: Props) {
  const [sortKey, findKey] = [`sort.${table.name}`, `find.${table.name}`];
  const { [sortKey]: sort = "", [findKey]: find = "" } = place.use();
  const scroller = useRef<HTMLDivElement>(null);
  const [scrollTop, setScrollTop] = useState(0);
  const [dragged, setDragged] = useState<number[]>([]);
  const { columns, isTree, barred, barLimit, widths } = useMemo(() => measure(table), [table]);
  const folds = useFolds(table);
  const showsTree = isTree && sort === "" && find === "";
  const ordered = useMemo(() => sorted(table, sort), [table, sort]);
  const found = useMemo(() => filtered(ordered, columns, find), [ordered, find]);
  const rows = useMemo(
    () => (showsTree ? unfoldedRows(found, folds.isFolded) : found),
    [found, showsTree, folds],
  );
  useLayoutEffect(() => {
    scroller.current?.scrollTo({ top: 0 });
    setScrollTop(0);
  }, [sort, find]);
  const first = clamp(
    Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS,
    0,
    rows.length - visibleRows,
  );
  const order = parseSort(table, sort);
  const linked = columns.find(({ key }) => key === "name") ?? columns[0];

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
      <ColumnEdge name={heading(column.key)} onResize={setDragged} />
    </div>
  );
  const twig = (row: Row) => {
    const index = table.rows.indexOf(row);
    const isOpen = !folds.isFolded(index);
    return (
      <span class="twig" style={{ marginLeft: px(INDENT * levelOf(row)) }}>
        {hasChildren(table.rows, index) && (
          <button
            aria-label={`Fold ${textIn(row, "name")}`}
            aria-expanded={isOpen}
            onClick={() => folds.toggle(index)}
          >
            <i class={isOpen ? "chevron open" : "chevron"} />
          </button>
        )}
      </span>
    );
  };
  const data = (row: Row, column: Column) => {
    const value = row[column.key];
    const link = column === linked ? linkOf?.(row, table) : undefined;
    const bar = column.key === barred && barLimit > 0 ? (100 * Number(value)) / barLimit : 0;
    const text = table.shorten(cell(value, column.unit));
    return (
      <div
        role="cell"
        key={column.key}
        class={`${column.unit}${value ? "" : " muted"}${bar > 0 ? " barred" : ""}`}
        style={{ "--bar": `${bar}%` }}
        title={String(value ?? "not measured")}
      >
        {showsTree && column === columns[0] && twig(row)}
        {link === undefined ? text : <a href={link}>{text}</a>}
      </div>
    );
  };
  const total = plural(table.rows.length, "row");
  const hidden = table.hidden_rows > 0 ? `; ${count(table.hidden_rows)} more are left out` : "";
  return (
    <Card
      title={table.title}
      hint={`${find === "" ? total : `${count(found.length)} of ${total}`}${hidden}`}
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
          {showsTree && (
            <button onClick={folds.toggleAll}>{folds.hasAny ? "Unfold all" : "Fold all"}</button>
          )}
          <button onClick={() => downloadCsv(table.name, table.columns, found)}>CSV</button>
        </>
      }
    >
      <div
        ref={scroller}
        class="table-scroll"
        tabIndex={0}
        style={{ maxHeight: px((visibleRows + 1.6) * ROW_HEIGHT) }}
        onScroll={(event) => setScrollTop(event.currentTarget.scrollTop)}
      >
        <div
          role="table"
          aria-label={table.title}
          aria-rowcount={rows.length + 1}
          style={gridStyle(widths, dragged)}
        >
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
