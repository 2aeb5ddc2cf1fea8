import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { checker, scratch, serve, shows, startJob, tourViews } from "./support.mjs";

const captureButton = (page) => page.getByRole("button", { name: "Capture", exact: true });

test("live", async (context) => {
  const logdir = join(scratch(), "logs");
  const check = await checker(context);
  const url = await serve(context, logdir);
  let job;

  await check(
    "a job appears, with its stall, and keeps a zoom",
    async ({ page, open, card, place }) => {
      await open(url, { view: "live" });
      await shows(page.locator("main"), /No job is running/);
      job = startJob(context, logdir);
      await shows(card("Run"), /trainer is running.*uptime.*goodput/);
      await shows(card("Workers"), /worker0 running \d+ [\d.]+ m?s ago/);
      await shows(card("Workers"), /worker1 running/);
      await shows(card("Run"), /steps \d{3}/);
      job.order("0.stall");
      await shows(card("Events"), /\d+ stall Training stalled for [\d.]+ m?s, in input/);
      await shows(card("Pace"), /whole run.*the longest step took [\d.]+ s/);

      const box = await card("Pace").locator(".u-over").boundingBox();
      await page.mouse.move(box.x + box.width * 0.2, box.y + 20);
      await page.mouse.down();
      await page.mouse.move(box.x + box.width * 0.4, box.y + 20, { steps: 4 });
      await page.mouse.up();
      await shows(card("Pace"), /from [\d.]+ m?s to/);
      for (let polls = 0; polls < 2; polls++) await page.waitForResponse(/api\/history\?.*from_ms/);
      await shows(card("Pace"), /from [\d.]+ m?s to/);
      assert.ok(Number(place().to_ms) > Number(place().from_ms));
      await page.getByRole("button", { name: "Whole run" }).click();
      await shows(card("Pace"), /whole run; drag/);
    },
  );

  await check("a capture outlasts a reload", async ({ page, open, card }) => {
    await open(url, { view: "live" });
    await page.getByLabel("Length").fill("500");
    await captureButton(page).click();
    await shows(card("Workers"), /recording.*recording/);
    await page.reload();
    await shows(card("Capture"), /Recording, \d/);
    await page.getByLabel("What to capture").selectOption("last");
    await captureButton(page).click();
    await shows(card("Events"), /A capture was taken. Open the capture/);
    await page.getByRole("button", { name: "Stop and keep" }).click();
    await shows(card("Capture"), /Captured.*worker0 ok [\d,]+ events.*worker1 ok/);

    await page.getByLabel("What to capture").selectOption("steps");
    await page.getByLabel("Name", { exact: true }).fill("fused Adam");
    await captureButton(page).click();
    await shows(card("Capture"), /worker0 ok [\d,]+ events, 2\d steps/);
    await page.reload();
    await card("Capture").getByRole("link", { name: /^Open/ }).click();
    await shows(card("Steps"), /steps 2\d mean/);
    await shows(page.locator("header"), /^Run \S+ fused Adam/);
    assert.ok((await tourViews(page)).includes("Timeline"));
  });

  await check(
    "a death stays in sight, and no other job takes its place",
    async ({ page, open, card }) => {
      await open(url, { view: "live" });
      await page.getByLabel("Length").fill("500");
      await captureButton(page).click();
      await shows(card("Workers"), /recording.*recording/);
      job.kill(1);
      await shows(card("Run"), /is running. worker1 died of signal 9.*Open the capture/);
      await page.getByRole("button", { name: "Stop and keep" }).click();
      await shows(card("Capture"), /worker1 died/);
      await shows(card("Workers"), /worker1 died of signal 9/);
      await job.finish();
      await shows(card("Run"), /trainer failed .* ago. worker1 died of signal 9/);

      job = startJob(context, logdir);
      await shows(page.locator("main"), /Another job is running.*trainer failed/);
      await page.getByRole("button", { name: "Show it" }).click();
      await shows(card("Run"), /trainer is running/);
      await shows(card("Workers"), /running \d+.*running \d+/);
      assert.equal(await job.finish(), 0);
      await shows(card("Run"), /trainer finished .* ago.*ran for/);
    },
  );

  await check("a chief that is stopped or dead is told of too", async ({ page, open, card }) => {
    const own = join(scratch(), "logs");
    const led = startJob(context, own);
    await open(await serve(context, own), { view: "live" });
    await shows(card("Workers"), /running \d+.*running \d+/);
    led.kill(0, "SIGSTOP");
    try {
      await shows(card("Workers"), /worker0 (suspended|stalled)/);
    } finally {
      led.kill(0);
    }
    await shows(card("Run"), /worker0 died of signal 9.*Open the capture/);
    await led.finish();
    await shows(card("Run"), /trainer failed .* ago. worker0 died of signal 9/);
    assert.doesNotMatch(await page.locator("main").innerText(), /No job is running/);
  });

  await check("a typed address is kept", async ({ page, open }) => {
    await open(url, { view: "live" });
    await page.getByLabel("Address").fill("http://127.0.0.1:1");
    await page.keyboard.press("Enter");
    await page.getByRole("link", { name: "Compare" }).click();
    await page.getByRole("link", { name: "Live" }).click();
    await shows(page.locator("main"), /The job does not answer/);
    assert.equal(await page.getByLabel("Address").inputValue(), "http://127.0.0.1:1");
  });

  await check("a logdir with only a history opens on it", async ({ page, card }) => {
    await page.goto(await serve(context, join(logdir, "history")));
    await shows(card("Run"), /trainer finished/);
  });
});
