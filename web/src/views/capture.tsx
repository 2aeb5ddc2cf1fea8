import { useEffect, useState } from "preact/hooks";
import { ask, messageOf, useAnswer } from "../api";
import { plural } from "../format";
import { Card } from "../parts/card";
import { adjust, linkTo, place } from "../place";
import type { CaptureReply, CapturesReply, ListedRun } from "../replies";
import { largest } from "../tables";
import { Store } from "../store";

const POLL_MS = 500;

/** The path of the latest capture, after which the runs are listed again. */
export const lastCapture = new Store<string | undefined>(undefined);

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

/** The server keeps each capture's progress and result, so a reload or a proxy loses neither. */
export function CapturePanel({ runs, isReachable }: { runs: ListedRun[]; isReachable: boolean }) {
  const { address = "" } = place.use();
  const [mode, setMode] = useState<Mode>("duration");
  const [asked, setAsked] = useState<{ count: number; error?: string }>({ count: 0 });
  const { value } = useAnswer<CapturesReply>("captures", { asked: asked.count }, POLL_MS);
  const underWay = value?.under_way ?? [];
  const reply = asked.error === undefined ? value?.last : { error: asked.error };
  const isBusy = !value || (mode !== "last" && underWay.some(({ length_ms }) => length_ms !== 0));
  useEffect(() => {
    if (reply?.path !== undefined) lastCapture.value = reply.path;
  }, [reply?.path]);
  const start = (form: HTMLFormElement) => {
    const { amount, ...others } = Object.fromEntries(new FormData(form)) as Record<string, string>;
    const size = Math.round(Number(amount) * MODES[mode].scale);
    ask("start_capture", { ...others, [mode]: size }, { method: "POST" }).then(
      () => setAsked({ count: asked.count + 1 }),
      (error: unknown) => setAsked({ count: asked.count + 1, error: messageOf(error) }),
    );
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
          <button class="primary" disabled={isBusy || (!isReachable && address === "")}>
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
          <input name="name" aria-label="Name" placeholder="Name, if you like" maxLength={40} />
          <span class="spacer" />
          <input
            name="address"
            class="address"
            aria-label="Address"
            placeholder="This machine, or http://chief:port, or host:port,…"
            key={address}
            defaultValue={address}
            onChange={(event) =>
              adjust({ address: event.currentTarget.value.trim(), history: undefined })
            }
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
      {underWay.map(({ number, elapsed_ms, length_ms }) => (
        <Progress key={number} elapsedMs={elapsed_ms} lengthMs={length_ms} />
      ))}
      {underWay.length === 0 && reply && <Outcome reply={reply} runs={runs} />}
    </Card>
  );
}

function Progress({ elapsedMs, lengthMs }: { elapsedMs: number; lengthMs: number }) {
  const isRecording = lengthMs < 0 || elapsedMs < lengthMs;
  const stop = () => void ask("stop_capture", {}, { method: "POST" }).catch(() => undefined);
  return (
    <div class="outcome controls" role="status">
      {isRecording && lengthMs > 0 ? <progress value={elapsedMs} max={lengthMs} /> : <progress />}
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
        {reply.workers?.map(({ name, status, message, ending, events, steps = 0 }) => (
          <li key={name}>
            <i class={`dot ${ending === undefined ? status : "died"}`} />
            <strong>{name}</strong> {ending === undefined ? status.replace("_", " ") : "died"}{" "}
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
