import { useMemo } from "preact/hooks";
import { useAnswer, type Answer, type Query } from "./api";
import { place } from "./place";
import type { Row, TableHead, ToolReply } from "./replies";

export interface Table extends TableHead {
  rows: readonly Row[];
  /** What to show for a text, which is shorter for a kernel's name. */
  shorten: (text: string) => string;
}

export interface Result {
  tables: Table[];
  notes: string[];
  notMeasured: string | null;
  shorten: Table["shorten"];
  /** Old files have tables, but no timeline to link to. */
  hasEvents: boolean;
}

export function resultOf(reply: ToolReply): Result {
  const shortNames = new Map(reply.short_names);
  const shorten = (text: string) => shortNames.get(text) ?? text;
  return {
    tables: reply.tables.map((head, index) => ({
      ...head,
      rows: reply[index === 0 ? "rows" : head.name] as Row[],
      shorten,
    })),
    notes: reply.notes,
    notMeasured: reply.not_measured,
    shorten,
    hasEvents: reply.has_events ?? false,
  };
}

export function useResult(route: string, query: Query | undefined): Answer<Result> {
  const { value: reply, error } = useAnswer<ToolReply>(route, query);
  return { value: useMemo(() => reply && resultOf(reply), [reply]), error };
}

/** A tool's tables for the current run, host and steps. */
export function useTool(tool: string | undefined, more: Query = {}): Answer<Result> {
  const { run, host, steps } = place.use();
  return useResult("tool", tool === undefined ? undefined : { run, host, steps, tool, ...more });
}

const NO_ROWS: readonly Row[] = [];

export const rowsOf = (result: Result | undefined, name: string): readonly Row[] =>
  result?.tables.find((table) => table.name === name)?.rows ?? NO_ROWS;

/** What was not measured counts as 0, which draws nothing. */
export const numberIn = (row: Row | undefined, key: string): number => Number(row?.[key] ?? 0);
export const textIn = (row: Row | undefined, key: string): string => String(row?.[key] ?? "");

export function groupBy<T>(items: readonly T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export function largest<T>(items: readonly T[], sizeOf: (item: T) => number): T | undefined {
  let best = items[0];
  for (const item of items) if (sizeOf(item) > sizeOf(best as T)) best = item;
  return best;
}

export const most = <T>(items: readonly T[], sizeOf: (item: T) => number): number =>
  items.reduce((found, item) => Math.max(found, sizeOf(item)), 0);

export const sum = <T>(items: readonly T[], sizeOf: (item: T) => number): number =>
  items.reduce((total, item) => total + sizeOf(item), 0);

/** At most `count` items, in order: the largest of each run of neighbours. */
export function thinned<T>(items: readonly T[], count: number, sizeOf: (item: T) => number): T[] {
  const stride = Math.max(1, Math.ceil(items.length / Math.max(1, count)));
  const kept: T[] = [];
  for (let first = 0; first < items.length; first += stride) {
    kept.push(largest(items.slice(first, first + stride), sizeOf) as T);
  }
  return kept;
}
