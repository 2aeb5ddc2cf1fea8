import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { test } from "node:test";
import {
  BUILD,
  checker,
  env,
  scratch,
  serve,
  shows,
  STEPSCOPE,
  tourViews,
  write,
} from "./support.mjs";

test("live", async (context) => {
  const folder = scratch();
  const logdir = join(folder, "logs");
  const check = await checker(context);
  const url = await serve(context, logdir);

  await check(
    "a job appears, and its capture does, without a reload",
    async ({ page, open, card }) => {
      await open(url, { view: "live" });
      await shows(page.locator("main"), /No job is running/);
      const command = [
        "run",
        "--replicas=2",
        "--logdir",
        logdir,
        "--",
        join(BUILD, "tests/trainer"),
        "0",
        "10",
      ];
      const ended = once(spawn(STEPSCOPE, command, { cwd: folder, env, stdio: "ignore" }), "close");
      const finish = () => {
        write(join(folder, "finish"), "");
        return ended;
      };
      context.after(finish);
      await shows(
        card("Workers"),
        /worker0 running native train \d+.*worker1 running native train \d+/,
      );
      await page.getByRole("img", { name: "Step times" }).waitFor();

      await page.getByLabel("Length").fill("500");
      await page.getByRole("button", { name: "Capture", exact: true }).click();
      await shows(card("Workers"), /worker0 recording.*worker1 recording/);
      await shows(card("Capture"), /Recording, \d/);
      await page.getByRole("button", { name: "Stop and keep" }).click();
      await shows(card("Capture"), /Captured.*worker0 ok [\d,]+ events.*worker1 ok/);

      await page.getByLabel("What to capture").selectOption("steps");
      await page.getByRole("button", { name: "Capture", exact: true }).click();
      await shows(card("Capture"), /worker0 ok [\d,]+ events, 2\d steps/);
      await page.getByRole("link", { name: /^Open/ }).click();
      await shows(card("Steps"), /steps 2\d mean/);
      assert.ok((await tourViews(page)).includes("Timeline"));

      assert.equal((await finish())[0], 0);
      await page.keyboard.press("l");
      await shows(page.locator("main"), /No job is running/);
    },
  );
});
