// Links from a row of a table to the timeline. src/analysis/common/event_identity.h reads them.
import { saved } from "../api";
import { linkTo, place, type Place } from "../place";
import type { Row } from "../replies";
import { numberIn, textIn } from "../tables";
import { intervalFromUs, intervalText, widened } from "../timeline/interval";

/** Proxies refuse long URLs, so a longer name goes as its beginning and a hash. */
const LONGEST_NAME = 200;

/** For each kind of row, the columns beside its name that tell which events it stands for. */
const IDENTITIES = {
  event: ["where"],
  op: ["type", "where"],
  kernel: [],
  cost: ["program"],
  call: [],
  collective: [],
  stage: [],
};

type RowKind = keyof typeof IDENTITIES;

/** The server's text_stable_hash(). */
function stableHash(text: string): string {
  let hash = 0xcbf29ce484222325n;
  for (const byte of new TextEncoder().encode(text)) {
    hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  }
  return hash.toString(16);
}

/** `callers` are a call's, outermost first. */
export function rowIdentity(is: RowKind, row: Row, callers?: readonly string[]): Place {
  const name = textIn(row, "name");
  return {
    is,
    name: name.slice(0, LONGEST_NAME),
    hash: name.length > LONGEST_NAME ? stableHash(name) : undefined,
    ...Object.fromEntries(IDENTITIES[is].map((key) => [key, textIn(row, key)])),
    callers: callers && stableHash(callers.reduce((text, caller) => `\n${caller}${text}`, "")),
    on: textIn(row, "host"),
  };
}

/** The timeline, with this row's events marked and one of them selected. */
export function eventsLink(is: RowKind, row: Row, callers?: readonly string[]): string | undefined {
  const isNamed = row.name || (is === "op" && row.type);
  return isNamed ? linkTo({ view: "timeline", ...rowIdentity(is, row, callers) }) : undefined;
}

/** The same for a kernel's runs with one op and launch configuration. */
export function launchLink(row: Row): string {
  const launch = stableHash(["op", "grid", "block"].map((key) => textIn(row, key)).join("\n"));
  return linkTo({ view: "timeline", ...rowIdentity("kernel", row), launch });
}

/** The overview of a row's host. */
export const hostLink = (row: Row) =>
  linkTo({ view: "overview", host: textIn(row, "host"), steps: place.value.steps });

/** The tracks of a row's host. */
export const tracksLink = (row: Row) => linkTo({ view: "timeline", host: textIn(row, "host") });

/** The timeline around the op that allocated the latest of a row's blocks. */
export function blockLink(row: Row): string | undefined {
  if (typeof row.latest_start_us !== "number") return undefined;
  // An allocation outside any op has no length.
  const lengthUs = Math.max(numberIn(row, "latest_duration_us"), 1);
  const time = intervalText(widened(intervalFromUs(row.latest_start_us, lengthUs), 1));
  return linkTo({ view: "timeline", host: textIn(row, "host"), time });
}

export const searchLink = (row: Row) =>
  eventsLink(
    row.where ? "op" : row.kind ? "kernel" : row.depth === undefined ? "event" : "call",
    row,
  );

/** The timeline at a row's step, on the row's host. */
export function stepPlace(row: Row): Place | undefined {
  if (row.step == null) return undefined;
  const [name, step, on] = [textIn(row, "name"), textIn(row, "step"), textIn(row, "host")];
  // A saved report may have merged the step with others, and then only its time is known.
  const during = intervalFromUs(numberIn(row, "start_us"), numberIn(row, "step_us"));
  const time = saved && row.start_us != null ? intervalText(widened(during, 0.1)) : undefined;
  return { view: "timeline", is: "step", name, step, on, time };
}

export function stepLink(row: Row): string | undefined {
  const target = stepPlace(row);
  return target && linkTo(target);
}
