import { useRef } from "preact/hooks";
import { saved } from "../api";
import { useKeys } from "../hooks";
import { go, linkTo, place } from "../place";
import type { Run } from "../replies";
import { theme, toggleTheme } from "../theme";

interface View {
  name: string;
  title: string;
  /** Why the run lacks it, and how to record it. */
  not_measured?: string | null;
}

/** The views that a run has data for. The verdict is part of the overview. */
export function viewsOf(run: Run | undefined): View[] {
  const tools = run?.tools.filter((tool) => tool.not_measured === null) ?? [];
  const others = tools.filter(({ name }) => name !== "overview" && name !== "verdict");
  return [
    ...(others.length < tools.length ? [{ name: "overview", title: "Overview" }] : []),
    ...(run?.events ? [{ name: "timeline", title: "Timeline" }] : []),
    ...others,
  ];
}

export const NO_TIMELINE =
  "These files hold finished tables, and no events. A capture by stepscope, an .xplane.pb or a " +
  "trace has them.";

/** Only an old file has a chart, so there is nothing to record for it. */
function absentViewsOf(run: Run | undefined): View[] {
  const timeline = { name: "timeline", title: "Timeline", not_measured: NO_TIMELINE };
  return [...(run?.events === 0 ? [timeline] : []), ...(run?.tools ?? [])].filter(
    ({ name, not_measured }) => not_measured && !["overview", "verdict", "chart"].includes(name),
  );
}

const KEYS = [
  ["R", "Choose a run"],
  ["J, K", "Next or previous view"],
  ["L", "Live job"],
  ["/", "Search the timeline, or filter a table"],
  ["T", "Light or dark"],
  ["W, S, wheel", "Timeline: zoom"],
  ["A, D, drag", "Timeline: pan"],
  ["Shift + wheel", "Timeline: scroll the tracks"],
  ["Shift + drag", "Timeline: totals of a range, on the tracks crossed"],
  ["Enter, Shift + Enter", "Timeline: next or previous match"],
  ["Arrows", "Timeline: select a neighbouring event"],
  ["[, ]", "Timeline: follow a flow back or on, and zoom"],
  ["F, 0", "Timeline: fit the selection, or everything"],
  ["M", "Timeline: totals of the selected event's time, or of the view"],
  ["Esc", "Timeline: clear the selection"],
];

const NEEDS_A_SERVER = /totals|flow|match|Live|a run/;

export function Navigation({ run, current }: { run: Run | undefined; current: string }) {
  const help = useRef<HTMLDialogElement>(null);
  const views = viewsOf(run);
  const absent = absentViewsOf(run);
  const { steps } = place.use();
  const general = saved
    ? []
    : [
        { name: "query", title: "Query" },
        { name: "compare", title: "Compare" },
        { name: "live", title: "Live" },
      ];
  const all = [...views, ...general];
  const step = (by: number) => () => {
    const at = all.findIndex(({ name }) => name === current);
    go({ view: all.at((at + by) % all.length)?.name, steps });
  };
  useKeys({
    j: step(1),
    k: step(-1),
    l: () => go({ view: saved ? current : "live" }),
    t: toggleTheme,
    "?": () => help.current?.showModal(),
    "/": () => document.querySelector<HTMLElement>("main input[type=search]")?.focus(),
  });
  const link = ({ name, title, not_measured }: View) => (
    <a
      key={name}
      href={linkTo({ view: name, steps })}
      title={not_measured ?? undefined}
      aria-current={name === current ? "page" : undefined}
    >
      {title}
    </a>
  );
  return (
    <aside>
      <div class="brand">
        <svg viewBox="0 0 16 16" aria-hidden="true">
          <path fill="var(--compute)" d="M1 10h4v5H1zM6 6h4v9H6z" />
          <path fill="var(--input)" d="M11 1h4v14h-4z" />
        </svg>
        stepscope
      </div>
      <nav aria-label="Views of this run">{views.map(link)}</nav>
      {!saved && <nav aria-label="Other views">{general.map(link)}</nav>}
      {absent.length > 0 && (
        <nav class="absent" aria-label="Not recorded">
          <h2>Not recorded</h2>
          {absent.map(link)}
        </nav>
      )}
      <footer>
        <button onClick={toggleTheme}>{theme.use() === "dark" ? "Light" : "Dark"} theme</button>
        <button onClick={() => help.current?.showModal()}>Keys</button>
      </footer>
      <dialog ref={help} aria-label="Keys" onClick={() => help.current?.close()}>
        <dl class="facts keys">
          {KEYS.filter(([, action]) => !saved || !NEEDS_A_SERVER.test(action ?? "")).map(
            ([key, action]) => (
              <div key={key}>
                <dt>
                  <kbd>{key}</kbd>
                </dt>
                <dd>{action}</dd>
              </div>
            ),
          )}
        </dl>
      </dialog>
    </aside>
  );
}
