// Usage: node visit-lab.mjs URL. Runs a notebook's first cell in JupyterLab, takes a capture in the
// dashboard that it shows, and prints what the frame and a tab of its own then show.
import { launch, newPage, settled } from "./browser.mjs";

const browser = await launch();
try {
  const { page } = await newPage(browser, { viewport: { width: 1600, height: 1200 } });
  await page.goto(process.argv[2]);
  await page.getByText("| Idle").waitFor();
  await page.locator(".jp-CodeCell .jp-InputPrompt").first().click();
  await page.keyboard.press("Control+Enter");
  const frame = page.frameLocator("iframe[title=stepscope]");
  const header = await frame.locator("header").getByText("events").innerText();
  await frame.getByRole("link", { name: "Timeline", exact: true }).click();
  const steps = frame.getByRole("img", { name: "Pinned tracks" });
  await steps.waitFor();
  await settled(await (await page.$("iframe[title=stepscope]")).contentFrame());
  await steps.click({ position: { x: 60, y: 12 }, delay: 80 });
  const selected = frame.getByRole("region", { name: "Selected event" }).getByRole("heading");
  await selected.getByText(/ 5$/).waitFor();
  await page.keyboard.press("ArrowRight");
  await selected.getByText(/ 6$/).waitFor();
  const step = await selected.innerText();

  await frame.getByRole("link", { name: "Live", exact: true }).click();
  await frame.getByText("worker0").first().waitFor();
  await frame.getByLabel("Length").fill("0.3");
  await frame.getByRole("button", { name: "Capture", exact: true }).click();
  const card = frame.getByRole("region", { name: "Capture", exact: true });
  await card.getByRole("link", { name: /^Open/ }).or(card.getByRole("alert")).waitFor();
  const capture = await card.innerText();

  const opened = page.context().waitForEvent("page");
  await page.getByRole("link", { name: "Open in a new tab" }).click();
  const tab = await opened;
  await tab.locator("header").getByText("events").waitFor();
  console.log(JSON.stringify({ header, step, capture, tab: tab.url() }));
} finally {
  await browser.close();
}
