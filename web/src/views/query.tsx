// SQL over the current run. The query is part of the address, so a result can be linked to.
import "../styles/query.css";

import { useEffect, useState } from "preact/hooks";
import { Card } from "../parts/card";
import { DataTables } from "../parts/data-table";
import { Failure, Loading, Message, Notes } from "../parts/states";
import { go, linkTo, place } from "../place";
import { useResult } from "../tables";
import { searchLink } from "./links";

const EXAMPLES = [
  ["Tables and columns", "SELECT * FROM tables"],
  [
    "Self time by name",
    "SELECT name, count(*) AS count, sum(self_us) AS self_us\n" +
      "FROM events GROUP BY name ORDER BY 3 DESC LIMIT 100",
  ],
  [
    "Slowest steps",
    "SELECT host, name, step, duration_us, input_us, compute_us\n" +
      "FROM steps WHERE is_whole ORDER BY duration_us DESC LIMIT 20",
  ],
  [
    "Kernels by step",
    "SELECT host, step, count(*) AS kernels, sum(duration_us) AS total_us\n" +
      "FROM kernels GROUP BY host, step",
  ],
] as const;

function Outcome({ run, sql }: { run: string | undefined; sql: string }) {
  const { value, error } = useResult("query", { run, sql });
  if (error !== undefined) return <Failure title="The query failed" error={error} />;
  if (!value) return <Loading />;
  return (
    <>
      <Notes items={value.notes} />
      {value.tables[0]?.rows.length === 0 && <Message title="No rows" />}
      <DataTables
        tables={value.tables}
        visibleRows={20}
        linkOf={/\b(events|kernels|copies)\b/i.test(sql) ? searchLink : undefined}
      />
    </>
  );
}

export function QueryView() {
  const { run, sql = "" } = place.use();
  const [draft, setDraft] = useState(sql);
  const [attempt, setAttempt] = useState(0);
  useEffect(() => setDraft(sql), [sql]);
  const submit = () =>
    draft === sql ? setAttempt(attempt + 1) : go({ view: "query", sql: draft });
  return (
    <>
      <Card title="Query" hint="One SELECT in SQLite's dialect, over all hosts. Times are in µs.">
        <div class="query">
          <textarea
            aria-label="SQL"
            rows={5}
            spellcheck={false}
            placeholder="SELECT name, duration_us FROM events WHERE step = 10"
            value={draft}
            onInput={(event) => setDraft(event.currentTarget.value)}
            onKeyDown={(event) => {
              if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit();
            }}
          />
          <div class="controls">
            <button class="primary" title="Ctrl + Enter" onClick={submit}>
              Run query
            </button>
            {EXAMPLES.map(([title, example]) => (
              <a key={title} href={linkTo({ view: "query", sql: example })}>
                {title}
              </a>
            ))}
          </div>
        </div>
      </Card>
      {sql.trim() !== "" && <Outcome key={attempt} run={run} sql={sql} />}
    </>
  );
}
