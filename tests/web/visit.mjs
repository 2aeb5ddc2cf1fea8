// Usage: node visit.mjs URL [FRAME]. For tests in other languages: prints what the dashboard shows,
// at that address or inside the frame with that selector.
import { launch, newPage, settled } from "./browser.mjs";

const [url, frameSelector] = process.argv.slice(2);
const browser = await launch();
try {
  const { page } = await newPage(browser);
  const faults = [];
  page.on("console", (message) => {
    const isOurs = !frameSelector || message.location().url.includes("stepscope");
    if (message.type() === "error" && isOurs) faults.push(message.text());
  });
  await page.goto(url);
  const scope = frameSelector ? page.frameLocator(frameSelector) : page;
  await scope.getByRole("region", { name: "Verdict" }).waitFor();
  const frame = frameSelector ? await (await page.$(frameSelector)).contentFrame() : page;
  await settled(frame);
  const textOf = (selector) => frame.locator(selector).innerText();
  const [header, overview] = [await textOf("header"), await textOf("main")];
  await frame.getByRole("link", { name: "Timeline", exact: true }).click();
  await frame.getByRole("img", { name: "Tracks", exact: true }).waitFor();
  await settled(frame);
  const timeline = (await textOf("main")).replace(/\s+/g, " ");
  await frame.getByLabel("Filter tracks").fill("worker");
  await frame.waitForFunction(() => location.hash.includes("only=worker"));
  await page.reload();
  await scope.locator("main :is(canvas, .card)").first().waitFor();
  const filters = await scope.getByLabel("Filter tracks").all();
  const afterReload = await filters[0]?.inputValue();
  console.log(JSON.stringify({ header, overview, timeline, afterReload, faults }));
} finally {
  await browser.close();
}
