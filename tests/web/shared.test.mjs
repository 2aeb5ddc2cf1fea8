import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { checker, ROOT, serve, shows, tourViews } from "./support.mjs";

const PROFILES = join(ROOT, "../shared/profiles");
const skip = !fs.existsSync(PROFILES) && "../shared is absent";

test("every real profile displays", { skip }, async (context) => {
  const check = await checker(context);
  const url = await serve(context, PROFILES);
  const { runs } = await (await fetch(`${url}api/runs`)).json();
  const cases = fs
    .readdirSync(PROFILES)
    .filter((name) => fs.existsSync(join(PROFILES, name, "expected.json")));
  for (const name of cases) {
    const expected = JSON.parse(fs.readFileSync(join(PROFILES, name, "expected.json"), "utf8"));
    const { run } = runs.find((listed) => listed.run.split("/")[0] === name);
    const isDamaged = expected.reference?.damaged;
    const body = async ({ page, open, card }) => {
      await open(url, { run });
      if (isDamaged) return shows(page.getByRole("alert"), /xplane\.pb/);
      if (expected.events > 0)
        await shows(
          page.locator("header"),
          new RegExp(` ${expected.events.toLocaleString("en-US")} events`),
        );
      if (expected.planted?.host) await shows(card("Verdict"), new RegExp(expected.planted.host));
      assert.ok((await tourViews(page)).length >= 3);
      if (expected.planted?.cause === "input") {
        await open(url, { run, view: "input_pipeline" });
        await shows(card("Iterator tree"), /Map [\d.]+ s slowest/);
      }
    };
    await check(name, body, { expectedFault: isDamaged ? /status of 500/ : undefined });
  }
});
