// What a view shows while it has nothing else to.
import type { ComponentChildren } from "preact";
import { saved, useAnswer, type Answer } from "../api";
import { bytes, runLabel } from "../format";
import type { Run } from "../replies";

const PROGRESS_POLL_MS = 250;

export function Message(props: { title: string; children?: ComponentChildren }) {
  return (
    <section class="message">
      <h1>{props.title}</h1>
      {props.children}
    </section>
  );
}

export function Failure({ title, error }: { title: string; error: string }) {
  return (
    <Message title={title}>
      <p role="alert" class="failure">
        {error}
      </p>
    </Message>
  );
}

export function Loading({ run }: { run?: string }) {
  const { value } = useAnswer<{ done_bytes: number; total_bytes: number }>(
    "progress",
    run === undefined || saved ? undefined : { run },
    PROGRESS_POLL_MS,
  );
  const reading = value && value.done_bytes < value.total_bytes ? value : undefined;
  return (
    <section class="message loading" role="status" aria-busy>
      <p>{run === undefined ? "Loading" : `Opening ${runLabel(run)}`}</p>
      {reading ? <progress value={reading.done_bytes} max={reading.total_bytes} /> : <progress />}
      {reading && (
        <p>
          {bytes(reading.done_bytes)} of {bytes(reading.total_bytes)}
        </p>
      )}
    </section>
  );
}

export function Awaited<T>(props: {
  answer: Answer<T>;
  children: (value: T) => ComponentChildren;
}) {
  const { value, error } = props.answer;
  if (error !== undefined) return <Failure title="This could not be shown" error={error} />;
  return value === undefined ? <Loading /> : <>{props.children(value)}</>;
}

export function NotMeasured({ advice }: { advice: string }) {
  return (
    <Message title="Not measured">
      <p>{advice}</p>
    </Message>
  );
}

export function Warnings(props: { title: string; items: string[]; serious?: boolean }) {
  return (
    <details class={props.serious === false ? "warnings" : "warnings serious"} open={props.serious}>
      <summary>{props.title}</summary>
      <Notes items={props.items} />
    </details>
  );
}

export function RunWarnings({ run, subject = "this capture" }: { run: Run; subject?: string }) {
  const title = run.partial
    ? `Part of ${subject} is missing or damaged`
    : `Notes on reading ${subject}`;
  return run.warnings.length === 0 ? null : (
    <Warnings title={title} items={run.warnings} serious={run.partial} />
  );
}

export function Notes({ items }: { items: string[] }) {
  return items.length === 0 ? null : (
    <ul class="notes">
      {items.map((item) => (
        <li key={item}>{item}</li>
      ))}
    </ul>
  );
}
