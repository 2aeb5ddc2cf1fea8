// Reaching the dashboard: its token, and Debian's nginx in front of it.
import assert from "node:assert/strict";
import { execSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { NAMED_LOOPBACK, PATIENCE_MS } from "./browser.mjs";
import {
  addRecordings,
  checker,
  ROOT,
  scratch,
  serve,
  shows,
  startJob,
  write,
} from "./support.mjs";

const NAME = `board.${NAMED_LOOPBACK}`;
const READ_TIMEOUT_S = 5;

async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  return server;
}

/** Gives the address, by name, of an nginx with these `location` blocks. */
async function startNginx(context, locations) {
  const [folder, probe] = [scratch(), await listen()];
  const { port } = probe.address();
  await once(probe.close(), "close");
  const temporaries = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
  write(
    join(folder, "nginx.conf"),
    `daemon off; error_log stderr; master_process off; pid nginx.pid; events {}
     http {
       access_log off;
       ${temporaries.map((kind) => `${kind}_temp_path ${kind};`).join(" ")}
       server { listen 127.0.0.1:${port}; ${locations} }
     }`,
  );
  const find = 'command -v nginx || echo "$(scripts/unpack-packages nginx)/usr/sbin/nginx"';
  const program = execSync(find, { cwd: ROOT, encoding: "utf8" }).trim();
  const nginx = spawn(program, ["-p", folder, "-c", "nginx.conf"]);
  let log = "";
  nginx.stderr.on("data", (text) => (log += text));
  const ended = once(nginx, "close");
  context.after(() => nginx.kill() && ended);
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await fetch(`http://127.0.0.1:${port}/`).catch(() => false))) {
    assert.ok(nginx.exitCode === null && Date.now() < deadline, log);
    await pause(50);
  }
  return `http://${NAME}:${port}`;
}

test("the token", async (context) => {
  const logdir = scratch();
  addRecordings(logdir);
  const check = await checker(context);
  const link = await serve(context, join(logdir, "ddp"), "--private");
  const [bare, token] = link.split("#token=");
  const refusals = { expectedFault: /status of 401/ };

  await check(
    "a wrong one is called wrong",
    async ({ page }) => {
      await page.goto(bare);
      await page.getByLabel("Token").waitFor();
      assert.equal(await page.getByRole("alert").count(), 0);
      await page.getByLabel("Token").fill(`${token}x`);
      await page.keyboard.press("Enter");
      await shows(page.getByRole("alert"), /refused that token/);
      await page.getByLabel("Token").fill(link);
      await page.keyboard.press("Enter");
      await shows(page.locator("header"), /7,490 events/);
    },
    refusals,
  );

  await check(
    "a link with one works in a tab that is open",
    async ({ page }) => {
      await page.goto(`${bare}#token=wröng✓`);
      await shows(page.getByRole("alert"), /refused that token/);
      await page.evaluate(() => (window.isSameDocument = true));
      await page.goto(link);
      await shows(page.locator("header"), /7,490 events/);
      await page.waitForURL((address) => !address.href.includes(token));
      assert.ok(await page.evaluate(() => window.isSameDocument));
    },
    refusals,
  );
});

test("behind nginx, reached by a name", async (context) => {
  const logdir = join(scratch(), "logs");
  const check = await checker(context);
  const [plain, allowing] = [
    await serve(context, logdir),
    await serve(context, logdir, `--allow-host=${NAME}`),
  ];
  const front = await startNginx(
    context,
    `location /plain/ { proxy_pass ${plain}; }
     location /named/ { proxy_pass ${allowing}; proxy_set_header Host $host; }
     location /unknown/ { proxy_pass ${plain}; proxy_set_header Host $host; }
     location /hasty/ { proxy_pass ${plain}; }
     location ~ ^/hasty/(api/(start_)?capture)$ {
       proxy_pass ${plain}$1?$args; proxy_read_timeout ${READ_TIMEOUT_S}s;
     }`,
  );
  startJob(context, logdir);

  const capture = async ({ page, open, card }, path, seconds) => {
    await open(`${front}/${path}/`, { view: "live" });
    await shows(card("Workers"), /worker\d running.*worker\d running/);
    const before = await (await fetch(`${plain}api/runs`)).json();
    await page.getByLabel("What to capture").selectOption("duration");
    await page.getByLabel("Length").fill(String(seconds));
    await page.getByRole("button", { name: "Capture", exact: true }).click({ delay: 80 });
    const link = card("Capture").getByRole("link", { name: /^Open/ });
    const isNew = async () => {
      const run = new URLSearchParams((await link.getAttribute("href")).slice(1)).get("run");
      return !before.runs.some((listed) => listed.run === run);
    };
    const deadline = Date.now() + PATIENCE_MS;
    while (!(await isNew())) assert.ok(Date.now() < deadline, await pause(100, "no new capture"));
    await shows(card("Capture"), /Captured.*worker0 ok.*worker1 ok/);
  };

  await check("Capture works with only proxy_pass", (given) => capture(given, "plain", 0.3));
  await check("and with the name passed on and allowed", (given) => capture(given, "named", 0.3));

  await check("a capture outlasts the proxy's timeout", async (given) => {
    await capture(given, "hasty", READ_TIMEOUT_S + 2);
    // The route that answers only at the end shows that this proxy does give up.
    const direct = front.replace(NAME, "127.0.0.1");
    const waiting = `${direct}/hasty/api/capture?duration=${(READ_TIMEOUT_S + 2) * 1000}`;
    assert.equal((await fetch(waiting, { method: "POST" })).status, 504);
    await fetch(`${plain}api/stop_capture`, { method: "POST" });
  });

  await check(
    "a name that was not allowed says how to allow it",
    async ({ page }) => {
      await page.goto(`${front}/unknown/`);
      await shows(page.locator("body"), /--allow-host/);
    },
    // The browser also asks the proxy for an icon.
    { expectedFault: /status of 40[34]/ },
  );

  await check(
    "another site's page is still refused",
    async ({ page }) => {
      const other = await listen((_, reply) => reply.end("<p>Another site"));
      context.after(() => other.close().closeAllConnections());
      await page.goto(`http://other.${NAMED_LOOPBACK}:${other.address().port}/`);
      const target = `${front}/plain/api/stop_capture`;
      const send = (headers) =>
        page.evaluate(
          ([url, given]) => fetch(url, { method: "POST", headers: given }).catch(() => "blocked"),
          [target, headers],
        );
      assert.equal(await send({ "X-Stepscope-Page": "1" }), "blocked");
      const [reply] = await Promise.all([
        page.waitForResponse(target),
        page.evaluate((action) => {
          const form = Object.assign(document.createElement("form"), { action, method: "POST" });
          document.body.appendChild(form).submit();
        }, target),
      ]);
      assert.equal(reply.status(), 403);
    },
    { expectedFault: /CORS policy|ERR_FAILED|status of 403/ },
  );
});
