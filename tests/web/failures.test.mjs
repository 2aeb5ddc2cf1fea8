import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { checker, scratch, serve, shows, span, tourViews, write } from "./support.mjs";

const START_NS = "1800000000000000000";
const OPS_END_NS = "1800000000005000000";

/** Twelve steps of a millisecond, of which the first four have an op. */
function addCapture(folder, trigger) {
  const events = Array.from({ length: 12 }, (_, step) => [
    span(`ProfilerStep#${step}`, 1000 * (step + 1), 1000),
    ...(step < 4 ? [span("aten::mm", 1000 * (step + 1), 900, { cat: "cpu_op" })] : []),
  ]).flat();
  const trace = `{"baseTimeNanoseconds":${START_NS},"traceEvents":${JSON.stringify(events)}}`;
  const workers = `[{"name":"w0","ops_end_unix_ns":${OPS_END_NS}}]`;
  write(join(folder, "w0.pt.trace.json"), trace);
  write(
    join(folder, "capture.json"),
    `{"trigger":${JSON.stringify(trigger)},"workers":${workers}}`,
  );
}

test("captures that ended badly", async (context) => {
  const logdir = scratch();
  const where = { function: "forward", file: "train.py", line: 41 };
  addCapture(join(logdir, "crash"), { kind: "death", worker: "w0", reason: "w0 raised", where });
  addCapture(join(logdir, "hang"), { kind: "hang", worker: "w0", reason: "no step" });
  const check = await checker(context);
  const url = await serve(context, logdir);

  for (const [run, pattern] of [
    ["crash", /^crash The job crashed: w0 raised\. Where: forward, train\.py:41/i],
    ["hang", /^hang The job hangs: no step\./i],
  ]) {
    await check(`a ${run} is shown as one`, async ({ page, open, card }) => {
      await open(url, { run });
      assert.doesNotMatch(await shows(card("Verdict"), pattern), /Cost per step/);
      const [tint, bad] = await card("Verdict").evaluate((one) =>
        ["--tint", "--bad"].map((name) =>
          one.ownerDocument.defaultView.getComputedStyle(one).getPropertyValue(name),
        ),
      );
      assert.equal(tint, bad);
      assert.equal(await page.locator(".chart .step").count(), 12);
      await shows(page.locator("main"), /4 of 12 steps that have ops/);
      await tourViews(page);
    });
  }
});
