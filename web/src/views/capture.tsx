import { useEffect, useState } from "preact/hooks";
import { ask, messageOf, type Query } from "../api";
import { plural } from "../format";
import { Card } from "../parts/card";
import { adjust, linkTo, place } from "../place";
import type { CaptureReply, ListedRun } from "../replies";
import { largest } from "../tables";
import { Store } from "../store";

interface Recording {
  startMs: number;
  /** Absent when steps decide how long it takes. */
  lengthMs?: number;
}

// These outlive the view, so that one can look around during a long capture.
export const lastCapture = new Store<CaptureReply | undefined>(undefined);
const recording = new Store<Recording | undefined>(undefined);

const MODES = {
  duration: { title: "seconds from now", initial: 2, scale: 1000 },
  steps: { title: "steps from now", initial: 20, scale: 1 },
  last: { title: "seconds that have just passed", initial: 30, scale: 1000 },
};
type Mode = keyof typeof MODES;

const LEVELS = [
  ["host_tracer_level", "Host tracer", 2, 3],
  ["device_tracer_level", "Device tracer", 1, 1],
  ["python_tracer_level", "Python tracer", 0, 1],
  ["record_shapes", "PyTorch shapes", 0, 1],
  ["profile_memory", "PyTorch memory", 0, 1],
] as const;

async function capture(query: Query, lengthMs: number | undefined) {
  lastCapture.value = undefined;
  recording.value = { startMs: Date.now(), lengthMs };
  lastCapture.value = await ask<CaptureReply>("capture", query, { method: "POST" }).catch(
    (error: unknown) => ({ error: messageOf(error) }),
  );
  recording.value = undefined;
}

export function CapturePanel({ runs, isReachable }: { runs: ListedRun[]; isReachable: boolean }) {
  const { address = "" } = place.use();
  const [mode, setMode] = useState<Mode>("duration");
  const [underWay, reply] = [recording.use(), lastCapture.use()];
  const start = (form: HTMLFormElement) => {
    const { amount, ...others } = Object.fromEntries(new FormData(form)) as Record<string, string>;
    const size = Math.round(Number(amount) * MODES[mode].scale);
    void capture({ ...others, [mode]: size }, { duration: size, last: 0, steps: undefined }[mode]);
  };
  return (
    <Card title="Capture">
      <form
        class="capture"
        onSubmit={(event) => {
          event.preventDefault();
          start(event.currentTarget);
        }}
      >
        <div class="controls">
          <button class="primary" disabled={!!underWay || (!isReachable && address === "")}>
            Capture
          </button>
          <input
            key={mode}
            name="amount"
            type="number"
            aria-label="Length"
            required
            min={mode === "steps" ? 1 : 0.01}
            step={mode === "steps" ? 1 : "any"}
            defaultValue={MODES[mode].initial}
          />
          <select
            aria-label="What to capture"
            value={mode}
            onChange={(event) => setMode(event.currentTarget.value as Mode)}
          >
            {Object.entries(MODES).map(([name, { title }]) => (
              <option key={name} value={name}>
                {title}
              </option>
            ))}
          </select>
          <span class="spacer" />
          <input
            name="address"
            class="address"
            aria-label="Address"
            placeholder="This machine, or http://chief:port, or host:port,…"
            key={address}
            defaultValue={address}
            onChange={(event) => adjust({ address: event.currentTarget.value.trim() })}
            onKeyDown={(event) => event.key === "Enter" && event.currentTarget.blur()}
          />
        </div>
        <details>
          <summary>Tracer levels</summary>
          <div class="controls">
            {LEVELS.map(([name, title, initial, highest]) => (
              <label key={name}>
                {title}{" "}
                <input name={name} type="number" min={0} max={highest} defaultValue={initial} />
              </label>
            ))}
          </div>
        </details>
      </form>
      {underWay ? <Progress {...underWay} /> : reply && <Outcome reply={reply} runs={runs} />}
    </Card>
  );
}

function Progress({ startMs, lengthMs }: Recording) {
  const [nowMs, setNowMs] = useState(Date.now());
  useEffect(() => {
    const timer = setInterval(() => setNowMs(Date.now()), 100);
    return () => clearInterval(timer);
  }, []);
  const elapsedMs = Math.max(0, nowMs - startMs);
  const isRecording = elapsedMs < (lengthMs ?? Infinity);
  const stop = () => void ask("stop_capture", {}, { method: "POST" }).catch(() => undefined);
  return (
    <div class="outcome controls" role="status">
      {isRecording && lengthMs ? <progress value={elapsedMs} max={lengthMs} /> : <progress />}
      <span>
        {isRecording
          ? `Recording, ${(elapsedMs / 1000).toFixed(1)} s`
          : "Collecting from the workers"}
      </span>
      {isRecording && <button onClick={stop}>Stop and keep</button>}
    </div>
  );
}

function Outcome({ reply, runs }: { reply: CaptureReply; runs: ListedRun[] }) {
  const folder = reply.path?.replace("/plugins/profile/", "/");
  const made = largest(
    runs.filter(({ run }) => folder?.endsWith(`/${run}`)),
    ({ run }) => run.length,
  );
  return (
    <div class="outcome" role="status">
      <div class="controls">
        {reply.error !== undefined ? (
          <span class="failure">{reply.error}</span>
        ) : (
          <strong>{reply.partial ? "Captured in part" : "Captured"}</strong>
        )}
        {made && (
          <a class="button" href={linkTo({ run: made.run, host: undefined })}>
            Open {made.run} →
          </a>
        )}
      </div>
      <ul>
        {reply.workers?.map(({ name, status, message, events, steps = 0 }) => (
          <li key={name}>
            <i class={`dot ${status}`} />
            <strong>{name}</strong> {status.replace("_", " ")}{" "}
            <span class="muted">
              {events !== undefined && `${plural(events, "event")}, ${plural(steps, "step")}. `}
              {message}
            </span>
          </li>
        ))}
      </ul>
    </div>
  );
}
