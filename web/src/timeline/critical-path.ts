// The pieces of a step's longest path, for the tracks that they lie on.
import { useMemo } from "preact/hooks";
import { linkTo, place } from "../place";
import type { Row, Track } from "../replies";
import { numberIn, rowsOf, textIn, useTool } from "../tables";
import { intervalFromUs, intervalText, widened, type Interval } from "./interval";

export interface PathPiece extends Interval {
  host: string;
  /** A stream's name, or "host". */
  where: string;
}

function pieceOf(row: Row): PathPiece {
  const during = intervalFromUs(numberIn(row, "start_us"), numberIn(row, "duration_us"));
  return { ...during, host: textIn(row, "host"), where: textIn(row, "where") };
}

/** Empty unless the user has asked for it. */
export function usePath(): readonly PathPiece[] {
  const { value } = useTool(place.use().path ? "critical_path" : undefined);
  return useMemo(() => rowsOf(value, "path").map(pieceOf), [value]);
}

export const liesOn = ({ host, where }: PathPiece, track: Track) =>
  track.host === host &&
  (where === "host" ? track.kind === "thread" && !!track.runs_steps : track.name === where);

/** The timeline around this piece, with the whole path marked. */
export function pathLink(row: Row): string | undefined {
  if (typeof row.start_us !== "number") return undefined;
  return linkTo({ view: "timeline", path: "1", time: intervalText(widened(pieceOf(row), 1)) });
}
