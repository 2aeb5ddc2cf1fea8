// What is being searched for: typed text, or the row of a table that linked here.
import type { Query } from "../api";
import type { Place } from "../place";
import type { Track } from "../replies";

/** See views/links.ts. */
const ROW_KEYS = [
  "is",
  "name",
  "hash",
  "type",
  "where",
  "program",
  "callers",
  "launch",
  "step",
  "on",
];

export const NO_ROW: Place = Object.fromEntries(ROW_KEYS.map((key) => [key, undefined]));

/** For the server. */
export function matchQuery(here: Place): Query | undefined {
  if (here.is) {
    const row = Object.fromEntries(ROW_KEYS.map((key) => [key, here[key]]));
    return { ...row, on: undefined, host: here.on || here.host };
  }
  const { find: text, regex, args, host } = here;
  return text ? { text, regex, args, host } : undefined;
}

export function rowTitle({ name, type, where, on }: Place): string {
  return [name || `Ops of type ${type ?? ""}`, where, on].filter(Boolean).join(" · ");
}

/** A saved report has only the beginnings of the labels that it draws, and goes by those. */
export function labelMatcher(here: Place): ((label: string, track?: Track) => boolean) | undefined {
  const { is, name = "", step = "", find = "", where, on } = here;
  if (!is) {
    const text = find.toLowerCase().slice(0, 90);
    return text === "" ? undefined : (label) => label.toLowerCase().includes(text);
  }
  const isCut = (label: string, part: string) => label.length > 90 && label.endsWith(part);
  const isNamed = (label: string) =>
    is === "step"
      ? label.startsWith(name) && label.endsWith(` ${step}`)
      : label
          .split(" · ")
          .some((part) => part === name || (isCut(label, part) && name.startsWith(part)));
  return (label, track) =>
    (!on || track?.host === on) &&
    (is === "step") === (track?.kind === "steps") &&
    (is !== "op" || !!track?.device === (where === "Device")) &&
    isNamed(label);
}
