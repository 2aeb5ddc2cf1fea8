// Any tool: its picture, if it has one, and then its tables.
import type { FunctionComponent } from "preact";
import { saved } from "../api";
import { Choice } from "../parts/card";
import { DataTables } from "../parts/data-table";
import { Awaited, Notes, NotMeasured } from "../parts/states";
import { FlameGraph, StackGraph } from "../pictures/flame";
import { BufferPicture, MemoryPicture } from "../pictures/memory";
import { Neighbourhood, nodeLink } from "../pictures/neighbourhood";
import { PodPicture } from "../pictures/pod";
import { ChartPicture, DevicePicture, InputPicture, OpPicture } from "../pictures/rankings";
import { OpProfilePicture } from "../pictures/roofline";
import { adjust, place } from "../place";
import type { Row, Run } from "../replies";
import { useTool, type Result } from "../tables";
import { pathLink } from "../timeline/critical-path";
import { searchLink } from "./links";

interface Presentation {
  Picture?: FunctionComponent<{ result: Result }>;
  linkOf?: (row: Row) => string | undefined;
  /** It shows one XLA program at a time. */
  byProgram?: boolean;
}

const PRESENTATIONS: Record<string, Presentation | undefined> = {
  input_pipeline: { Picture: InputPicture },
  op_stats: { Picture: OpPicture, linkOf: searchLink },
  events: { linkOf: searchLink },
  call_tree: { Picture: FlameGraph, linkOf: searchLink },
  stacks: { Picture: StackGraph },
  kernel_stats: { Picture: DevicePicture, linkOf: searchLink },
  devices: { Picture: DevicePicture },
  op_profile: { Picture: OpProfilePicture },
  memory_profile: { Picture: MemoryPicture },
  memory_viewer: { Picture: BufferPicture, byProgram: true },
  graph: { Picture: Neighbourhood, linkOf: nodeLink, byProgram: true },
  pod_viewer: { Picture: PodPicture },
  critical_path: { linkOf: pathLink },
  chart: { Picture: ChartPicture },
};

/** A note may end by naming a flag of `report`, for which the page has a control. */
const withoutFlags = (note: string) => note.replace(/[;.] [^;.]*--[a-z][^;.]*\.$/, ".");

export function ToolView({ run, tool }: { run: Run; tool: string }) {
  const { Picture, linkOf, byProgram } = PRESENTATIONS[tool] ?? {};
  const { program = "", peak_tflops, peak_gbps } = place.use();
  const answer = useTool(tool, { program, peak_tflops, peak_gbps });
  return (
    <>
      {byProgram && !saved && run.programs.length > 1 && (
        <div class="controls">
          <Choice
            label="Program"
            value={program}
            options={run.programs}
            none="The largest program"
            onChange={(name) => adjust({ program: name, node: undefined })}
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
