// Below the tracks: the selected event, or the totals of the selected range.
import type { ComponentChildren } from "preact";
import { saved } from "../api";
import { instant, picoseconds } from "../format";
import { sliceFacts, Stack } from "../parts/bars";
import { Facts, type Fact } from "../parts/card";
import { DataTables } from "../parts/data-table";
import { Awaited } from "../parts/states";
import { adjust, linkTo, place } from "../place";
import type { EventDetails, Row, Track } from "../replies";
import { useResult } from "../tables";
import { rowIdentity } from "../views/links";
import { lengthOf, type Interval } from "./interval";
import { isAmong, titleOf } from "./layout";
import { NO_ROW } from "./matching";
import { clearSelection, select, type EventId } from "./selection";
import { panelHeight } from "./sizes";
import { flowTargets } from "./walk";

const FLOWS_LISTED = 6;
const NS = 1e3;
const TABLE_ROW_HEIGHT = 26;
const ABOVE_TABLE_ROWS = 112;

function Panel(props: {
  label: string;
  title: string;
  onFit: () => void;
  /** A further button. */
  more: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <section class="details" aria-label={props.label}>
      <div class="controls">
        <h2 class="clipped spacer" title={props.title}>
          {props.title}
        </h2>
        {props.more}
        <button onClick={props.onFit}>Zoom to it</button>
        <button onClick={clearSelection}>Close</button>
      </div>
      <div class="details-body">{props.children}</div>
    </section>
  );
}

function flowFacts(event: EventDetails): Fact[] {
  const { causes, effects } = flowTargets(event);
  return [
    ...causes.slice(0, FLOWS_LISTED).map((end): Fact => ["caused by", <EventLink {...end} />]),
    ...effects.slice(0, FLOWS_LISTED).map((end): Fact => ["leads to", <EventLink {...end} />]),
    ["", Math.max(causes.length, effects.length) > FLOWS_LISTED && "and more"],
  ];
}

function EventLink({ track, event, name }: Partial<EventId> & { name?: string }) {
  return track === undefined || event === undefined ? (
    <>{name}</>
  ) : (
    <button class="link" title={name} onClick={() => select({ track, event }, "find")}>
      <span class="clipped">{name}</span>
    </button>
  );
}

export function EventPanel(props: {
  event: EventDetails;
  track: Track | undefined;
  onTotals: () => void;
  onFit: () => void;
}) {
  const { event, track } = props;
  const parts = Object.entries(event.parts_ps ?? {})
    .map(([name, value]) => ({ name, value }))
    .filter(({ value }) => value > 0);
  const facts: Fact[] = [
    [
      "duration",
      `${picoseconds(event.duration_ps)}${event.cut ? ", cut by the capture's edge" : ""}`,
    ],
    ["op", event.op && <EventLink {...event.op} />],
    ["start", instant(event.start_ps, NS)],
    ["track", track && `${titleOf(track)} on ${track.host}`],
    ["category", event.category],
    ["counts as", event.part],
    ["inside", event.parent && <EventLink track={event.track} {...event.parent} />],
    ...flowFacts(event),
  ];
  return (
    <Panel
      label="Selected event"
      title={event.name}
      onFit={props.onFit}
      more={!saved && <button onClick={props.onTotals}>Totals</button>}
    >
      <div class="pair">
        <Facts items={facts.filter(([, value]) => value)} />
        <div>
          {parts.length > 0 && <Stack slices={parts} />}
          <Facts items={[...sliceFacts(parts, picoseconds), ...(event.args ?? [])]} />
        </div>
      </div>
    </Panel>
  );
}

export function RangePanel(props: { range: Interval; tracks: Track[]; onFit: () => void }) {
  const { range } = props;
  const here = place.use();
  const { run, host, tracks } = here;
  const answer = useResult("range", { run, host, tracks, ...range });
  const visibleRows = Math.floor((panelHeight.use() - ABOVE_TABLE_ROWS) / TABLE_ROW_HEIGHT);
  const chosen = props.tracks.filter((track) => isAmong(tracks ?? "", track));
  const [first] = chosen;
  const on = !first ? "all tracks" : chosen.length > 1 ? `${chosen.length} tracks` : titleOf(first);
  const title = `What starts in these ${picoseconds(lengthOf(range))} on ${on}, from ${instant(range.begin, lengthOf(range) / 100)}`;
  // The link keeps the window and the range, and only marks the row's events.
  const linkOf = (row: Row) =>
    row.where === "Steps"
      ? undefined
      : linkTo({ ...here, ...NO_ROW, ...rowIdentity("event", row), find: undefined });
  const widen = <button onClick={() => adjust({ tracks: undefined })}>All tracks</button>;
  return (
    <Panel label="Selected range" title={title} onFit={props.onFit} more={tracks && widen}>
      <Awaited answer={answer}>
        {({ tables }) =>
          tables.some(({ rows }) => rows.length > 0) ? (
            <DataTables tables={tables} visibleRows={Math.max(2, visibleRows)} linkOf={linkOf} />
          ) : (
            <p class="muted">No event starts in this range.</p>
          )
        }
      </Awaited>
    </Panel>
  );
}
