// The tables' and pictures' controls and links, used as a hand would.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { settled } from "./browser.mjs";
import { addRecordings, checker, scratch, serve, shows, span, writeTrace } from "./support.mjs";

const HUMAN = { delay: 90 };
const kernelName = (functor) =>
  `void at::native::vectorized_elementwise_kernel<4, at::native::${functor}<float> >(int)`;

function writeGpuTrace(path) {
  const kernel = (name, ts, dur) =>
    span(name, ts, dur, { cat: "kernel", pid: 0, tid: 7, args: { grid: [dur, 1, 1] } });
  const blocks = Array.from({ length: 50 }, (_, index) => ({
    ph: "i",
    name: "[memory]",
    pid: 1,
    tid: 1,
    ts: 1_640_000 + 10 * index,
    args: { Bytes: 1024, Addr: index, "Total Allocated": 1024 * (index + 1) },
  }));
  const kernels = [kernel(kernelName("Add"), 1, 600), kernel(kernelName("Fill"), 700, 100)];
  const noFlops = span("fusion", 1, 5, { args: { hlo_op: "fusion" } });
  writeTrace(path, [noFlops, ...kernels, kernel(kernelName("Add"), 900, 40), ...blocks]);
}

async function drag(page, from, across) {
  await page.mouse.move(from.x, from.y);
  await page.mouse.down();
  await page.mouse.move(from.x + across, from.y, { steps: 8 });
  await page.mouse.up();
}

async function middleOf(locator) {
  await locator.scrollIntoViewIfNeeded();
  const { x, y, width, height } = await locator.boundingBox();
  return { x: x + width / 2, y: y + height / 2 };
}

test("controls", async (context) => {
  const logdir = scratch();
  addRecordings(logdir);
  writeGpuTrace(join(logdir, "gpu/w.pt.trace.json"));
  const calls = [span("a", 1, 10), span("b", 2, 5), span("c", 3, 1), span("b", 20, 3)];
  writeTrace(join(logdir, "tree/w.trace.json"), calls);
  const counter = {
    ph: "C",
    name: "host.network_received_bytes_per_second",
    pid: 1,
    ts: 1,
    args: { value: 888e6 },
  };
  writeTrace(join(logdir, "counter/w.trace.json"), [...calls, counter]);
  const check = await checker(context);
  const url = await serve(context, logdir);
  const rowsIn = (region) => region.getByRole("rowgroup").getByRole("row");

  await check("kernels have short names, and a bar leads to its own", async (given) => {
    const { page, open, card } = given;
    await open(url, { run: "gpu", view: "kernel_stats" });
    await shows(card("Top kernels"), /Add, float, 4 \(vec.* Fill, float, 4 \(vec/);
    await shows(rowsIn(card("Kernels and copies")).last(), /^Fill, float, 4/);
    await card("Top kernels").locator(".stack").last().click(HUMAN);
    await shows(page.getByRole("region", { name: "Selected event" }), /Fill.*100 µs/);
  });

  await check("a launch configuration leads to its own runs", async ({ page, open, card }) => {
    await open(url, { run: "gpu", view: "kernel_stats" });
    await card("By op and launch configuration").getByRole("link").last().click(HUMAN);
    await shows(page.getByRole("region", { name: "Selected event" }), /Add.*40\.0 µs/);
  });

  await check("a column is as wide as it is dragged", async ({ page, open, card }) => {
    await open(url, { run: "gpu", view: "kernel_stats" });
    const table = card("Kernels and copies");
    const width = async () => (await table.getByRole("cell").first().boundingBox()).width;
    const before = await width();
    await drag(page, await middleOf(table.getByLabel("Resize Name")), -120);
    await settled(page);
    assert.ok(Math.abs((await width()) - (before - 120)) <= 2);
  });

  await check("a column is wide enough for its numbers", async ({ open, card }) => {
    await open(url, { run: "counter", view: "counters" });
    await shows(card("Counters"), /888M/);
    const cut = await card("Counters")
      .getByRole("cell")
      .evaluateAll((all) => all.filter((one) => one.scrollWidth > one.clientWidth).length);
    assert.equal(cut, 0);
  });

  await check("an owner of the critical path leads to its pieces", async ({ open, card }) => {
    await open(url, { run: "ddp", view: "critical_path" });
    await card("Who owns the path").getByRole("link", { name: "script" }).click(HUMAN);
    const pieces = card("The longest path through a step").getByRole("rowgroup");
    await shows(pieces, /^(?!.*compute).* forward script /);
  });

  await check("a sort or a filter goes back to the top", async ({ page, open, card }) => {
    await open(url, { run: "ddp", view: "events" });
    const list = card("Events").locator(".table-scroll");
    const changes = [
      () =>
        page
          .getByRole("button", { name: /^Count/ })
          .first()
          .click(HUMAN),
      () => page.getByLabel("Filter Events").pressSequentially("a", HUMAN),
    ];
    for (const change of changes) {
      await list.evaluate((one) => one.scrollTo(0, 300));
      assert.equal(await list.evaluate((one) => one.scrollTop), 300);
      await change();
      await settled(page);
      assert.equal(await list.evaluate((one) => one.scrollTop), 0);
    }
  });

  await check("a step range narrows each view, and names its download", async (given) => {
    const { page, open, card } = given;
    await open(url, { run: "ddp", host: "worker0" });
    await page.getByLabel("Step range").pressSequentially("6:8", HUMAN);
    await page.keyboard.press("Enter");
    await shows(card("Steps"), /steps 3 mean/);
    await page.getByRole("link", { name: "Events" }).click(HUMAN);
    await shows(card("Events"), / forward 3 /);
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      card("Events").getByText("CSV").click(HUMAN),
    ]);
    assert.equal(download.suggestedFilename(), "ddp-worker0-steps_6_8-events.csv");
  });

  await check("the call tree folds, and a row leads to its own calls", async (given) => {
    const { page, open } = given;
    await open(url, { run: "tree", view: "call_tree" });
    const tree = page.getByRole("rowgroup");
    await page.getByRole("button", { name: "Fold b" }).click(HUMAN);
    await shows(tree, /^a [^c]* b [^c]* b [^c]*$/);
    await page.waitForURL(/fold/);
    await open(page.url());
    await shows(tree, /^a [^c]* b [^c]* b [^c]*$/);
    await page.getByRole("button", { name: "Unfold all" }).click(HUMAN);
    await page.getByRole("button", { name: "Fold all" }).click(HUMAN);
    await shows(tree, /^a [^bc]* b [^bc]*$/);
    await tree.getByRole("link", { name: "b", exact: true }).click(HUMAN);
    await shows(page.getByRole("region", { name: "Selected event" }), /^b .*3\.00 µs/);
  });

  await check("the peak rates keep the focus, and are remembered", async (given) => {
    const { page, open, card } = given;
    await open(url, { run: "jax/one", view: "op_profile" });
    await page.getByLabel("peak TFLOP/s").click(HUMAN);
    await page.keyboard.type("2", HUMAN);
    await page.keyboard.press("Tab");
    await page.keyboard.type("5", HUMAN);
    await settled(page);
    await page.keyboard.type("0\n", HUMAN);
    await shows(card("Roofline"), /bound by memory.*bound by compute.*2 TFLOP\/s, 50 GB\/s/);
    await open(url, { run: "jax/one", view: "op_profile" });
    await shows(card("Roofline"), /50 GB\/s.*ynn_fusion.*Left out: \d+ of \d+ ops, with [\d.]+%/);
    const dot = card("Roofline").getByRole("link").last();
    const name = await dot.getAttribute("aria-label");
    await dot.click(HUMAN);
    await shows(page.getByRole("region", { name: "Selected event" }), new RegExp(`^${name} `));
    await open(url, { run: "gpu", view: "op_profile" });
    await shows(card("Roofline"), /Left out: 1 of 1 ops.*The longest: fusion/);
    assert.equal(await page.getByLabel("peak GB/s").inputValue(), "");
  });

  await check("the roofline's labels cover no dot and no other label", async (given) => {
    const { open, card } = given;
    await open(url, { run: "jax/one", view: "op_profile", peak_tflops: 2, peak_gbps: 50 });
    const boxesOf = (selector) =>
      card("Roofline")
        .locator(selector)
        .evaluateAll((all) => all.map((one) => one.getBoundingClientRect().toJSON()));
    const [labels, dots] = [await boxesOf(".op-label"), await boxesOf(".op")];
    const overlap = (a, b, low, high) => Math.min(a[high], b[high]) - Math.max(a[low], b[low]) > 3;
    assert.ok(labels.length >= 3);
    for (const label of labels) {
      const met = [...labels, ...dots].filter(
        (other) => overlap(label, other, "left", "right") && overlap(label, other, "top", "bottom"),
      );
      assert.deepEqual(met, [label]);
    }
  });

  await check("a cell of the heat map leads to its host's step", async (given) => {
    const { page, open, place } = given;
    await open(url, { run: "ddp", view: "pod_viewer" });
    const map = page.getByRole("img", { name: "Heat map" });
    await map.click({ position: { x: 160, y: 40 }, ...HUMAN });
    await shows(page.getByRole("region", { name: "Selected event" }), /ProfilerStep 5 .*worker1/);
    assert.equal(place().view, "timeline");
  });

  await check("the memory chart's zoom outlasts a reload, and no label repeats", async (given) => {
    const { page, open } = given;
    await page.addInitScript(() => {
      const { prototype } = globalThis.CanvasRenderingContext2D;
      const { fillText, clearRect } = prototype;
      prototype.clearRect = function (...place) {
        this.canvas.labels = [];
        clearRect.apply(this, place);
      };
      prototype.fillText = function (text, ...place) {
        this.canvas.labels?.push(text);
        fillText.call(this, text, ...place);
      };
    });
    const chart = page.getByRole("img", { name: "Memory over time" });
    const times = async () => {
      await settled(page);
      const labels = await chart.locator("canvas").evaluate((canvas) => canvas.labels);
      return labels.filter((label) => label.endsWith(" s"));
    };
    await open(url, { run: "gpu", view: "memory_profile" });
    const whole = await times();
    await drag(page, await middleOf(chart), 200);
    await page.waitForURL(/zoom=/);
    const zoomed = await times();
    assert.notDeepEqual(zoomed, whole);
    for (const labels of [whole, zoomed]) {
      assert.ok(labels.length > 3 && new Set(labels).size === labels.length, labels.join());
    }
    await open(page.url());
    assert.deepEqual(await times(), zoomed);
    await chart.dblclick(HUMAN);
    assert.deepEqual(await times(), whole);
  });
});
