// Any tool: its picture, if it has one, and then its tables.
import type { FunctionComponent } from "preact";
import { saved } from "../api";
import { Choice } from "../parts/card";
import { DataTables } from "../parts/data-table";
import { PeakRates, usePeakRates } from "../parts/peak-rates";
import { Awaited, Notes, NotMeasured } from "../parts/states";
import { callersOf } from "../parts/tree-rows";
import { FlameGraph, StackGraph } from "../pictures/flame";
import { BufferPicture, MemoryPicture } from "../pictures/memory";
import { Neighbourhood, nodeLink } from "../pictures/neighbourhood";
import { PodPicture } from "../pictures/pod";
import {
  ChartPicture,
  DevicePicture,
  InputPicture,
  OpPicture,
  PathPicture,
} from "../pictures/rankings";
import { OpProfilePicture } from "../pictures/roofline";
import { adjust, place } from "../place";
import type { Row, Run } from "../replies";
import { useTool, type Result, type Table } from "../tables";
import { pathLink } from "../timeline/critical-path";
import { eventsLink, launchLink, stepLink } from "./links";

interface Presentation {
  Picture?: FunctionComponent<{ result: Result }>;
  linkOf?: (row: Row, table: Table) => string | undefined;
  /** It shows one XLA program at a time. */
  byProgram?: boolean;
}

const callLink = (row: Row, { rows }: Table) =>
  eventsLink("call", row, callersOf(rows, rows.indexOf(row)));

/** Other tables link only if their rows are steps. */
const linksIn =
  (is: Parameters<typeof eventsLink>[0], ...names: string[]) =>
  (row: Row, table: Table) =>
    names.includes(table.name) ? eventsLink(is, row) : stepLink(row);

const kernelLink = (row: Row, table: Table) =>
  table.name === "launches" ? launchLink(row) : linksIn("kernel", "kernels")(row, table);

const inputLink = (row: Row, table: Table) =>
  table.name === "stages" ? eventsLink("stage", row) : linksIn("event", "waits")(row, table);

const PRESENTATIONS: Record<string, Presentation | undefined> = {
  input_pipeline: { Picture: InputPicture, linkOf: inputLink },
  op_stats: { Picture: OpPicture, linkOf: linksIn("op", "ops", "types") },
  events: { linkOf: linksIn("event", "events", "instants") },
  call_tree: { Picture: FlameGraph, linkOf: callLink },
  stacks: { Picture: StackGraph },
  kernel_stats: { Picture: DevicePicture, linkOf: kernelLink },
  devices: { Picture: DevicePicture },
  op_profile: { Picture: OpProfilePicture, linkOf: linksIn("cost", "ops") },
  memory_profile: { Picture: MemoryPicture },
  memory_viewer: { Picture: BufferPicture, byProgram: true },
  graph: { Picture: Neighbourhood, linkOf: nodeLink, byProgram: true },
  pod_viewer: { Picture: PodPicture, linkOf: linksIn("collective", "collectives") },
  critical_path: { Picture: PathPicture, linkOf: pathLink },
  chart: { Picture: ChartPicture },
};

/** A note may end by naming a flag of `report`, for which the page has a control. */
const withoutFlags = (note: string) => note.replace(/[;.] [^;.]*(?<!=)--[a-z][^;.]*\.$/, ".");

export function ToolView({ run, tool }: { run: Run; tool: string }) {
  const { Picture, linkOf, byProgram } = PRESENTATIONS[tool] ?? {};
  const { program = "" } = place.use();
  const rates = usePeakRates();
  const hasRates = tool === "op_profile" && !saved;
  const advice = run.tools.find(({ name }) => name === tool)?.not_measured;
  const answer = useTool(advice ? undefined : tool, { program, ...(hasRates && rates) });
  if (advice) return <NotMeasured advice={advice} />;
  return (
    <>
      {hasRates && <PeakRates />}
      {byProgram && !saved && run.programs.length > 1 && (
        <div class="controls">
          <Choice
            label="Program"
            value={program}
            options={run.programs}
            none="The program with most memory"
            onChange={(name) => adjust({ program: name, node: undefined, zoom: undefined })}
          />
        </div>
      )}
      <Awaited answer={answer}>
        {(result) =>
          result.notMeasured !== null ? (
            <NotMeasured advice={result.notMeasured} />
          ) : (
            <>
              {Picture && <Picture result={result} />}
              <Notes items={result.notes.map(withoutFlags)} />
              <DataTables
                tables={result.tables}
                visibleRows={Picture ? 14 : 24}
                linkOf={run.events > 0 || byProgram ? linkOf : undefined}
              />
            </>
          )
        }
      </Awaited>
    </>
  );
}
