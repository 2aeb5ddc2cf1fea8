import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { PATIENCE_MS, settled } from "./browser.mjs";
import * as support from "./support.mjs";

const { addRecordings, checker, DATA, scratch, serve, shows, span, tourViews, write, writeTrace } =
  support;
const MARKUP = '</script><!--<img src=x onerror="document.title=1">';

function writeSampledTrace(path) {
  const thread = { name: "main thread (Python stacks)" };
  const sample = (frame, ts, dur) =>
    ["<module> (train.py:9)", frame, "[asleep]"].map((name) => span(name, ts, dur, { tid: 2 }));
  const steps = Array.from({ length: 12 }, (_, n) => [
    span("train", 40_000 * n, 40_000, { args: { step_num: n } }),
    ...sample("forward (train.py:3)", 40_000 * n, 10_000),
    ...sample("log_metrics (train.py:88)", 40_000 * n + 10_000, 30_000),
  ]);
  writeTrace(path, [
    { ph: "M", name: "thread_name", pid: 1, tid: 2, args: thread },
    ...steps.flat(),
  ]);
}

function writeGpuTrace(path) {
  const kernel = (name, ts, dur, tid) =>
    span(name, ts, dur, { cat: "kernel", pid: 0, tid, args: { stream: tid } });
  const memory = (ts, change, total) => ({
    ph: "i",
    name: "[memory]",
    pid: 1,
    tid: 1,
    ts,
    args: {
      Bytes: change,
      Addr: Math.abs(change),
      "Total Allocated": total,
      "Device Type": 0,
      "Device Id": -1,
    },
  });
  const work = [
    kernel("gemm", 0, 600, 7),
    kernel("ncclKernel_AllReduce", 500, 300, 8),
    kernel("relu", 900, 100, 7),
  ];
  const blocks = [memory(10, 1024, 1024), memory(20, 2048, 3072), memory(30, -1024, 2048)];
  writeTrace(path, [span("aten::mm", 0, 100, { cat: "cpu_op" }), ...work, ...blocks]);
}

test("views", async (context) => {
  const logdir = scratch();
  addRecordings(logdir);
  writeGpuTrace(join(logdir, "gpu/w.pt.trace.json"));
  writeTrace(join(logdir, "markup/w.pt.trace.json"), [span(MARKUP, 0, 9), span("=1+1,2", 10, 5)]);
  const many = Array.from({ length: 100_000 }, (_, index) =>
    span(`op${index}_`, index * 200_000, index + 1),
  );
  writeTrace(join(logdir, "many/w.pt.trace.json"), many);
  write(join(logdir, "cut/w.pt.trace.json"), fs.readFileSync(join(DATA, "awkward/cut-short.json")));
  write(
    join(logdir, "bad/plugins/profile/s/w.xplane.pb"),
    fs.readFileSync(join(DATA, "awkward/lfs-pointer.xplane.pb")),
  );
  const chart = {
    cols: [{ label: "Land" }, { label: "Visits" }],
    rows: [{ c: [{ v: "Chile" }, { v: 30 }] }],
  };
  write(join(logdir, "old/plugins/profile/s/google_chart_demo.json"), JSON.stringify(chart));
  writeSampledTrace(join(logdir, "sampled/worker0.trace.json"));
  const check = await checker(context);
  const url = await serve(context, logdir);

  await check("the verdict names a line, and leads to the stacks", async ({ page, open, card }) => {
    await open(url, { run: "sampled" });
    await shows(card("Verdict"), /30 ms a step in log_metrics, train\.py:88/);
    await card("Verdict").getByRole("link", { name: "Python stacks" }).click();
    await page.getByRole("button", { name: "log_metrics (train.py)" }).click();
    await shows(card("Flame graph"), /360 ms/);
    await tourViews(page);
  });

  await check(
    "the overview names the cause, and a bar opens its step",
    async ({ page, open, card }) => {
      await open(url, { run: "ddp" });
      await shows(card("Verdict"), /straggler.*worker1.*Cost per step \d+\.\d ms/i);
      await shows(card("Steps"), /ProfilerStep on worker1.*steps 12 mean 58\.9 ms/);
      await shows(card("The slowest step beside a typical one"), /Slowest: ProfilerStep \d+/);
      await shows(card("Top ops"), /aten::/);
      assert.equal(await page.locator(".chart .step").count(), 12);
      await page.locator(".chart .step rect").first().click();
      await shows(card("Selected event"), /ProfilerStep 5 .*worker1/);
      await page.goBack();
      await page.getByLabel("Host", { exact: true }).selectOption("worker0");
      await shows(card("Steps"), /mean 58\.5 ms/);
    },
  );

  await check("the ledger is drawn, and the timeline marks the path", async (given) => {
    const { page, open, card } = given;
    await open(url, { run: "ddp" });
    await shows(card("Verdict"), /A step 58\.\d ms.*Once mended \d+\.\d ms/);
    await shows(card("Who owns a step's time"), /communication \d+\.\d ms/);
    await open(url, { run: "ddp", view: "timeline" });
    const marked = () =>
      page.locator("canvas").evaluateAll((all) => {
        const style = all[0].ownerDocument.defaultView.getComputedStyle(all[0]);
        const wanted = style.getPropertyValue("--bad").trim();
        const [red, green, blue] = [1, 3, 5].map((at) => parseInt(wanted.slice(at, at + 2), 16));
        return all.some((canvas) => {
          const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
          return data.some(
            (value, at) =>
              at % 4 === 0 && value === red && data[at + 1] === green && data[at + 2] === blue,
          );
        });
      });
    await page.getByRole("button", { name: "Show all" }).waitFor();
    assert.equal(await marked(), false);
    await page.getByRole("button", { name: "Critical path" }).click();
    await page.waitForURL(/time=/);
    const deadline = Date.now() + PATIENCE_MS;
    while (!(await marked())) {
      assert.ok(Date.now() < deadline, "the path was not marked");
      await settled(page);
    }
  });

  await check("a run offers only its own tools, and each displays", async ({ page, open }) => {
    await open(url, { run: "jax/one" });
    const titles = await tourViews(page);
    assert.ok(titles.includes("Memory viewer") && !titles.includes("Kernel statistics"));
    await open(url, { run: "jax/one", view: "kernel_stats" });
    await shows(page.locator("main"), /Not measured.*Capture on a GPU/);
  });

  await check("the pictures show the tables' numbers", async ({ page, open, card }) => {
    await open(url, { run: "ddp", view: "call_tree" });
    await page.getByRole("button", { name: "forward", exact: true }).first().click();
    await shows(card("Flame graph"), /528 ms/);
    await open(url, { run: "ddp", view: "pod_viewer" });
    await shows(card("A mean step on each host"), /worker1 58\.9 ms.*worker0 58\.5 ms/);
    await page.getByRole("img", { name: "Heat map" }).hover({ position: { x: 160, y: 40 } });
    await shows(page.getByRole("tooltip"), /worker1, step 5/);
    await open(url, { run: "ddp", view: "input_pipeline" });
    assert.equal(await page.locator(".chart .step").count(), 12);
    await open(url, { run: "gpu", view: "kernel_stats" });
    await shows(card("Top kernels"), /gemm 600 µs.*ncclKernel_AllReduce 300 µs/);
    await card("Device time").locator(".stack").hover();
    await shows(
      page.getByRole("tooltip"),
      /compute 600 µs.*both at once 100 µs.*communication 200 µs.*idle 100 µs/,
    );
    await open(url, { run: "gpu", view: "memory_profile" });
    await shows(card("Memory over time"), /peak 3\.00 KiB at 20\.0 µs/);
    await open(url, { run: "jax/one", view: "memory_viewer" });
    await shows(card("Buffers at the peak"), /f32\[784,512\] 1\.53 MiB/);
    await open(url, { run: "jax/one", view: "op_profile", peak_tflops: 2, peak_gbps: 50 });
    await shows(card("Roofline"), /2 TFLOP\/s, 50 GB\/s/);
    await open(url, { run: "old/s" });
    await shows(card("Visits"), /Chile 30/);
  });

  await check("a buffer leads to its instruction", async ({ page, open, card }) => {
    await open(url, { run: "jax/one", view: "memory_viewer" });
    await card("Buffers at the peak")
      .getByRole("link", { name: /^p_0_\.1/ })
      .click();
    await shows(page.getByRole("group", { name: "Users" }), /ynn_fusion\.4/);
  });

  await check("live blocks lead to the op that allocated them", async (given) => {
    const { page, open, card, place } = given;
    await open(url, { run: "gpu", view: "memory_profile" });
    await card("Largest at the peak").getByRole("link", { name: "aten::mm" }).click();
    await page.getByRole("img", { name: "Tracks", exact: true }).waitFor();
    assert.equal(place().time, "-100000000_200000000");
  });

  await check("a device's time leads to its host's tracks", async ({ page, open, card, place }) => {
    await open(url, { run: "gpu", view: "kernel_stats" });
    const link = card("Device time").getByRole("link");
    const [host] = (await link.innerText()).split(" · ");
    await link.click();
    await page.getByRole("img", { name: "Tracks", exact: true }).waitFor();
    assert.equal(place().host, host);
  });

  await check("an instruction leads to its neighbours", async ({ page, open }) => {
    await open(url, { run: "jax/one", view: "graph", node: "p_0_.1" });
    await page.getByRole("group", { name: "Users" }).getByText("ynn_fusion.4").click();
    await shows(page.getByRole("group", { name: "Operands" }), /p_0_\.1 parameter f32\[784,512\]/);
  });

  await check("two captures are compared", async ({ open, card }) => {
    await open(url, { run: "ddp", view: "compare", before: "jax/one" });
    await shows(card("Change"), /^Slower: a step took 24 ms and now takes 58\.7 ms/);
    await shows(card("Change by part"), /communication \+30\.0 ms/);
  });

  await check("100,000 rows sort, filter, scroll and download", async ({ page, open, card }) => {
    await open(url, { run: "many", view: "events" });
    const rows = card("Events").getByRole("rowgroup").getByRole("row");
    await shows(card("Events"), /100,000 rows/);
    assert.ok((await rows.count()) < 100);
    await page.locator(".table-scroll").evaluate((list) => list.scrollTo(0, list.scrollHeight));
    await shows(rows.last(), /^op0_ 1 1\.00 µs/);
    await page.keyboard.press("/");
    await page.keyboard.type("op9999");
    for (let clicks = 0; clicks < 2; clicks++)
      await page.getByRole("button", { name: /^Total/ }).click();
    await shows(rows.first(), /^op9999_ 1 10\.0 ms/);
    await page.waitForURL(/sort\.events=-total_us/);
    await open(page.url());
    await shows(card("Events"), /11 of 100,000 rows/);
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByText("CSV").click(),
    ]);
    const lines = fs
      .readFileSync(await download.path(), "utf8")
      .trim()
      .split("\n");
    assert.deepEqual([lines.length, lines[1]], [12, "op9999_,1,10000,10000"]);
  });

  await check("names stay text, in the page, the CSV and a report", async ({ page, open }) => {
    const report = join(scratch(), "report.html");
    write(
      report,
      execFileSync(support.STEPSCOPE, ["report", join(logdir, "markup"), "--format=html"]),
    );
    for (const address of [url, pathToFileURL(report).href]) {
      await open(address, { run: "markup", view: "events" });
      assert.equal(await page.getByRole("cell").first().innerText(), MARKUP);
      assert.equal(await page.locator("img").count(), 0);
      const [download] = await Promise.all([
        page.waitForEvent("download"),
        page.getByText("CSV").click(),
      ]);
      assert.match(fs.readFileSync(await download.path(), "utf8"), /^"'=1\+1,2",1,/m);
    }
  });

  await check("a report needs nothing but itself", async ({ page, open, card }) => {
    const report = join(scratch(), "report.html");
    const options = { maxBuffer: 1 << 26 };
    write(
      report,
      execFileSync(support.STEPSCOPE, ["report", join(logdir, "ddp"), "--format=html"], options),
    );
    const asked = [];
    page.on("request", (sent) => sent.url().startsWith("file:") || asked.push(sent.url()));
    await open(pathToFileURL(report).href);
    await shows(card("Verdict"), /worker1/);
    assert.ok((await tourViews(page)).length >= 7);
    await page.getByRole("link", { name: "Timeline" }).click();
    await page.getByRole("img", { name: "Pinned tracks" }).click({ position: { x: 50, y: 12 } });
    await shows(card("Selected event"), /ProfilerStep 5/);
    assert.deepEqual(asked, []);
  });

  await check("the keys choose a run, a view and the theme", async ({ page, open }) => {
    await open(url, { run: "ddp" });
    await page.keyboard.press("r");
    await page.getByLabel("Search runs").fill("one jax");
    await page.keyboard.press("Enter");
    await shows(page.locator("header"), /jax\/one.*6,190 events/);
    await settled(page);
    await page.keyboard.press("j");
    await shows(page.locator("nav [aria-current]"), /Timeline/);
    await page.keyboard.press("t");
    await page.reload();
    assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");
  });

  await check(
    "damaged, failed and empty each say so",
    async ({ page, open }) => {
      await open(url, { run: "cut" });
      await shows(page.locator(".warnings"), /missing or damaged.*w\.pt\.trace\.json/);
      await open(url, { run: "bad/s" });
      await shows(page.getByRole("alert"), /w\.xplane\.pb.*LFS/);
      const empty = scratch();
      await open(await serve(context, empty));
      await shows(page.locator("main"), /No captures yet/);
      writeTrace(join(empty, "new/w.pt.trace.json"), [span("first", 0, 1)]);
      await shows(page.locator("header"), /new.*1 event/);
    },
    { expectedFault: /status of 500/ },
  );

  await check(
    "a token is taken from the address, or asked for",
    async ({ page, open }) => {
      const [bare, token] = (await serve(context, join(logdir, "ddp"), "--private")).split(
        "#token=",
      );
      await page.goto(bare);
      await page.getByLabel("Token").fill(token);
      await page.keyboard.press("Enter");
      await shows(page.locator("header"), /7,490 events/);
      await page.evaluate(() => sessionStorage.clear());
      await open(`${bare}#token=${token}`);
      await page.waitForURL((address) => !address.href.includes(token));
      await shows(page.locator("header"), /7,490 events/);
    },
    { expectedFault: /status of 401/ },
  );

  await check("it works behind a proxy that keeps or strips its prefix", async ({ page, open }) => {
    const { port } = new URL(await serve(context, join(logdir, "ddp"), "--path_prefix=/kept"));
    const proxy = createServer((incoming, outgoing) => {
      const path = incoming.url.replace(/^\/stripped\/?/, "/");
      const target = { host: "127.0.0.1", port, path, headers: incoming.headers };
      if (!/^\/(kept|stripped)/.test(incoming.url)) return outgoing.writeHead(404).end();
      request(target, (reply) =>
        reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers)),
      ).end();
    }).listen(0, "127.0.0.1");
    await new Promise((done) => proxy.on("listening", done).unref());
    for (const path of ["kept", "kept/", "stripped", "stripped/"]) {
      await open(`http://127.0.0.1:${proxy.address().port}/${path}`);
      await shows(page.locator("header"), /7,490 events/);
    }
    proxy.close();
  });
});
