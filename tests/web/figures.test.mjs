// What the views say must be true, and nothing may be left out silently.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { gunzipSync } from "node:zlib";
import * as support from "./support.mjs";

const { addRecordings, checker, DATA, scratch, serve, shows, span, write, writeTrace } = support;
const HUMAN = { delay: 90 };

/** Back-to-back steps. `scopesOf` gives a step's scopes with their microseconds. */
function steps(count, scopesOf) {
  let now = 1;
  return Array.from({ length: count }, (_, step) => {
    const start = now;
    const inside = Object.entries(scopesOf(step)).map(([name, length]) =>
      span(name, (now += length) - length, length),
    );
    return [span("train", start, now - start, { args: { step_num: step } }), ...inside];
  }).flat();
}

function addCapture(logdir, second, stepUs, manifest) {
  const folder = join(logdir, `plugins/profile/2026_01_01_00_00_0${second}`);
  writeTrace(
    join(folder, "w.trace.json"),
    steps(12, () => ({ forward: stepUs })),
  );
  write(join(folder, "capture.json"), JSON.stringify(manifest));
}

function report(path, ...options) {
  const file = join(scratch(), "report.html");
  const command = ["report", path, "--format=html", ...options];
  write(file, execFileSync(support.STEPSCOPE, command, { maxBuffer: 1 << 28 }));
  return pathToFileURL(file).href;
}

test("figures", async (context) => {
  const logdir = scratch();
  addRecordings(logdir);
  for (let host = 0; host < 64; host++) {
    const late = host === 50 ? 3000 : 0;
    const scopes = () => ({ forward: 1000 + late, all_reduce: 3500 - late });
    writeTrace(join(logdir, `pod/plugins/profile/s/w${host}.trace.json`), steps(6, scopes));
  }
  const rows = Array.from({ length: 40 }, (_, index) => ({
    c: [{ v: `land${index}` }, { v: index - 1 }],
  }));
  const chart = { cols: [{ label: "Land" }, { label: "Visits" }], rows };
  write(join(logdir, "old/plugins/profile/s/google_chart_demo.json"), JSON.stringify(chart));
  const oldSteps = {
    cols: [{ id: "stepnum" }, { id: "computeTimeMs" }],
    rows: [{ c: [{ v: 1 }, { v: 5 }] }],
  };
  write(join(logdir, "old/plugins/profile/s/overview_page.json"), JSON.stringify([oldSteps]));
  for (const [run, name] of Object.entries({ tf: "tf-slow-map", gpu: "jax-gpu" })) {
    const packed = fs.readFileSync(join(DATA, `${name}.xplane.pb.gz`));
    write(join(logdir, run, "w.xplane.pb"), gunzipSync(packed));
  }
  const calls = [span("a", 1, 10_000), span("b", 2, 1), span("c", 5, 1)];
  writeTrace(join(logdir, "wide/w.trace.json"), calls);
  const stages = ["", "[0]::Cache", "[1]::Cache", "[1]::Cache::Range"].map((end, index) =>
    span(`Iterator::FlatMap${end}`, [1, 2, 20, 21][index], [40, 10, 10, 5][index]),
  );
  writeTrace(join(logdir, "stages/w.trace.json"), stages);
  const versions = { unfused: { mm: 400, add: 300 }, fused: { addmm: 500 } };
  for (const [run, scopes] of Object.entries(versions)) {
    writeTrace(
      join(logdir, run, "w.trace.json"),
      steps(6, () => scopes),
    );
  }
  const check = await checker(context);
  const url = await serve(context, logdir);

  await check("the straggler of 64 hosts comes first", async ({ page, open, card }) => {
    await open(url, { run: "pod/s", view: "pod_viewer" });
    const means = card("A mean step on each host");
    await shows(means, /communication train on w50 4\.50 ms/);
    await means.getByRole("button", { name: "Show all 64" }).click(HUMAN);
    await shows(means, /train on w63/);
    await means.getByRole("link", { name: "train on w7", exact: true }).click(HUMAN);
    await shows(card("Steps"), /^Steps train on w7 /);
    await open(url, { run: "pod/s" });
    await shows(card("The slowest step beside a typical one"), /Typical[^M]*Mean on w50/);
    await page.getByLabel("Host", { exact: true }).selectOption("w50");
    await shows(page.locator("main"), /^straggler .*w50.*that of all 64 hosts/i);
    await card("Verdict").getByRole("link", { name: "Pod viewer" }).click(HUMAN);
    await shows(means, /Show all 64/);
  });

  await check("pictures say what they cannot draw", async ({ open, card }) => {
    await open(url, { run: "wide", view: "call_tree" });
    await shows(card("Flame graph"), /· 2 too narrow to draw/);
  });

  await check("the iterator tree shows what the consumer waits on", async ({ open, card }) => {
    await open(url, { run: "tf", view: "input_pipeline" });
    await shows(card("Iterator tree"), /MapAndBatch 192 ms slowest.* Map 2\.26 ms/);
  });

  await check("a stage leads to its calls, whatever input they number", async (given) => {
    const { page, open, card } = given;
    await open(url, { run: "stages", view: "input_pipeline" });
    await card("Iterator tree").getByRole("link", { name: "Cache" }).click(HUMAN);
    await shows(card("Selected event"), /^Iterator::FlatMap\[\d\]::Cache /);
    await shows(page.getByLabel("Matches"), /^\d of 2$/);
    await open(url, { run: "stages", view: "input_pipeline" });
    await page
      .getByRole("rowgroup")
      .getByRole("link", { name: "Iterator::FlatMap", exact: true })
      .click(HUMAN);
    await shows(page.getByLabel("Matches"), /^1 of 1$/);
  });

  await check("a host's mean step leads to that host", async ({ open, card }) => {
    await open(url, { run: "pod/s" });
    const means = card("The slowest step beside a typical one");
    await means.getByRole("link", { name: "Mean on w50" }).click(HUMAN);
    await shows(card("Steps"), /^Steps train on w50 /);
  });

  await check("a change leads to the capture that has its events", async (given) => {
    const { page, open, card, place } = given;
    const sides = { view: "compare", before: "unfused", run: "fused" };
    for (const [name, run] of Object.entries({ add: "unfused", addmm: "fused" })) {
      await open(url, sides);
      const changes = card("The largest changes, by op or scope");
      await changes.getByRole("link", { name, exact: true }).click(HUMAN);
      await shows(card("Selected event"), new RegExp(`^${name} `));
      await shows(page.getByLabel("Matches"), /^\d of 6$/);
      assert.equal(place().run, run);
    }
    await open(url, sides);
    await card("A mean step").getByRole("link", { name: "Before" }).click(HUMAN);
    await shows(card("Steps"), / mean 700 µs /);
  });

  await check("old files keep every value, and have a verdict's card", async (given) => {
    const { page, open, card } = given;
    await open(url, { run: "old/s" });
    await shows(card("Verdict"), /No verdict.*no events to judge by/i);
    await page.getByRole("link", { name: "Chart" }).click(HUMAN);
    await page.getByRole("button", { name: "Show all 40" }).click(HUMAN);
    await shows(card("Visits"), /land0 -1 land1 0 .*land39 38/);
    await page.getByRole("link", { name: "Timeline" }).click(HUMAN);
    await shows(page.locator("main"), /Not measured.*no events/);
  });

  await check("a view without data says how to record it", async ({ page, open }) => {
    for (const address of [url, report(join(logdir, "tf"))]) {
      await open(address, address === url ? { run: "tf" } : {});
      const absent = page.getByRole("navigation", { name: "Not recorded" });
      await absent.getByRole("link", { name: "Memory profile" }).click(HUMAN);
      await shows(page.locator("main"), /Not measured.*TF_CPU_ALLOCATOR_USE_BFC=true/);
    }
  });

  await check("a long report keeps its slowest step, and says what it is", async (given) => {
    const { page, open, card } = given;
    const folder = join(scratch(), "long-job");
    const scopes = (step) => ({ forward: step === 10_777 ? 900 : step === 5 ? 200 : 100 });
    writeTrace(join(folder, "w.trace.json"), steps(11_000, scopes));
    await open(report(folder));
    await shows(page.locator("header"), /^long-job 1 host/);
    await shows(card("The slowest step beside a typical one"), /Slowest: train 10777 900 µs/);
    await open(report(folder, "--steps=3:9", "--tool=timeline"));
    await shows(page.locator("header"), /Tables: only steps 3 to 9/);
    await shows(page.locator("nav [aria-current]"), /Timeline/);
    assert.doesNotMatch(await page.locator("main").innerText(), /totals|range/i);
    await page.getByRole("button", { name: "Keys" }).click(HUMAN);
    assert.doesNotMatch(await shows(page.getByRole("dialog"), /zoom/), /totals/);
  });

  await check("Before is the earlier capture, and no death", async ({ page, open, card }) => {
    const logs = scratch();
    const damaged = [{ name: "lost", status: "timed_out" }];
    addCapture(logs, 1, 1000, { name: "plain Adam", workers: damaged });
    addCapture(logs, 2, 5000, { trigger: { kind: "death", reason: "w raised" } });
    addCapture(logs, 3, 270, { name: "fused Adam" });
    const address = await serve(context, logs);
    for (const second of [1, 3]) {
      await open(address, { run: `2026_01_01_00_00_0${second}`, view: "compare" });
      await shows(card("Change"), /^Faster: .* -73\.0%/);
      await shows(page.locator("main"), /^Before \S+ plain Adam After \S+ fused Adam/);
      await shows(page.locator(".warnings"), /Part of Before .* lost is missing/);
    }
    await page.getByRole("button", { name: "Swap" }).click(HUMAN);
    await shows(page.locator("main"), /Before is the later capture.*Part of After.*Slower/);
    await page.getByRole("button", { name: /^Before 2026/ }).click(HUMAN);
    await page.getByLabel("Search runs").fill("death");
    await shows(page.getByRole("listbox"), /^\S+_02 death .* w raised$/);
  });

  await check("a mistyped logdir is named as that", async ({ page, open }) => {
    await open(await serve(context, join(logdir, "lgos")));
    await shows(page.locator("main"), /The folder does not exist.*lgos/);
  });

  await check(
    "a view comes back with the server",
    async ({ page, open, card }) => {
      await open(url, { run: "ddp" });
      await page.route("**/api/**", (route) => route.abort());
      await page.getByRole("link", { name: "Events" }).click(HUMAN);
      await shows(page.getByRole("alert"), /does not answer/);
      await page.unrouteAll();
      await shows(card("Events"), /rows/);
      await page.getByText("does not answer").waitFor({ state: "detached" });
    },
    { expectedFault: /ERR_FAILED/ },
  );

  await check("the steps' figures are those of their bars", async ({ open, card }) => {
    await open(url, { run: "gpu" });
    // The host's own markers have a median of 1.84 ms, and one of 174 ms.
    await shows(card("Steps"), /as the device completed them.* p50 21\.1 ms .* max 23\.7 ms/);
    await shows(card("The slowest step beside a typical one"), /192 23\.7 ms.* 21\.1 ms/);
  });

  await check("the ledger is one bar, above the step once mended", async ({ open, card }) => {
    await open(url, { run: "ddp" });
    const ledger = card("Who owns a step's time");
    const text = await shows(
      ledger,
      /mean of 2 hosts.*Once mended .* Straggler on worker1: .* less/,
    );
    const [now, mended] = /([\d.]+) ms Once mended ([\d.]+) ms/.exec(text).slice(1).map(Number);
    const widthOf = async (selector) => (await ledger.locator(selector).last().boundingBox()).width;
    const drawn = (await widthOf(".kept")) / (await widthOf(".ledger-bar"));
    assert.ok(Math.abs(drawn - mended / now) < 0.01, `${drawn} of ${text}`);
  });
});
