// A table whose rows have a "depth" is a tree, with each row before those below it.
import type { Row } from "../replies";
import { numberIn, textIn } from "../tables";

const depthAt = (rows: readonly Row[], index: number) => numberIn(rows[index], "depth");

export const hasChildren = (rows: readonly Row[], index: number) =>
  depthAt(rows, index + 1) > depthAt(rows, index);

/** Without the rows below those at which `isFolded` holds. */
export function unfoldedRows(rows: readonly Row[], isFolded: (index: number) => boolean): Row[] {
  let foldedDepth = Infinity;
  return rows.filter((_, index) => {
    if (depthAt(rows, index) > foldedDepth) return false;
    foldedDepth = isFolded(index) ? depthAt(rows, index) : Infinity;
    return true;
  });
}

/** The names of the rows above one, outermost first. */
export function callersOf(rows: readonly Row[], index: number): string[] {
  const names: string[] = [];
  for (let at = index, depth = depthAt(rows, index); depth > 0 && at-- > 0;) {
    if (depthAt(rows, at) < depth) {
      names.push(textIn(rows[at], "name"));
      depth = depthAt(rows, at);
    }
  }
  return names.reverse();
}
