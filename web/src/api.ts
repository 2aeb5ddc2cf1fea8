import { useEffect, useState } from "preact/hooks";
import { adjust, encode, place } from "./place";
import type { SavedReport } from "./replies";
import { remembered, Store } from "./store";

export type Query = Readonly<Record<string, string | number | undefined>>;

const savedText = document.getElementById("report")?.textContent;

/** Set when this page is a saved report, which has no server. */
export const saved = savedText ? (JSON.parse(savedText) as SavedReport) : undefined;

export const needsToken = new Store(false);

// Relative to the page, whether or not a proxy's URL for it ends in a slash.
const base = `${location.origin}${location.pathname.replace(/\/(index\.html)?$/, "")}/api/`;

// Behind Jupyter's proxy, several servers share one origin.
const TOKEN_KEY = `token.${base}`;
let token = remembered("sessionStorage", TOKEN_KEY);

export const hasToken = () => !!token;

export function setToken(given: string) {
  // A header cannot hold other letters, and no token has them.
  token = remembered("sessionStorage", TOKEN_KEY, given.replace(/[^ -~]/g, "?"));
  needsToken.value = false;
}

function takeTokenFromUrl() {
  if (place.value.token === undefined) return;
  setToken(place.value.token);
  adjust({ token: undefined });
}

takeTokenFromUrl();
addEventListener("hashchange", takeTokenFromUrl);

function answerFrom(report: SavedReport, route: string, query: Query): unknown {
  const tools = report.tools.find(({ host }) => host === query.host) ?? report.tools[0];
  const answers: Record<string, unknown> = {
    runs: { logdir: "", runs: [{ run: report.run.run, stamp: "" }] },
    run: report.run,
    tool: tools?.[String(query.tool)],
    tracks: report.tracks,
    view: report.view,
  };
  if (answers[route] === undefined) throw new Error("A saved report does not hold this.");
  return answers[route];
}

class NoAnswer extends Error {}

const RETRY_MS = 1000;

export async function ask<T>(route: string, query: Query = {}, init?: RequestInit): Promise<T> {
  if (saved) return answerFrom(saved, route, query) as T;
  const sent = token;
  const headers = { "X-Stepscope-Page": "1", ...(sent && { Authorization: `Bearer ${sent}` }) };
  const response = await fetch(`${base}${route}?${encode(query)}`, { ...init, headers }).catch(
    () => {
      throw new NoAnswer("The server does not answer. Is stepscope serve still running?");
    },
  );
  if (response.status === 401 && sent === token) needsToken.value = true;
  if (response.ok) return (await response.json()) as T;
  const refusal = (await response.json().catch(() => ({}))) as { error?: string };
  throw new Error(refusal.error ?? `The server answered ${response.status}.`);
}

export const messageOf = (error: unknown) =>
  error instanceof Error ? error.message : String(error);

/** Neither member is set while it loads. A poll that fails keeps the value before it. */
export interface Answer<T> {
  value?: T;
  error?: string;
}

/** Asks whenever the query changes, again `everyMs` after each answer, and until there is one. */
export function useAnswer<T>(route: string, query: Query | undefined, everyMs?: number): Answer<T> {
  const key = query && `${route}?${encode(query)}`;
  const [answer, setAnswer] = useState<Answer<T> & { key?: string }>({});
  useEffect(() => {
    if (!query) return;
    const control = new AbortController();
    let timer: number | undefined;
    const settle = (next: Answer<T>, againMs = everyMs) => {
      if (control.signal.aborted) return;
      setAnswer((old) => ({ value: old.key === key ? old.value : undefined, ...next, key }));
      if (againMs !== undefined && !saved) timer = setTimeout(askIfShown, againMs);
    };
    const askNow = () =>
      void ask<T>(route, query, { signal: control.signal }).then(
        (value) => settle({ value }),
        (error: unknown) =>
          settle({ error: messageOf(error) }, error instanceof NoAnswer ? RETRY_MS : everyMs),
      );
    const askIfShown = () => {
      if (document.hidden) timer = setTimeout(askIfShown, everyMs ?? RETRY_MS);
      else askNow();
    };
    askNow();
    return () => {
      control.abort();
      clearTimeout(timer);
    };
  }, [key, everyMs]);
  return answer.key === key ? answer : {};
}
