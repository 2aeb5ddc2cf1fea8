import { linkTo } from "../place";
import type { Row } from "../replies";
import { textIn } from "../tables";

const LONGEST_SEARCH = 200;

export const searchText = (row: Row) => textIn(row, "name").slice(0, LONGEST_SEARCH);

/** The timeline, with the events of this row's name marked. */
export const searchLink = (row: Row) => linkTo({ view: "timeline", find: searchText(row) });
