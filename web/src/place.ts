// Where the user is. All of it lives in the URL's fragment, so that every view can be linked to.
import { remembered, Store } from "./store";

export type Place = Readonly<Record<string, string | undefined>>;

/** Browsers limit how often the URL may change. */
const URL_DELAY_MS = 150;

const parse = (text: string): Place => Object.fromEntries(new URLSearchParams(text));
const fromUrl = () => parse(location.hash.slice(1));

/** TensorBoard and notebooks reload a frame at its first address, so the tab remembers the rest. */
const keptInFrame = (text?: string) =>
  window === parent ? null : remembered("sessionStorage", `place.${location.pathname}`, text);

const first = fromUrl();
const kept = Object.keys(first).every((key) => key === "token") ? keptInFrame() : null;

export const place = new Store<Place>({ ...parse(kept ?? ""), ...first });
let pendingWrite: number | undefined;

export function encode(values: Readonly<Record<string, string | number | undefined>>): string {
  const pairs = Object.entries(values).filter(([, value]) => value !== undefined && value !== "");
  return new URLSearchParams(pairs.map(([key, value]) => [key, String(value)])).toString();
}

function writeUrl() {
  clearTimeout(pendingWrite);
  pendingWrite = undefined;
  history.replaceState(null, "", `#${encode(place.value)}`);
}

/** Changes the current view's settings, without a new entry in the history. */
export function adjust(changes: Place) {
  place.value = { ...place.value, ...changes };
  pendingWrite ??= setTimeout(writeUrl, URL_DELAY_MS);
}

/** A view of the same run, host and job, with none of the current view's settings. */
export function linkTo(target: Place): string {
  const { run, host, address } = place.value;
  return `#${encode({ run, host, address, ...target })}`;
}

export function go(target: Place) {
  writeUrl();
  location.hash = linkTo(target);
}

addEventListener("click", () => pendingWrite !== undefined && writeUrl(), true);
addEventListener("pagehide", () => keptInFrame(encode(place.value)));
if (kept) writeUrl();
addEventListener("popstate", () => {
  place.value = fromUrl();
});
