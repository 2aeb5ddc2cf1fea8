import { useEffect, useState } from "preact/hooks";
import { ask, messageOf, saved } from "../api";
import { count } from "../format";
import { adjust, place } from "../place";
import type { EventPlace, SearchReply } from "../replies";
import { lengthOf, widened, type Viewport } from "./interval";
import { select } from "./pane";

const TYPING_PAUSE_MS = 200;

/** A match narrower than this share of the window is zoomed to. */
const LEAST_SHARE = 0.004;

export const intervalOf = (event: EventPlace) => ({
  begin: event.start_ps,
  end: event.start_ps + event.duration_ps,
});

export function Search({ viewport }: { viewport: Viewport }) {
  const { run, host, find = "" } = place.use();
  const [status, setStatus] = useState("");
  const search = async (jumps: boolean, back = false) => {
    const [track, event] = place.value.event?.split(".") ?? [];
    const from = Math.floor(viewport.shown.begin);
    const query = { run, host, text: find, from, track, event, back: back ? 1 : undefined };
    const match = await ask<SearchReply>("search", query);
    if (place.value.find !== find) return;
    if (match.position === undefined || !jumps) {
      const total = `${count(match.count)} ${match.count === 1 ? "match" : "matches"}`;
      setStatus((old) => old || total);
      return;
    }
    setStatus(`${count(match.position)} of ${count(match.count)}`);
    if (match.duration_ps > 0 && match.duration_ps < LEAST_SHARE * lengthOf(viewport.shown)) {
      viewport.show(widened(intervalOf(match), 15));
    }
    select(match.track, match.event);
  };
  const start = (jumps: boolean, back = false) => {
    if (find !== "" && !saved)
      search(jumps, back).catch((error: unknown) => setStatus(messageOf(error)));
  };
  useEffect(() => {
    setStatus("");
    const timer = setTimeout(() => start(false), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [find, host]);
  return (
    <>
      <input
        type="search"
        aria-label="Search events"
        placeholder="Search events"
        value={find}
        onInput={(event) => adjust({ find: event.currentTarget.value })}
        onKeyDown={(event) => {
          if (event.key === "Enter") start(true, event.shiftKey);
          if (event.key === "Escape") event.currentTarget.blur();
        }}
      />
      {!saved && (
        <>
          <button
            aria-label="Previous match"
            disabled={find === ""}
            onClick={() => start(true, true)}
          >
            ←
          </button>
          <button aria-label="Next match" disabled={find === ""} onClick={() => start(true)}>
            →
          </button>
        </>
      )}
      <output class="muted" aria-label="Matches">
        {status}
      </output>
    </>
  );
}
