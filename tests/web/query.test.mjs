import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { checker, scratch, serve, shows, span, writeTrace } from "./support.mjs";

test("the query view", async (context) => {
  const logdir = scratch();
  const events = [0, 1, 2].flatMap((step) => [
    span(`ProfilerStep#${step}`, 1000 * step, 1000),
    span("<b>decode</b>", 1000 * step + 10, 100 * (step + 1)),
  ]);
  writeTrace(join(logdir, "one/w0.pt.trace.json"), events);
  const check = await checker(context);
  const url = await serve(context, logdir);

  await check("runs what is typed, and can be linked to", async ({ page, open, card, place }) => {
    const sql = "SELECT name, sum(self_us) AS self_us FROM events WHERE name LIKE '%decode%'";
    await open(url, { run: "one" });
    await page.getByRole("link", { name: "Query" }).click();
    await page.getByLabel("SQL").fill(sql);
    await page.getByLabel("SQL").press("Control+Enter");
    await shows(card("Result"), /1 row.*<b>decode<\/b> 600 .s/);
    assert.equal(place().sql, sql);
    await open(page.url());
    assert.equal(await page.getByLabel("SQL").inputValue(), sql);
    await shows(card("Result"), /600 .s/);
  });

  await check("its examples work", async ({ page, open }) => {
    await open(url, { run: "one", view: "query" });
    for (const [name, pattern] of [
      ["Tables and columns", /events id, host/],
      ["Self time by name", /decode<\/b> 3 600/],
      ["Slowest steps", /3 rows/],
      ["Kernels by step", /No rows/],
    ]) {
      await page.getByRole("link", { name }).click();
      await shows(page.locator("main"), pattern);
    }
  });

  await check(
    "says what is wrong with a query",
    async ({ page, open }) => {
      await open(url, { run: "one", view: "query", sql: "SELECT nmae FROM events" });
      await shows(page.getByRole("alert"), /no such column: nmae/);
    },
    { expectedFault: /400/ },
  );
});
