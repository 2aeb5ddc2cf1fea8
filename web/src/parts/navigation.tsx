import { useRef } from "preact/hooks";
import { saved } from "../api";
import { useKeys } from "../hooks";
import { go, linkTo } from "../place";
import type { Run } from "../replies";
import { theme, toggleTheme } from "../theme";

interface View {
  name: string;
  title: string;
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

export function Navigation({ run, current }: { run: Run | undefined; current: string }) {
  const help = useRef<HTMLDialogElement>(null);
  const views = viewsOf(run);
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
    go({ view: all.at((at + by) % all.length)?.name });
  };
  useKeys({
    j: step(1),
    k: step(-1),
    l: () => go({ view: saved ? current : "live" }),
    t: toggleTheme,
    "?": () => help.current?.showModal(),
    "/": () => document.querySelector<HTMLElement>("main input[type=search]")?.focus(),
  });
  const link = ({ name, title }: View) => (
    <a
      key={name}
      href={linkTo({ view: name })}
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
      <footer>
        <button onClick={toggleTheme}>{theme.use() === "dark" ? "Light" : "Dark"} theme</button>
        <button onClick={() => help.current?.showModal()}>Keys</button>
      </footer>
      <dialog ref={help} aria-label="Keys" onClick={() => help.current?.close()}>
        <dl class="facts keys">
          {KEYS.map(([key, action]) => (
            <div key={key}>
              <dt>
                <kbd>{key}</kbd>
              </dt>
              <dd>{action}</dd>
            </div>
          ))}
        </dl>
      </dialog>
    </aside>
  );
}
