// Below the tracks: the selected event, or the totals of the selected range.
import type { ComponentChildren } from "preact";
import { instant, picoseconds } from "../format";
import { sliceFacts, Stack } from "../parts/bars";
import { Facts, type Fact } from "../parts/card";
import { DataTables } from "../parts/data-table";
import { Awaited } from "../parts/states";
import { adjust, linkTo, place } from "../place";
import type { EventDetails, FlowEnd, Track } from "../replies";
import { useResult } from "../tables";
import { searchText } from "../views/links";
import { lengthOf, type Interval } from "./interval";
import { titleOf } from "./layout";
import { select } from "./pane";

const FLOWS_LISTED = 6;
const NS = 1e3;

export const clearSelection = () => adjust({ event: undefined, range: undefined });

function Panel(props: {
  label: string;
  title: string;
  onFit: () => void;
  children: ComponentChildren;
}) {
  return (
    <section class="details" aria-label={props.label}>
      <div class="controls">
        <h2 class="clipped spacer" title={props.title}>
          {props.title}
        </h2>
        <button onClick={props.onFit}>Zoom to it</button>
        <button onClick={clearSelection}>Close</button>
      </div>
      <div class="details-body">{props.children}</div>
    </section>
  );
}

function flowFacts({ flows, track }: EventDetails): Fact[] {
  const linkOf = (label: string, { track: other, event, name }: FlowEnd): Fact[] =>
    event === undefined
      ? []
      : [[label, <EventLink track={other} event={event} name={name ?? ""} />]];
  return flows
    .slice(0, FLOWS_LISTED)
    .flatMap(({ from, to }) =>
      to.track === track && from.track !== track
        ? linkOf("caused by", from)
        : linkOf("leads to", to),
    );
}

function EventLink({ track, event, name }: { track: number; event: number; name: string }) {
  return (
    <button class="link" onClick={() => select(track, event)}>
      {name}
    </button>
  );
}

export function EventPanel(props: {
  event: EventDetails;
  track: Track | undefined;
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
    ["start", instant(event.start_ps, NS)],
    ["track", track && `${titleOf(track)} on ${track.host}`],
    ["category", event.category],
    ["counts as", event.part],
    ["inside", event.parent && <EventLink track={event.track} {...event.parent} />],
    ...flowFacts(event),
  ];
  return (
    <Panel label="Selected event" title={event.name} onFit={props.onFit}>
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

export function RangePanel({ range, onFit }: { range: Interval; onFit: () => void }) {
  const here = place.use();
  const answer = useResult("range", { run: here.run, host: here.host, ...range });
  const title = `What starts in these ${picoseconds(lengthOf(range))}, from ${instant(range.begin, lengthOf(range) / 100)}`;
  return (
    <Panel label="Selected range" title={title} onFit={onFit}>
      <Awaited answer={answer}>
        {({ tables }) =>
          tables.some(({ rows }) => rows.length > 0) ? (
            <DataTables
              tables={tables}
              visibleRows={5}
              linkOf={(row) => linkTo({ ...here, find: searchText(row) })}
            />
          ) : (
            <p class="muted">No event starts in this range.</p>
          )
        }
      </Awaited>
    </Panel>
  );
}
