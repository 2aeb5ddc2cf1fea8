import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { settled } from "./browser.mjs";
import { addRecordings, checker, scratch, serve, shows, span, writeTrace } from "./support.mjs";
import { pointOf, US, windowOf } from "./timeline.mjs";

/** 1,000 µs, with a launch, its kernel and a counter, and one tiny event among a thousand. */
function writeKnownTrace(path) {
  const name = (tid, text) => ({ ph: "M", name: "thread_name", pid: 1, tid, args: { name: text } });
  const dust = Array.from({ length: 1000 }, (_, index) =>
    span(index === 700 ? "needle" : "hay", 500 + index / 1000, 0.001, { tid: 2 }),
  );
  writeTrace(path, [
    name(1, "main"),
    name(2, "helper"),
    span("outer", 0, 1000, { args: { batch: 32 } }),
    span("left", 100, 300),
    span("cudaLaunchKernel", 600, 200, { cat: "cuda_runtime", args: { correlation: 5 } }),
    span("gemm", 850, 100, { cat: "kernel", pid: 0, tid: 7, args: { correlation: 5, stream: 7 } }),
    ...dust,
    ...[0, 500].map((ts) => ({ ph: "C", name: "queue", pid: 1, ts, args: { depth: ts / 100 } })),
  ]);
}

test("timeline", async (context) => {
  const logdir = scratch();
  addRecordings(logdir);
  writeKnownTrace(join(logdir, "known/w.pt.trace.json"));
  const check = await checker(context);
  const url = await serve(context, logdir);
  const known = { run: "known", view: "timeline", time: `0_${1000 * US}` };

  const picture = (page) =>
    page.getByRole("img", { name: "Tracks", exact: true }).evaluate((canvas) => canvas.toDataURL());
  const timeShown = (page) => page.getByLabel("Time shown");

  await check(
    "a click or the arrows select an event, and its flow leads on",
    async ({ page, open, card }) => {
      await open(url, known);
      await page.mouse.click(...(await pointOf(page, "main", 0.25, 1)));
      await shows(card("Selected event"), /^left.*duration 300 µs start 100\.000 µs.*inside outer/);
      await page.keyboard.press("ArrowUp");
      await shows(card("Selected event"), /^outer.*batch 32/);
      await page.mouse.click(...(await pointOf(page, "main", 0.25, 1)));
      await shows(card("Selected event"), /^left/);
      await page.keyboard.press("ArrowRight");
      await shows(card("Selected event"), /^cudaLaunchKernel.*leads to gemm/);
      await page.getByRole("button", { name: "gemm" }).click();
      await shows(card("Selected event"), /^gemm.*caused by cudaLaunchKernel/);
      await page.keyboard.press("Escape");
      await settled(page);
      const plain = await picture(page);
      await page.getByRole("button", { name: "Flow arrows" }).click();
      await settled(page);
      assert.notEqual(await picture(page), plain);
      await page.mouse.move(...(await pointOf(page, "queue", 0.75)));
      await shows(page.getByRole("tooltip"), /value 5/);
    },
  );

  await check(
    "the wheel, a drag, the keys and the minimap move it",
    async ({ page, open, place }) => {
      await open(url, known);
      const moved = async (action) => {
        const before = place().time;
        await action();
        await page.waitForURL(() => place().time !== before);
        return windowOf(place());
      };
      const [x, y] = await pointOf(page, "main", 0.5);
      await page.mouse.move(x, y);
      const zoomed = await moved(() => page.mouse.wheel(0, -400));
      assert.ok(zoomed.length < 400 && Math.abs(zoomed.begin + zoomed.end - 1000) < 5);
      const dragged = await moved(async () => {
        await page.mouse.down();
        await page.mouse.move(x - 200, y);
        await page.mouse.up();
      });
      assert.ok(
        dragged.begin > zoomed.begin + 30 && Math.abs(dragged.length - zoomed.length) < 0.01,
      );
      assert.ok((await moved(() => page.keyboard.press("a"))).begin < dragged.begin);
      assert.ok((await moved(() => page.keyboard.press("w"))).length < dragged.length);
      const minimap = page.getByRole("img", { name: "Minimap" });
      assert.ok((await moved(() => minimap.click({ position: { x: 5, y: 5 } }))).begin < 0);
      await page.keyboard.press("0");
      await shows(timeShown(page), /^1\.04 ms shown/);
    },
  );

  await check("a search reaches one event among merged ones", async ({ page, open, card }) => {
    await open(url, known);
    await page.mouse.move(...(await pointOf(page, "helper", 0.5005)));
    await shows(page.getByRole("tooltip"), /^1,000 events/);
    await page.keyboard.press("/");
    await page.keyboard.type("needle");
    await page.keyboard.press("Enter");
    await shows(card("Selected event"), /^needle.*duration 1\.00 ns start 500\.700 µs/);
    await page.waitForURL(/event=/);
    await open(page.url());
    await shows(timeShown(page), /^31\.0 ns shown/);
    await page.mouse.move(...(await pointOf(page, "helper", 0.5)));
    await shows(page.getByRole("tooltip"), /^needle/);
  });

  await check("next and previous go through every host", async ({ page, open }) => {
    await open(url, { run: "ddp", view: "timeline", find: "gloo:all_reduce" });
    await shows(page.getByLabel("Matches"), /^24 matches/);
    for (const [button, position] of [
      ["Next", 1],
      ["Next", 2],
      ["Previous", 1],
      ["Previous", 24],
    ]) {
      await page.getByRole("button", { name: `${button} match` }).click();
      await shows(page.getByLabel("Matches"), new RegExp(`^${position} of 24`));
    }
    await shows(page.locator(".pinned"), /^Steps worker0 Steps worker1$/);
  });

  await check("a range gives its totals", async ({ page, open, card }) => {
    await open(url, known);
    await page.keyboard.down("Shift");
    await page.mouse.move(...(await pointOf(page, "main", 0.05)));
    await page.mouse.down();
    await page.mouse.move(...(await pointOf(page, "helper", 0.55)));
    await page.mouse.up();
    await shows(card("Selected range"), /3 rows.*left w Host 1 300 µs.*hay w Host 999 999 ns/);
  });

  await check("folds and pins are kept in the address", async ({ page, open }) => {
    await open(url, known);
    const main = page.locator(".lane", { hasText: "main" });
    const { height } = await main.boundingBox();
    await page.getByRole("button", { name: "main", exact: true }).click();
    await page.getByRole("button", { name: "Pin helper" }).click();
    await page.waitForURL(/fold=.*pin=/);
    await open(page.url());
    assert.equal((await main.boundingBox()).height, height - 18);
    await shows(page.locator(".pinned"), /helper/);
  });
});
