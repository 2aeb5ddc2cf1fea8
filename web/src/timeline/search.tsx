import { useEffect, useMemo, useState } from "preact/hooks";
import { ask, messageOf, saved, useAnswer, type Query } from "../api";
import { count, instant, picoseconds } from "../format";
import { adjust, encode, place } from "../place";
import type { MatchList, SearchReply, Track } from "../replies";
import { savedEvents } from "./boxes";
import type { Viewport } from "./interval";
import { titleOf } from "./layout";
import { labelMatcher, matchQuery, NO_ROW, rowTitle } from "./matching";
import { eventKey, select, type Approach } from "./selection";

const TYPING_PAUSE_MS = 200;
const NS = 1e3;

const matchCount = (total: number) => `${count(total)} ${total === 1 ? "match" : "matches"}`;

/** The search, once the typing has paused: each one is a pass over the capture. */
export function useMatchQuery(): Query | undefined {
  const here = place.use();
  const query = matchQuery(here);
  const [typed, setTyped] = useState(query);
  useEffect(() => {
    const timer = setTimeout(() => setTyped(query), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [query && encode(query)]);
  return here.is || !query ? query : typed;
}

function savedMatch(tracks: Track[], from: number, back: boolean): SearchReply {
  const matches = labelMatcher(place.value);
  const byId = new Map(tracks.map((track) => [track.id, track]));
  const all = savedEvents()
    .filter(({ label, track }) => byId.has(track) && matches?.(label, byId.get(track)))
    .sort((a, b) => a.start_ps - b.start_ps);
  const at = all.findIndex((each) => eventKey(each) === place.value.event);
  const next = at >= 0 ? at : all.findIndex(({ start_ps: start }) => start >= from);
  const index = (Math.max(0, next) + (back ? -1 : Number(at >= 0)) + all.length) % all.length;
  const match = all[index];
  return match ? { ...match, count: all.length, position: index + 1 } : { count: 0 };
}

function Toggle({ name, title, children }: { name: string; title: string; children: string }) {
  const isOn = !!place.use()[name];
  return (
    <button
      title={title}
      aria-label={title}
      aria-pressed={isOn}
      onClick={() => adjust({ [name]: isOn ? undefined : "1" })}
    >
      {children}
    </button>
  );
}

interface Props {
  query: Query | undefined;
  tracks: Track[];
}

export function Search({ query, tracks, viewport }: Props & { viewport: Viewport }) {
  const here = place.use();
  const [status, setStatus] = useState({ key: "", text: "" });
  const keyNow = () => encode(matchQuery(place.value) ?? {});
  const search = async (how: Approach | undefined, back: boolean, key: string) => {
    const [track, event] = place.value.event?.split(".") ?? [];
    const from = Math.floor(viewport.shown.begin);
    const start = { run: here.run, from, track, event, back: back ? 1 : undefined };
    const match = saved
      ? savedMatch(tracks, from, back)
      : await ask<SearchReply>("search", { ...start, ...matchQuery(place.value) });
    if (keyNow() !== key) return;
    if (match.position === undefined || !how) {
      setStatus((old) => (old.key === key ? old : { key, text: matchCount(match.count) }));
      return;
    }
    setStatus({ key, text: `${count(match.position)} of ${count(match.count)}` });
    if (how === "host") adjust(NO_ROW);
    select(match, how);
  };
  const start = (how: Approach | undefined, back = false) => {
    const key = keyNow();
    if (key === "") return;
    search(how, back, key).catch((error: unknown) => setStatus({ key, text: messageOf(error) }));
  };
  // A link that has just been followed has no window of its own yet.
  useEffect(() => {
    const arrives = here.is && (here.is === "step" || !(here.time ?? here.event ?? here.range));
    start(!arrives ? undefined : here.is === "step" ? "host" : "zoom");
  }, [query && encode(query)]);

  const isIdle = keyNow() === "";
  const text = status.key === keyNow() ? status.text : "";
  return (
    <>
      <input
        type="search"
        aria-label="Search events"
        placeholder="Search events"
        value={here.find ?? ""}
        onInput={(event) => adjust({ ...NO_ROW, find: event.currentTarget.value })}
        onKeyDown={(event) => {
          if (event.key === "Enter") start("find", event.shiftKey);
          if (event.key === "Escape") event.currentTarget.blur();
        }}
      />
      {here.is && (
        <button class="chip" title="Stop marking these" aria-pressed onClick={() => adjust(NO_ROW)}>
          <span class="clipped">
            {here.is === "step" ? `Step ${here.step ?? ""}` : rowTitle(here)}
          </span>
          ×
        </button>
      )}
      {!here.is && !saved && (
        <>
          <Toggle name="regex" title="Regular expression">
            .*
          </Toggle>
          <Toggle name="args" title="Search arguments too">
            Args
          </Toggle>
        </>
      )}
      {!isIdle && (
        <>
          <button aria-label="Previous match" onClick={() => start("find", true)}>
            ←
          </button>
          <button aria-label="Next match" onClick={() => start("find")}>
            →
          </button>
          {!saved && (
            <Toggle name="list" title="List the results">
              List
            </Toggle>
          )}
        </>
      )}
      <output class="muted clipped" aria-label="Matches" title={text}>
        {text}
      </output>
    </>
  );
}

export function Results({ query, tracks }: Props) {
  const { run, list, event } = place.use();
  const longest = list === "longest" ? 1 : undefined;
  const { value, error } = useAnswer<MatchList>("matches", { run, longest, ...query });
  const rows = useMemo(() => {
    const byId = new Map(tracks.map((track) => [track.id, track]));
    return value?.matches.map((match) => {
      const track = byId.get(match.track);
      return (
        <button
          key={eventKey(match)}
          aria-current={eventKey(match) === event}
          title={match.name}
          onClick={() => select(match, "find")}
        >
          <span class="clipped">{match.name}</span>
          <span class="clipped muted">{track && `${track.host} · ${titleOf(track)}`}</span>
          <span class="figure muted">{instant(match.start_ps, 1000 * NS)}</span>
          <span class="figure">{picoseconds(match.duration_ps)}</span>
        </button>
      );
    });
  }, [value, event, tracks]);
  const listed = value?.matches.length ?? 0;
  return (
    <section class="details" aria-label="Search results" aria-busy={!value && !error}>
      <div class="controls">
        <h2 class="clipped spacer">
          {value && `${matchCount(value.count)}, ${picoseconds(value.total_ps)} in all`}
          {value && listed < value.count && (
            <span class="muted">
              ; the {longest ? "longest" : "first"} {count(listed)} are listed
            </span>
          )}
        </h2>
        <button
          aria-pressed={!!longest}
          onClick={() => adjust({ list: longest ? "1" : "longest" })}
        >
          Longest first
        </button>
        <button onClick={() => adjust({ list: undefined })}>Close</button>
      </div>
      <div class="details-body results">{error ? <p class="failure">{error}</p> : rows}</div>
    </section>
  );
}
