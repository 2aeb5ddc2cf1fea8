import { useMemo } from "preact/hooks";
import { saved } from "../api";
import { cell, count, microseconds, milliseconds, percent } from "../format";
import { Bars, Legend, partsOf } from "../parts/bars";
import { Card, Choice, Facts, type Fact } from "../parts/card";
import { DataTables } from "../parts/data-table";
import { Awaited, Notes } from "../parts/states";
import { StepChart, stepName } from "../parts/step-chart";
import { LedgerPicture, whereOf } from "../pictures/ledger";
import { adjust, linkTo, place, type Place } from "../place";
import type { Row, Run } from "../replies";
import { largest, numberIn, rowsOf, textIn, useTool, type Result } from "../tables";
import { eventsLink, hostLink, stepLink } from "./links";

const TOP_COUNT = 8;
const HOSTS_SHOWN = 8;
const LONGEST_SERIES_NAME = 16;

/** For each cause: its name, its colour, and the tool that tells more. */
const CAUSES: Record<string, readonly [string, string, string?] | undefined> = {
  input: ["Waiting for input", "input", "input_pipeline"],
  straggler: ["Straggler", "communication", "pod_viewer"],
  checkpoint: ["Checkpoint stalls", "checkpoint"],
  communication: ["Exposed communication", "communication", "pod_viewer"],
  compile: ["Recompilation", "compile"],
  evaluation: ["Evaluation", "checkpoint"],
  host: ["Host overhead", "input", "devices"],
  imbalance: ["Uneven work", "communication", "collectives"],
  sync: ["Waiting for the device", "input", "critical_path"],
  transfer: ["Copies to and from the device", "input", "kernel_stats"],
  allocator: ["Device memory allocation", "input", "critical_path"],
  precision: ["Full precision", "compile", "kernel_stats"],
  kernels: ["Slow kernels", "compile", "kernel_stats"],
  throttled: ["Throttled", "bad", "gpu"],
  crash: ["Crash", "bad"],
  hang: ["Hang", "bad"],
  none: ["Verdict", "good"],
};

function looksOf(finding: Row | undefined) {
  const [title, tint, toolName] = CAUSES[textIn(finding, "cause")] ?? ["No verdict", "other"];
  return { title, tint, toolName };
}

const NO_VERDICT = {
  summary: "This capture has no events to judge by.",
  evidence:
    "Capture while the job is training. TensorBoard's finished tables give a verdict only if they state a long wait for input.",
};

const viewLink = (view: string, more?: Place) =>
  linkTo({ view, steps: place.value.steps, ...more });

const toolIn = (run: Run, name: string | undefined) =>
  run.tools.find((tool) => tool.name === name && tool.not_measured === null);

export function OverviewView({ run }: { run: Run }) {
  const verdict = useTool(toolIn(run, "verdict")?.name);
  const overview = useTool(toolIn(run, "overview")?.name);
  const findings = rowsOf(verdict.value, "causes");
  return (
    <>
      {toolIn(run, "verdict") ? (
        <Awaited answer={verdict}>
          {(result) => (
            <>
              <Verdict run={run} findings={findings} />
              <LedgerPicture result={result} {...looksOf(findings[0])} hosts={run.hosts.length} />
            </>
          )}
        </Awaited>
      ) : (
        <Verdict run={run} findings={[NO_VERDICT]} />
      )}
      {toolIn(run, "overview") ? (
        <Awaited answer={overview}>
          {(result) => <Steps run={run} result={result} suspect={textIn(findings[0], "host")} />}
        </Awaited>
      ) : (
        <TopOps run={run} />
      )}
    </>
  );
}

function Verdict({ run, findings }: { run: Run; findings: readonly Row[] }) {
  const [first, ...others] = findings;
  const { title, tint, toolName } = looksOf(first);
  const tool = (first?.file ? toolIn(run, "stacks") : undefined) ?? toolIn(run, toolName);
  const figures = figuresOf(first);
  const isFailure = first?.cause === "crash" || first?.cause === "hang";
  const where = whereOf(first);
  return (
    <section class="card verdict" aria-label="Verdict" style={{ "--tint": `var(--${tint})` }}>
      <div>
        <span class="cause">{title}</span>
        <h1>{first?.summary}</h1>
        {where && (
          <p>
            Where: <code>{where}</code>
          </p>
        )}
        {first?.remedy && <p>{first.remedy}</p>}
        <p class="muted">
          {first?.evidence}{" "}
          {tool && <a href={viewLink(tool.name, { host: undefined })}>{tool.title} →</a>}
        </p>
        {others.map((other) => (
          <details key={other.summary}>
            <summary>Also: {other.summary}</summary>
            <p>{other.remedy}</p>
            <p class="muted">{other.evidence}</p>
          </details>
        ))}
        {run.trigger !== null && run.trigger !== "request" && !isFailure && (
          <p class="muted">
            Saved by the {run.trigger.replace("_", " ")} trigger: {run.reason}
          </p>
        )}
      </div>
      {figures.length > 0 && <Facts look="tiles" items={figures} />}
    </section>
  );
}

function figuresOf(finding: Row | undefined): Fact[] {
  const mended = finding?.prediction === "estimate" ? "Once mended, estimated" : "Once mended";
  const times = [
    ["A step", "step_ms"],
    [mended, "mended_ms"],
    ["Cost per step", "ms_per_step"],
  ] as const;
  const figures = times
    .filter(([, key]) => numberIn(finding, key) > 0)
    .map(([label, key]): Fact => [label, milliseconds(numberIn(finding, key))]);
  return numberIn(finding, "percent") > 0
    ? [...figures, ["Share of the time", cell(finding?.percent, "percent")]]
    : figures;
}

const seriesName = (row: Row) => [row.name, row.host].filter(Boolean).join(" on ");

function Steps({ run, result, suspect }: { run: Run; result: Result; suspect: string }) {
  // The bars are the device's steps where there is one, so the figures must be too.
  const onDevice = new Map(rowsOf(result, "device_steps").map((row) => [seriesName(row), row]));
  const series = rowsOf(result, "steps").map((row) => onDevice.get(seriesName(row)) ?? row);
  const wanted = place.use().series;
  const weight = (row: Row) => numberIn(row, "count") * numberIn(row, "mean_us");
  const suspects = series.filter((row) => row.host === suspect);
  const chosen =
    series.find((row) => seriesName(row) === wanted) ??
    largest(suspects.length > 0 ? suspects : series, weight);
  const steps = useMemo(
    () =>
      rowsOf(result, "per_step").filter((row) => chosen && seriesName(row) === seriesName(chosen)),
    [result, chosen],
  );
  const levels = ["p50", "p95"].map((name) => [name, numberIn(chosen, `${name}_us`)] as const);
  const figures = ["mean", "p50", "p95", "max"].map((name): Fact => [
    name,
    cell(chosen?.[`${name}_us`], "us"),
  ]);
  return (
    <>
      {chosen && (
        <Card
          title="Steps"
          hint={[
            series.length === 1 && seriesName(chosen),
            onDevice.has(seriesName(chosen)) && "as the device completed them",
          ]
            .filter(Boolean)
            .join(", ")}
          controls={
            <>
              <Legend slices={steps.slice(0, 5000).flatMap(partsOf)} />
              <Choice
                label="Steps to show"
                value={seriesName(chosen)}
                options={series.map(seriesName)}
                onChange={(name) => adjust({ series: name })}
              />
            </>
          }
        >
          <div class="with-tiles">
            <Facts
              look="tiles"
              items={[
                [
                  chosen.source === "inferred" ? "steps, inferred" : "steps",
                  count(numberIn(chosen, "count")),
                ],
                ...figures,
              ]}
            />
            {steps.length > 0 && (
              <StepChart
                steps={steps}
                levels={levels.filter(([, us]) => us > 0)}
                isLinked={result.hasEvents}
                total={
                  result.tables.some((table) => table.hidden_rows > 0)
                    ? numberIn(chosen, "count")
                    : undefined
                }
              />
            )}
          </div>
        </Card>
      )}
      <div class="pair">
        {chosen && steps.length > 0 && (
          <SlowestStep
            steps={steps}
            isLinked={result.hasEvents}
            typicalUs={numberIn(chosen, "p50_us")}
            means={rowsOf(result, "breakdown").filter((row) => row.name === chosen.name)}
          />
        )}
        <TopOps run={run} />
      </div>
      <Notes items={result.notes} />
      <DataTables
        tables={result.tables}
        visibleRows={8}
        linkOf={result.hasEvents ? stepLink : undefined}
      />
    </>
  );
}

function SlowestStep(props: { steps: Row[]; typicalUs: number; means: Row[]; isLinked: boolean }) {
  const slowest = largest(props.steps, (row) => numberIn(row, "step_us")) ?? {};
  const typical =
    largest(props.steps, (row) => -Math.abs(numberIn(row, "step_us") - props.typicalUs)) ?? {};
  const barOf = (label: string, row: Row) => ({
    label,
    slices: partsOf(row),
    link: props.isLinked ? stepLink(row) : undefined,
  });
  const nameOf = (row: Row) =>
    stepName(textIn(row, "name").length > LONGEST_SERIES_NAME ? { step: row.step } : row);
  const pair = [
    barOf(`Slowest: ${nameOf(slowest)}`, slowest),
    barOf(`Typical: ${nameOf(typical)}`, typical),
  ];
  // Hosts that wait for each other take equally long, so the slowest is the one that waits least.
  const ownUs = (row: Row) =>
    numberIn(row, "step_us") + numberIn(row, "between_us") - numberIn(row, "communication_us");
  const means = props.means.length > 1 ? props.means.sort((a, b) => ownUs(b) - ownUs(a)) : [];
  const hosts = means.map((row) => ({
    ...barOf(`Mean on ${textIn(row, "host")}`, row),
    link: saved ? undefined : hostLink(row),
  }));
  const differences = partsOf(slowest)
    .map(({ name, value }) => ({ name, value, usual: numberIn(typical, `${name}_us`) }))
    .map(({ name, value, usual }): Fact => [
      name,
      `${microseconds(value)}, against ${microseconds(usual)}`,
    ]);
  return (
    <Card title="The slowest step beside a typical one">
      <Bars bars={[...pair, ...hosts]} first={pair.length + HOSTS_SHOWN} />
      <Facts items={differences} />
    </Card>
  );
}

function TopOps({ run }: { run: Run }) {
  const tool = toolIn(run, "op_stats") ?? toolIn(run, "events");
  const { value } = useTool(tool?.name, {
    limit: TOP_COUNT,
    sort: tool?.name === "events" ? "self_us" : undefined,
  });
  const rows = value?.tables[0]?.rows
    .filter((row) => numberIn(row, "self_us") > 0)
    .slice(0, TOP_COUNT)
    .sort((a, b) => numberIn(b, "self_us") - numberIn(a, "self_us"));
  if (!tool || !value || !rows?.length) return null;
  const bars = rows.map((row) => ({
    label: value.shorten(textIn(row, "name")),
    name: textIn(row, "name"),
    slices: [{ name: "self time", value: numberIn(row, "self_us"), color: "compute" }],
    note:
      typeof row.self_percent === "number"
        ? percent(row.self_percent)
        : `×${cell(row.count, "count")}`,
    link: run.events > 0 ? eventsLink(tool.name === "events" ? "event" : "op", row) : undefined,
  }));
  return (
    <Card
      title={tool.name === "events" ? "Top scopes" : "Top ops"}
      hint="by self time"
      controls={<a href={viewLink(tool.name)}>All →</a>}
    >
      <Bars bars={bars} />
    </Card>
  );
}
