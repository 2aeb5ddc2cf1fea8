import { DataTables } from "../parts/data-table";
import { RunPicker } from "../parts/run-picker";
import { Awaited, Message, Notes } from "../parts/states";
import { go, place } from "../place";
import type { ListedRun } from "../replies";
import { useResult } from "../tables";

export function CompareView({ runs }: { runs: ListedRun[] }) {
  const here = place.use();
  const at = runs.findIndex(({ run }) => run === here.run);
  const before = here.before ?? (runs[at + 1] ?? runs[at - 1])?.run;
  const answer = useResult(
    "diff",
    before === undefined ? undefined : { before, after: here.run, host: here.host },
  );
  if (before === undefined) {
    return (
      <Message title="Nothing to compare with">
        <p>This is the only capture. Take another after a change, and see here what it did.</p>
      </Message>
    );
  }
  return (
    <>
      <div class="controls">
        <RunPicker
          label="Before"
          runs={runs}
          current={before}
          onPick={(run) => go({ view: "compare", before: run })}
        />
        <RunPicker
          label="After"
          runs={runs}
          current={here.run}
          onPick={(run) => go({ view: "compare", before, run })}
        />
        <button onClick={() => go({ view: "compare", before: here.run, run: before })}>Swap</button>
      </div>
      <Awaited answer={answer}>
        {(result) => (
          <>
            <Notes items={result.notes} />
            <DataTables tables={result.tables} />
          </>
        )}
      </Awaited>
    </>
  );
}
