import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";
import { launch, newPage, PATIENCE_MS, settled } from "./browser.mjs";

assert.equal(process.env.STEPSCOPE_OFFLINE, "1", "run the tests through scripts/offline");

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const BUILD = process.env.STEPSCOPE_TEST_BUILD ?? join(ROOT, "build/sanitize");
export const STEPSCOPE = join(BUILD, "stepscope");
export const DATA = join(ROOT, "tests/data");

/** Keeps the servers of these tests from seeing any other job on the machine. */
export const env = { ...process.env, STEPSCOPE_JOB_ID: randomUUID() };

export function scratch() {
  const folder = fs.mkdtempSync(join(tmpdir(), "stepscope-web-"));
  process.on("exit", () => fs.rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function write(path, contents) {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.writeFileSync(path, contents);
}

export const writeTrace = (path, traceEvents) => write(path, JSON.stringify({ traceEvents }));

export const span = (name, ts, dur, more) => ({ ph: "X", name, pid: 1, tid: 1, ts, dur, ...more });

/** Adds the real recordings "ddp" and "jax/one". */
export function addRecordings(logdir) {
  fs.cpSync(join(DATA, "torch-ddp"), join(logdir, "ddp"), { recursive: true });
  const jax = gunzipSync(fs.readFileSync(join(DATA, "jax-mlp.xplane.pb.gz")));
  write(join(logdir, "jax/plugins/profile/one/worker0.xplane.pb"), jax);
}

/** Gives its address. It must end cleanly with the test. */
export async function serve(context, ...options) {
  const server = spawn(STEPSCOPE, ["serve", "--port=0", "--end-with-input", ...options], { env });
  let log = "";
  server.stderr.on("data", (text) => (log += text));
  const ended = once(server, "close");
  context.after(async () => {
    server.stdin.end();
    assert.equal((await ended)[0], 0, log);
  });
  const [url] = await Promise.race([once(createInterface(server.stdout), "line"), ended]);
  assert.match(String(url), /^http:/, log);
  return url;
}

/** Two workers in a folder of their own. `order` is as in tests/programs/trainer.c. */
export function startJob(context, logdir) {
  const folder = scratch();
  const trainer = [join(BUILD, "tests/trainer"), "0", "10"];
  const command = ["run", "--replicas=2", "--triggers=death", "--logdir", logdir, "--", ...trainer];
  const ended = once(spawn(STEPSCOPE, command, { cwd: folder, env, stdio: "ignore" }), "close");
  const order = (name) => write(join(folder, name), "");
  const finish = async () => {
    order("finish");
    return (await ended)[0];
  };
  context.after(finish);
  const kill = (rank, signal = "SIGKILL") =>
    process.kill(Number(fs.readFileSync(join(folder, `${rank}.pid`), "utf8")), signal);
  return { order, finish, kill };
}

/**
 * Gives `check(name, body)`, which runs a subtest on a new page and fails it if the page logs an
 * error. `body` gets the page, with some helpers.
 */
export async function checker(context) {
  const browser = await launch();
  context.after(() => browser.close());
  return (name, body, { expectedFault } = {}) =>
    context.test(name, async () => {
      const { page, faults } = await newPage(browser);
      const helpers = {
        page,
        card: (title) => page.getByRole("region", { name: title, exact: true }).first(),
        place: () => Object.fromEntries(new URLSearchParams(new URL(page.url()).hash.slice(1))),
        open: async (url, place = {}) => {
          await page.goto("about:blank");
          await page.goto(url.includes("#") ? url : `${url}#${new URLSearchParams(place)}`);
          await settled(page);
        },
      };
      await body(helpers);
      await page.close();
      assert.deepEqual(
        faults.filter((fault) => !expectedFault?.test(fault)),
        [],
      );
    });
}

/** Waits until an element's text, with its spaces made single, matches. */
export async function shows(locator, pattern) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const text = (await locator.innerText()).replace(/\s+/g, " ");
    if (pattern.test(text)) return text;
    if (Date.now() > deadline) assert.match(text, pattern);
    await settled(locator.page());
  }
}

/** Opens each view that the run offers, and gives their titles. */
export async function tourViews(page) {
  const links = page.getByRole("navigation", { name: "Views of this run" }).getByRole("link");
  const titles = await links.allInnerTexts();
  for (const [index, title] of titles.entries()) {
    await links.nth(index).click();
    await page.locator("nav [aria-current]", { hasText: title }).waitFor();
    await settled(page);
    assert.deepEqual(await page.getByRole("alert").allInnerTexts(), [], title);
    assert.ok((await page.locator("main :is(.card, canvas, .message)").count()) > 0, title);
    assert.doesNotMatch(await page.locator("main").innerText(), /NaN|undefined|Infinity/, title);
    const overflow = await page
      .locator("main")
      .evaluate((main) => main.scrollWidth - main.clientWidth);
    assert.equal(overflow, 0, `${title} is wider than the window`);
  }
  return titles;
}
