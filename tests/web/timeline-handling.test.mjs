// The timeline in the hand: links into it, clicks at a human's speed, keys, and its tracks.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { gunzipSync } from "node:zlib";
import { settled } from "./browser.mjs";
import {
  checker,
  DATA,
  scratch,
  serve,
  shows,
  span,
  STEPSCOPE,
  write,
  writeTrace,
} from "./support.mjs";
import { drag, laneOf, lanesShown, pointOf, US, windowOf } from "./timeline.mjs";

const START_UP = 9000;
const STEP = 100;
const STEPS = 10;
const LONG_NAME = `void at::native::kernel<${"float, ".repeat(60)}`;

/** Ten steps after a long start-up. Each has two ops, whose kernels differ only at the end. */
function writeHost(logdir, rank, threads, host = `worker${rank}`) {
  const named = (tid, name) => ({ ph: "M", name: "thread_name", pid: 1, tid, args: { name } });
  const launched = (op, kernel, at, correlation) => [
    span(op, at, 10, { cat: "cpu_op" }),
    span("cudaLaunchKernel", at + 2, 4, { cat: "cuda_runtime", args: { correlation } }),
    span(kernel, at + 20, 20, { cat: "kernel", pid: 0, tid: 7, args: { correlation, device: 0 } }),
  ];
  const starts = Array.from({ length: STEPS }, (_, step) => START_UP + STEP * step);
  const traceEvents = [
    named(1, "main"),
    span("PyTorch Profiler (0)", 0, 10000, { cat: "Trace", pid: "Spans", tid: "PyTorch Profiler" }),
    { ph: "i", s: "g", name: "Record Window End", pid: "", tid: "", ts: 10000 },
    ...starts.flatMap((at, step) => [
      span(`ProfilerStep#${step}`, at, STEP, { cat: "user_annotation" }),
      ...launched("aten::add", `${LONG_NAME}add>()`, at + 10, 2 * step + 1),
      ...launched("aten::add_", `${LONG_NAME}add_>()`, at + 50, 2 * step + 2),
    ]),
    ...Array.from({ length: threads }, (_, index) => [
      named(100 + index, `pool-${index}-`),
      ...starts.map((at) => span(`job ${index}`, at + 30, 40, { tid: 100 + index })),
    ]).flat(),
  ];
  const trace = JSON.stringify({ distributedInfo: { rank }, traceEvents });
  write(join(logdir, `${host}.pt.trace.json`), trace);
}

test("the timeline in the hand", async (context) => {
  const logdir = scratch();
  writeHost(join(logdir, "one"), 0, 40);
  for (let rank = 0; rank < 2; rank++) writeHost(join(logdir, "two"), rank, 1);
  for (let rank = 0; rank < 12; rank++) writeHost(join(logdir, "many"), rank, 12);
  for (let rank = 0; rank < 2; rank++) {
    writeHost(join(logdir, "named"), rank, 1, `a-long-name-of-a-node-${rank}.cluster.example`);
  }
  write(
    join(logdir, "xla/w.xplane.pb"),
    gunzipSync(readFileSync(join(DATA, "jax-gpu.xplane.pb.gz"))),
  );
  const onStream = (tid) =>
    span("copy", 0, tid, { cat: "kernel", pid: 0, tid, args: { device: 0 } });
  writeTrace(join(logdir, "streams/w.pt.trace.json"), [
    span("aten::copy_", 0, 50, { cat: "cpu_op" }),
    ...Array.from({ length: 40 }, (_, index) => onStream(index + 1)),
  ]);
  const check = await checker(context);
  const url = await serve(context, logdir);
  const firstStep = `${START_UP * US}_${(START_UP + STEP) * US}`;
  const one = { run: "one", view: "timeline", time: firstStep };
  const two = { ...one, run: "two" };
  const button = (page, name) => page.getByRole("button", { name, exact: true }).first();
  const press = (page, name) => button(page, name).click({ delay: 80 });
  const click = async (page, ...where) =>
    page.mouse.click(...(await pointOf(page, ...where)), { delay: 80 });
  const scrollOf = (page) => page.locator(".pane:not(.pinned)").evaluate((pane) => pane.scrollTop);

  await check("it opens on the steps, without the profiler's leftovers", async ({ page, open }) => {
    await open(url, { run: "two", view: "timeline" });
    await shows(page.getByLabel("Time shown"), /^(9\d\d µs|1\.0\d ms) shown/);
    assert.doesNotMatch(await lanesShown(page), /Spans|PyTorch/);
    await press(page, "4 hidden");
    await page.getByLabel("Filter tracks").fill("spans");
    await shows(
      page.locator(".pane:not(.pinned)"),
      /^Spans worker0 PyTorch Profiler Spans worker1/,
    );
    await press(page, "Show all");
    await shows(page.getByLabel("Time shown"), /^10\.4 ms shown/);
  });

  await check("a row's link selects its own events", async ({ page, open, card }) => {
    await open(url, { run: "two", view: "op_stats" });
    const row = card("Ops")
      .getByRole("row")
      .filter({ hasText: /aten::add(?!_).*Device/ });
    await row.getByRole("link").click({ delay: 80 });
    await shows(card("Selected event"), /, add>\(\).*duration 20\.0 µs op aten::add start/);
    await shows(page.getByLabel("Matches"), /^\d of 20$/);
    await shows(page.getByLabel("Time shown"), /^100 µs shown/);

    // The selected kernel is in the middle, and the other op's begins where this ends.
    await settled(page);
    const opacityAt = async (share) => {
      const [x, y] = await pointOf(page, "Stream 7", share);
      return page.getByRole("img", { name: "Tracks", exact: true }).evaluate(
        (canvas, at) => {
          const { left, top } = canvas.getBoundingClientRect();
          return canvas.getContext("2d").getImageData(at.x - left, at.y - top, 1, 1).data[3];
        },
        { x, y: y + 6 },
      );
    };
    assert.equal(await opacityAt(0.51), 255);
    assert.ok((await opacityAt(0.91)) > 0 && (await opacityAt(0.91)) < 100);

    await open(url, { run: "two", view: "kernel_stats" });
    await card("Kernels and copies").getByRole("link").last().click({ delay: 80 });
    await shows(page.getByLabel("Matches"), /^\d of 20$/);
    assert.ok(page.url().length < 700);
  });

  await check("a host's step leads to that host's tracks", async ({ page, open, card }) => {
    await open(url, { run: "many", view: "timeline", is: "step", step: 4, on: "worker9" });
    await shows(card("Selected event"), /^ProfilerStep 4.*Steps on worker9/);
    await shows(page.getByLabel("Time shown"), /^120 µs shown/);
    await shows(page.locator(".pinned"), /^Steps worker9$/);
    await settled(page);
    assert.match(await lanesShown(page), /^Device 0 worker9 .* worker9 main pool-0-/);
  });

  await check("a click moves nothing, so a double click zooms", async ({ page, open, card }) => {
    for (const pool of [2, 17]) {
      await open(url, one);
      const lane = `pool-${pool}-`;
      const point = await pointOf(page, lane, 0.5);
      assert.equal(point[1] > 768 * 0.75, pool === 17, "only this one is where the panel opens");
      // The page's clock is stopped, so that no load can stretch the pause between the clicks.
      await page.clock.install();
      await page.clock.pauseAt(Date.now() + 60_000);
      const answered = page.waitForResponse(/api\/event/);
      await page.mouse.click(...point, { delay: 80 });
      await page.clock.runFor(150);
      await (await answered).finished();
      await page.clock.runFor(150);
      assert.deepEqual(await pointOf(page, lane, 0.5), point);
      await page.mouse.down({ clickCount: 2 });
      await page.mouse.up({ clickCount: 2 });
      await page.clock.resume();
      await shows(card("Selected event"), new RegExp(`^job ${pool} `));
      await shows(page.getByLabel("Time shown"), /^48\.0 µs shown/);
      await settled(page);
      assert.match(await lanesShown(page), new RegExp(`pool-${pool}-`));
    }
  });

  await check("the address restores a scroll, a pan and a fold", async (given) => {
    const { page, open, card, place } = given;
    await open(url, one);
    await click(page, "main", 0.14, 2);
    await shows(card("Selected event"), /^cudaLaunchKernel/);
    await press(page, "main");
    await drag(page, await pointOf(page, "pool-8-", 0.9), await pointOf(page, "pool-1-", 0.1));
    await page.waitForURL(() => place().time !== firstStep && Number(place().scroll) > 150);
    const state = async () => {
      await shows(card("Selected event"), /^cudaLaunchKernel/);
      await settled(page);
      return [await lanesShown(page), await scrollOf(page), windowOf(place()), place().fold];
    };
    await page.waitForFunction(() =>
      location.hash.includes(`scroll=${document.querySelectorAll(".pane")[1].scrollTop}`),
    );
    const before = await state();
    assert.ok(before[2].begin > START_UP + 20, "the selection is out of sight");
    await open(page.url());
    assert.deepEqual(await state(), before);
  });

  await check("the arrows cross into Steps, and go on past the window", async (given) => {
    const { page, open, card, place } = given;
    await open(url, two);
    await click(page, "Stream 7", 0.4);
    await shows(card("Selected event"), /op aten::add /);
    await page.keyboard.press("ArrowUp");
    await shows(card("Selected event"), /^ProfilerStep 0.*Steps on worker1/);
    for (let step = 0; step < 7; step++) await page.keyboard.press("ArrowRight", { delay: 30 });
    await shows(card("Selected event"), /^ProfilerStep 7/);
    await page.waitForURL(() => windowOf(place()).end > START_UP + 7 * STEP);
    await page.keyboard.press("ArrowDown");
    await shows(card("Selected event"), /^void.*start 9\.7\d+ ms.*on worker0/);
  });

  await check("[ and ] follow a flow, and zoom", async ({ page, open, card }) => {
    await open(url, two);
    await click(page, "Stream 7", 0.4);
    await shows(card("Selected event"), /caused by cudaLaunchKernel/);
    await page.keyboard.press("[");
    await shows(card("Selected event"), /^cudaLaunchKernel.*inside aten::add /);
    await shows(page.getByLabel("Time shown"), /^20\.0 µs shown/);
    await page.keyboard.press("]");
    await shows(card("Selected event"), /^void/);
    await shows(page.getByLabel("Time shown"), /^100 µs shown/);
    await press(page, "aten::add");
    await shows(card("Selected event"), /^aten::add /);
  });

  await check("a pinned track keeps the focus, its host and its arrows", async ({ page, open }) => {
    await open(url, two);
    const pin = laneOf(page, "Stream 7").getByRole("button", { name: /^Pin/ });
    await pin.focus();
    await page.keyboard.press("Enter");
    await shows(page.locator(".pinned"), /Device 0 .*7 worker0$/);
    assert.equal(await page.locator(".pinned .pin:focus").count(), 1);
    const host = page.locator(".pinned .muted").last();
    assert.ok(await host.evaluate((name) => name.scrollWidth <= name.clientWidth));
    const pictures = async () => {
      await settled(page);
      return page.locator(".pane canvas").evaluateAll((all) => all.map((c) => c.toDataURL()));
    };
    await page.getByLabel("Filter tracks").fill("worker0 main");
    const plain = await pictures();
    await press(page, "Flow arrows");
    for (const [index, picture] of (await pictures()).entries()) {
      assert.ok(picture !== plain[index], `pane ${index} has no arrows`);
    }
  });

  await check("names keep what tells chips and hosts apart", async ({ page, open }) => {
    await open(url, { run: "named", view: "timeline" });
    await shows(page.locator(".pinned"), /^Steps a-long-name-of-a-node-0 Steps \S+-node-1$/);
    const isEndInSight = (host) => {
      const { right } = host.getBoundingClientRect();
      return (
        host.scrollWidth > host.clientWidth &&
        host.firstChild.getBoundingClientRect().right <= right + 1
      );
    };
    assert.ok(await page.locator(".pinned .muted").last().evaluate(isEndInSight));
    await open(url, { run: "xla", view: "timeline" });
    assert.match(await lanesShown(page), /^GPU:0 Stream/);
  });

  await check("a device's rare streams do not crowd out the threads", async ({ page, open }) => {
    await open(url, { run: "streams", view: "timeline" });
    const busiest = "Stream 35 Stream 36 Stream 37 Stream 38 Stream 39 Stream 40";
    const order = `^Device 0 ${busiest} Process 1 Thread 1 Device 0, the rest Stream 1 Stream 2 `;
    assert.match(await lanesShown(page), new RegExp(order));
  });

  await check("after the Host menu, W zooms", async ({ page, open, place }) => {
    await open(url, two);
    const menu = page.getByLabel("Host", { exact: true });
    await menu.focus();
    await page.keyboard.press("ArrowDown");
    await shows(page.locator(".pinned"), /^Steps$/);
    await page.keyboard.press("w", { delay: 80 });
    await page.waitForURL(() => place().time !== firstStep);
    assert.equal(await menu.inputValue(), "worker0");
  });

  await check("tracks are filtered, hidden, moved and all folded", async ({ page, open }) => {
    await open(url, one);
    const pane = page.locator(".pane:not(.pinned)");
    await page.getByLabel("Filter tracks").pressSequentially("pool-3", { delay: 40 });
    await shows(pane, /^Process.* pool-3- pool-30- pool-31- /);
    await press(page, "Hide pool-30-");
    const middleOf = async (name) => {
      const { x, y, width, height } = await button(page, name).boundingBox();
      return [x + width / 2, y + height / 2];
    };
    await drag(page, await middleOf("Move pool-33-"), await middleOf("Move pool-3-"));
    await shows(pane, / pool-33- pool-3- pool-31- pool-32- pool-34-/);
    await button(page, "Move pool-33-").focus();
    for (let moves = 0; moves < 2; moves++) await page.keyboard.press("ArrowDown", { delay: 80 });
    const order = / pool-3- pool-31- pool-33- pool-32- pool-34-/;
    await shows(pane, order);
    await page.waitForFunction(() => /order=\d+\.\d+\.\d+/.test(location.hash));
    await page.getByRole("link", { name: "Timeline" }).hover();
    await page.getByLabel("Time shown").click();
    await open(page.url());
    await shows(pane, order);

    await page.getByLabel("Filter tracks").fill("");
    await press(page, "Fold all");
    await shows(pane, /^Device 0 Process( \d+)?$/);
    await press(page, "Unfold all");
    await shows(pane, /pool-0-/);
  });

  await check("the names and the panel are resized, and stay so", async ({ page, open, card }) => {
    await open(url, { ...one, range: firstStep });
    const sizes = async () => [
      (await laneOf(page, "main").boundingBox()).width,
      (await card("Selected range").boundingBox()).height,
    ];
    const [width, height] = await sizes();
    for (const [name, across, down] of [
      ["Width of the names", 100, 0],
      ["Height of the panel", 0, -60],
    ]) {
      const box = await page.getByRole("separator", { name }).boundingBox();
      const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
      await drag(page, [x, y], [x + across, y + down]);
    }
    await open(page.url());
    assert.deepEqual((await sizes()).map(Math.round), [width + 100, Math.round(height) + 60]);
    await click(page, "main", 0.55, 1);
    await shows(card("Selected event"), /^aten::add_/);
  });

  await check("a range is on the tracks that its drag crossed", async ({ page, open, card }) => {
    await open(url, two);
    await page.keyboard.down("Shift");
    await drag(page, await pointOf(page, "main", 0.05), await pointOf(page, "pool-0-", 0.95));
    await page.keyboard.up("Shift");
    await shows(
      card("Selected range"),
      /on 2 tracks.*4 rows.*job 0 worker0 Host 1 40\.0 µs 40\.0 µs 40\.0 µs 66\.7%/,
    );
    await press(page, "All tracks");
    await shows(card("Selected range"), /on all tracks.*12 rows.*job 0 worker1 Host 1 /);
    await card("Selected range").getByRole("link", { name: "job 0" }).last().click({ delay: 80 });
    await shows(page.getByLabel("Matches"), /^10 matches/);
  });

  await check(
    "a search lists its results, by expression and by argument",
    async ({ page, open, card }) => {
      await open(url, one);
      await page.getByLabel("Search events").pressSequentially("^job (3\\d", { delay: 30 });
      await shows(page.getByLabel("Matches"), /^0 matches/);
      await press(page, "Regular expression");
      await shows(page.getByLabel("Matches"), /^not a regular expression/);
      await page.getByLabel("Search events").fill("^job 3[89]$");
      await press(page, "List the results");
      await shows(card("Search results"), /^20 matches, 800 µs in all.*job 38 worker0 · pool-38-/);
      await card("Search results")
        .getByRole("button", { name: /^job/ })
        .last()
        .click({ delay: 80 });
      await shows(card("Selected event"), /^job 39.*start 9\.930/);
      await settled(page);
      assert.match(await lanesShown(page), /pool-39-/);
      await page.getByLabel("Search events").fill("^correlation=7$");
      await press(page, "Search arguments too");
      await shows(card("Search results"), /^2 matches.*cudaLaunchKernel/);
    },
    { expectedFault: /status of 400/ },
  );

  await check("a saved report follows links and keys too", async ({ page, open, card }) => {
    const report = join(scratch(), "report.html");
    write(report, execFileSync(STEPSCOPE, ["report", join(logdir, "two"), "--format=html"]));
    const address = pathToFileURL(report).href;
    await open(address, { view: "timeline", is: "op", name: "aten::add_", where: "Device" });
    await shows(page.getByLabel("Matches"), /^\d of 20$/);
    await shows(card("Selected event"), /^aten::add_ · /);
    await page.keyboard.press("ArrowLeft");
    await shows(card("Selected event"), /^aten::add · /);
    await open(address, { view: "timeline", is: "step", step: 4, on: "worker1" });
    await shows(card("Selected event"), /^ProfilerStep 4.*Steps on worker1/);
    assert.doesNotMatch(await page.locator("main").innerText(), /totals/i);
  });
});
