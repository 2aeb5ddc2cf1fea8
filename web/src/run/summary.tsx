// What became of a run, where its time went, and its events.
import type { ComponentChildren } from "preact";
import { cell, count, duration, percent } from "../format";
import { Legend, sliceFacts, Stack } from "../parts/bars";
import { Card, Facts } from "../parts/card";
import { Warnings } from "../parts/states";
import { tipOn } from "../parts/tooltip";
import { linkTo } from "../place";
import type { HistoryReply, RunEvent } from "../replies";

/** The dashboard's name for a capture of this run, if the logdir still has it. */
export type CaptureLink = (capture: string) => string | undefined;

const USES: Record<string, [name: string, color: string]> = {
  startup: ["start-up", "other"],
  train: ["training", "compute"],
  eval: ["evaluation", "good"],
  checkpoint: ["checkpoints", "checkpoint"],
  compile: ["compiles", "compile"],
  stalled: ["stalls", "input"],
  restart: ["restarts", "bad"],
  other: ["other", "idle"],
};

const DOTS = { running: "running", finished: "exited", failed: "died", silent: "stalled" };

function OpenCapture({ event, linkOf }: { event: RunEvent; linkOf: CaptureLink }) {
  const run = event.capture ? linkOf(event.capture) : undefined;
  return run === undefined ? null : (
    <a href={linkTo({ run, host: undefined, view: "overview" })}>Open the capture</a>
  );
}

/** A death that no restart has followed. */
function standingDeath({ events }: HistoryReply) {
  const last = events.filter(({ kind }) => kind === "death" || kind === "restart").at(-1);
  return last?.kind === "death" ? last : undefined;
}

interface SummaryProps {
  run: HistoryReply;
  linkOf: CaptureLink;
  /** Why its chief does not answer. */
  trouble?: string;
  picker: ComponentChildren;
}

export function RunSummary({ run, linkOf, trouble, picker }: SummaryProps) {
  const slices = Object.entries(run.seconds)
    .map(([use, value]) => ({ name: USES[use]?.[0] ?? use, color: USES[use]?.[1], value }))
    .filter(({ value }) => value > 0);
  const death = standingDeath(run);
  const ageSeconds = (run.now_unix_ms - run.start_unix_ms) / 1000;
  const isRunning = run.state === "running";
  return (
    <Card title="Run" hint={run.facts.command} controls={picker}>
      <div class="spaced">
        <p role="status">
          <i class={`dot ${DOTS[run.state]}`} />
          <strong>{run.name || run.run}</strong>{" "}
          {isRunning ? "is running" : run.state === "silent" ? "fell silent" : run.state}
          {!isRunning && ` ${duration(Math.max(0, ageSeconds - run.total_seconds))} ago`}.{" "}
          {run.state === "silent" && "It is stopped, or was killed together with its agent. "}
          {death && (
            <>
              <span class="failure">{death.summary}</span>{" "}
              <OpenCapture event={death} linkOf={linkOf} />
            </>
          )}
          {isRunning && trouble !== undefined && ` Its chief does not answer: ${trouble}`}
        </p>
        <Facts
          look="tiles"
          items={[
            [
              isRunning ? "uptime" : "ran for",
              duration(isRunning ? ageSeconds : run.total_seconds),
            ],
            ["steps", count(run.steps)],
            ["a step", cell(run.step_ms, "ms")],
            ["goodput", percent(run.goodput_percent ?? 0)],
            ["restarts", count(run.restarts)],
          ]}
        />
        <div {...tipOn("Where the time went", () => sliceFacts(slices, duration))}>
          <Stack slices={slices} />
        </div>
        <Legend slices={slices} />
        {run.verdict && run.verdict.cause !== "crash" && <p>{run.verdict.summary}</p>}
        {run.warnings.length > 0 && (
          <Warnings title="Part of the history is damaged" items={run.warnings} serious />
        )}
      </div>{" "}
    </Card>
  );
}

export function RunEvents({ run, linkOf }: { run: HistoryReply; linkOf: CaptureLink }) {
  return run.events.length === 0 ? null : (
    <Card title="Events" hint="newest first">
      <table class="plain">
        <thead>
          <tr>
            <th class="figure">After</th>
            <th class="figure">Step</th>
            <th>Kind</th>
            <th>What happened</th>
          </tr>
        </thead>
        <tbody>
          {[...run.events].reverse().map((event, index) => (
            <tr key={index}>
              <td class="figure">{duration(event.at_seconds)}</td>
              <td class="figure">{cell(event.step, "id")}</td>
              <td>{event.kind.replace("_", " ")}</td>
              <td class="sentence">
                {event.summary} <OpenCapture event={event} linkOf={linkOf} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </Card>
  );
}
