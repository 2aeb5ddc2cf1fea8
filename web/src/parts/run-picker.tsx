import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { bytes, clamp, plural, runLabel } from "../format";
import { useKeys } from "../hooks";
import type { ListedRun } from "../replies";

const MOST_SHOWN = 200;
const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** What a capture was named, and why it was taken if nobody asked for it. */
function Tags({ run }: { run: ListedRun | undefined }) {
  const trigger = run?.trigger === "request" ? undefined : run?.trigger;
  return (
    <>
      {run?.name && <span class="tag clipped">{run.name}</span>}
      {trigger && (
        <span class={endedBadly(run) ? "tag bad" : "tag"} title={run?.reason}>
          {trigger.replace("_", " ")}
        </span>
      )}
    </>
  );
}

export const endedBadly = (run: ListedRun | undefined) =>
  run?.trigger === "death" || run?.trigger === "hang";

interface Props {
  runs: ListedRun[];
  current: string | undefined;
  onPick: (run: string) => void;
  label?: string;
  shortcut?: string;
}

export function RunPicker({ runs, current, onPick, label = "Run", shortcut = "" }: Props) {
  const [isOpen, setOpen] = useState(false);
  const button = useRef<HTMLButtonElement>(null);
  useKeys({ [shortcut]: () => setOpen(true) });
  const close = (picked?: string) => {
    setOpen(false);
    button.current?.focus();
    if (picked !== undefined) onPick(picked);
  };
  return (
    <div class="picker">
      <button
        ref={button}
        aria-haspopup="listbox"
        aria-expanded={isOpen}
        onClick={() => setOpen(true)}
      >
        <span class="muted">{label}</span>{" "}
        <strong class="clipped">{runLabel(current ?? "none")}</strong>
        <Tags run={runs.find(({ run }) => run === current)} />
        <i class="chevron open" />
      </button>
      {isOpen && (
        <RunSearch runs={runs} current={current} close={close} dismiss={() => setOpen(false)} />
      )}
    </div>
  );
}

function RunSearch(
  props: Pick<Props, "runs" | "current"> & {
    close: (picked?: string) => void;
    dismiss: () => void;
  },
) {
  const [text, setText] = useState("");
  const [cursor, setCursor] = useState(0);
  const box = useRef<HTMLDivElement>(null);
  const words = text.toLowerCase().split(" ");
  const found = props.runs.filter(({ run, name, trigger }) =>
    words.every((word) => [run, name, trigger].join(" ").toLowerCase().includes(word)),
  );
  const shown = found.slice(0, MOST_SHOWN);
  useLayoutEffect(() => {
    box.current?.querySelector("input")?.focus();
    box.current?.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
  }, [cursor]);
  const onKeyDown = (event: KeyboardEvent) => {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move) setCursor(clamp(cursor + move, 0, shown.length - 1));
    else if (event.key === "Enter") props.close(shown[cursor]?.run);
    else if (event.key === "Escape") props.close();
    else return;
    event.preventDefault();
  };
  return (
    <div class="popover" ref={box} onKeyDown={onKeyDown}>
      <input
        role="combobox"
        aria-label="Search runs"
        aria-expanded
        aria-controls="runs"
        aria-activedescendant={`run-${cursor}`}
        placeholder={`Search ${plural(props.runs.length, "run")}`}
        onBlur={props.dismiss}
        onInput={(event) => {
          setText(event.currentTarget.value);
          setCursor(0);
        }}
      />
      <div role="listbox" id="runs" onMouseDown={(event) => event.preventDefault()}>
        {shown.map((run, index) => (
          <div
            key={run.run}
            id={`run-${index}`}
            role="option"
            aria-selected={index === cursor}
            onClick={() => props.close(run.run)}
          >
            <span class="tagged">
              <span class={run.run === props.current ? "clipped strong" : "clipped"}>
                {runLabel(run.run)}
              </span>
              <Tags run={run} />
            </span>
            <span class="muted clipped">
              {dates.format(run.time_unix_ms)} ·{" "}
              {run.hosts > 0 && `${plural(run.hosts, "host")} · `}
              {bytes(run.bytes)}
              {run.reason && ` · ${run.reason}`}
            </span>
          </div>
        ))}
        {found.length === 0 && <p class="muted">No run matches.</p>}
        {found.length > shown.length && <p class="muted">Search to see the older ones.</p>}
      </div>
    </div>
  );
}
