// Debian's Chromium, through the playwright-core that web/ installs.
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";

const { chromium } = createRequire(new URL("../../web/", import.meta.url))("playwright-core");

/** How long any one thing may take on a loaded machine. */
export const PATIENCE_MS = Number(process.env.STEPSCOPE_TEST_PATIENCE_MS ?? 60_000);

/** Names under this lead to 127.0.0.1, but a browser treats them as it does another machine. */
export const NAMED_LOOPBACK = "stepscope.test";

export function launch() {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" });
  return chromium.launch({
    executablePath: executablePath.trim(),
    args: [
      "--disable-gpu",
      `--host-resolver-rules=MAP *.${NAMED_LOOPBACK} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost`,
    ],
  });
}

/** A page the size of a laptop's. `faults` gathers what it logs as errors. */
export async function newPage(browser, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1366, height: 768 }, ...options });
  const faults = [];
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  return { page, faults };
}

/** Waits until a page or a frame shows something and loads nothing more. */
export async function settled(page) {
  const isQuiet = () =>
    document.querySelector("main > *") && !document.querySelector("[aria-busy=true]");
  const frames = () =>
    new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
  for (let quiet = 0; quiet < 2; quiet = (await page.evaluate(isQuiet)) ? quiet + 1 : 0) {
    await page.locator("main > :visible").first().waitFor();
    await page.locator("[aria-busy=true]").first().waitFor({ state: "detached" });
    await page.evaluate(frames);
  }
}
