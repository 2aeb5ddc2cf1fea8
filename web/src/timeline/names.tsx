// The column of the tracks' names, with what folds, pins, hides, moves and filters them.
import { useLayoutEffect, useRef } from "preact/hooks";
import { plural, px } from "../format";
import { adjust, place } from "../place";
import { follow } from "./gestures";
import { flip, foldAll, move, type Lane, type Lanes } from "./layout";

const ICONS = {
  move: "M2 3h8v1H2zM2 5.5h8v1H2zM2 8h8v1H2z",
  hide: "M2.8 2 6 5.2 9.2 2l.8.8L6.8 6 10 9.2l-.8.8L6 6.8 2.8 10 2 9.2 5.2 6 2 2.8z",
  show: "M5.5 2h1v3.5H10v1H6.5V10h-1V6.5H2v-1h3.5z",
  pin: "M3.5 1h5v1l-.7.5v2.5l1.7 1.5v1h-3v3.5l-.5.8-.5-.8v-3.5h-3v-1l1.7-1.5v-2.5l-.7-.5z",
};

const Icon = ({ name }: { name: keyof typeof ICONS }) => (
  <svg viewBox="0 0 12 12" aria-hidden="true">
    <path d={ICONS[name]} />
  </svg>
);

const breakable = (name: string) => name.split(/(?<=[._])/).map((word) => [word, <wbr />]);

/** A lane that is pinned or moved is drawn anew, and then gives this button the focus back. */
let refocus: { key: string; tool: string } | undefined;

function Grip({ lane, lanes }: { lane: Lane; lanes: Lane[] }) {
  const siblings = lanes.filter(({ parent }) => parent === lane.parent);
  const at = siblings.indexOf(lane);
  const moveTo = (to: number) => {
    if (to === at || !siblings[to]) return;
    refocus = { key: lane.key, tool: "move" };
    move(lane, siblings, to);
  };
  const drag = (press: PointerEvent, element: HTMLElement | null) => {
    const pane = element?.parentElement;
    let to = at;
    const onMove = (event: PointerEvent) => {
      const y = event.clientY - (pane?.getBoundingClientRect().top ?? 0);
      to = Math.max(
        0,
        siblings.findLastIndex(({ top }) => top <= y),
      );
      element?.style.setProperty("translate", `0 ${px(event.clientY - press.clientY)}`);
    };
    follow(press, onMove, () => {
      element?.style.removeProperty("translate");
      moveTo(to);
    });
  };
  return siblings.length < 2 ? null : (
    <button
      class="move"
      aria-label={`Move ${lane.title}`}
      title="Drag to move, or press ↑ or ↓"
      onPointerDown={(event) => drag(event, event.currentTarget.closest(".lane"))}
      onKeyDown={(event) => {
        const by = { ArrowUp: -1, ArrowDown: 1 }[event.key];
        if (by === undefined) return;
        event.preventDefault();
        moveTo(at + by);
      }}
    >
      <Icon name="move" />
    </button>
  );
}

export function LaneName({ lane, lanes }: { lane: Lane; lanes: Lane[] }) {
  const { track, title, detail, key } = lane;
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (refocus?.key !== key) return;
    ref.current?.querySelector<HTMLElement>(`.${refocus.tool}`)?.focus({ preventScroll: true });
    refocus = undefined;
  }, [lane]);
  const size = track && plural(track.count, track.kind === "counter" ? "sample" : "event");
  const hint = [title, lane.host, size].filter(Boolean).join(" · ");
  const name = (
    <span class="label" title={hint}>
      <span class="clipped">{track?.kind === "counter" ? breakable(title) : title}</span>{" "}
      {detail && (
        <span class="muted clipped">
          <bdi>{detail}</bdi>
        </span>
      )}
    </span>
  );
  const pin = () => {
    refocus = { key, tool: "pin" };
    flip("pin", key);
  };
  return (
    <div
      ref={ref}
      class={`lane ${track?.kind ?? "group"}${lane.isHidden ? " hidden" : ""}`}
      style={{ top: px(lane.top), height: px(lane.height) }}
    >
      <div>
        {!track || track.rows > 1 ? (
          <button class="name" aria-expanded={!lane.isFolded} onClick={() => flip("fold", key)}>
            <i class={lane.isFolded ? "chevron" : "chevron open"} />
            {name}
          </button>
        ) : (
          <span class="name flat">{name}</span>
        )}
        <span class="tools">
          <Grip lane={lane} lanes={lanes} />
          {track && (
            <>
              <button
                aria-label={`${lane.isHidden ? "Show" : "Hide"} ${title}`}
                title={lane.isHidden ? "Show" : "Hide"}
                onClick={() => flip("hide", key)}
              >
                <Icon name={lane.isHidden ? "show" : "hide"} />
              </button>
              <button
                class="pin"
                aria-label={`Pin ${title}`}
                title={lane.isPinned ? "Unpin" : "Pin to the top"}
                aria-pressed={lane.isPinned}
                onClick={pin}
              >
                <Icon name="pin" />
              </button>
            </>
          )}
        </span>
      </div>
    </div>
  );
}

export function TrackControls({ lanes }: { lanes: Lanes }) {
  const { only = "" } = place.use();
  const isAnyOpen = lanes.scrolling.some(({ track }) => track);
  const label = isAnyOpen ? "Fold all" : "Unfold all";
  return (
    <div class="controls track-controls">
      <button
        aria-label={label}
        title={label}
        disabled={only !== ""}
        onClick={() => foldAll(isAnyOpen)}
      >
        <i class={isAnyOpen ? "chevron open" : "chevron"} />
      </button>
      <input
        type="search"
        aria-label="Filter tracks"
        placeholder="Filter tracks"
        value={only}
        onInput={(event) => adjust({ only: event.currentTarget.value, scroll: "0" })}
        onKeyDown={(event) => ["Escape", "Enter"].includes(event.key) && event.currentTarget.blur()}
      />
    </div>
  );
}
