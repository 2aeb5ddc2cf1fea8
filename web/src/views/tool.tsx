// Any tool: its picture, if it has one, and then its tables.
import type { FunctionComponent } from "preact";
import { saved } from "../api";
import { Choice } from "../parts/card";
import { DataTables } from "../parts/data-table";
import { Awaited, Notes, NotMeasured } from "../parts/states";
import { adjust, place } from "../place";
import type { Row, Run } from "../replies";
import { useTool, type Result } from "../tables";
import { searchLink } from "./links";

interface Presentation {
  Picture?: FunctionComponent<{ result: Result }>;
  linkOf?: (row: Row) => string | undefined;
  /** It shows one XLA program at a time. */
  byProgram?: boolean;
}

const PRESENTATIONS: Record<string, Presentation | undefined> = {
  events: { linkOf: searchLink },
};

export function ToolView({ run, tool }: { run: Run; tool: string }) {
  const { Picture, linkOf, byProgram } = PRESENTATIONS[tool] ?? {};
  const { program = "" } = place.use();
  const answer = useTool(tool, { program });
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
              <Notes items={result.notes} />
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
