// The page of `--html`, in a real browser.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import test, { after } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const hooktrace = path.join(import.meta.dirname, "../../target/debug/hooktrace");
const MARKUP = "<img src=x onerror=alert(1)></pre></details><script>document.title='run'</script>";
const folder = fs.mkdtempSync(path.join(tmpdir(), "page-"));
const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium || command -v google-chrome"], {
    encoding: "utf8",
  }).trim(),
});
after(async () => {
  await browser.close();
  fs.rmSync(folder, { recursive: true });
});

/** Replays so many calls, of which a guard refuses the last. Gives the page's file. */
function pageOf(calls) {
  const guard = { type: "command", statusMessage: "guard", command: "grep -o '<img.*script>' >&2 && exit 2; true" };
  fs.writeFileSync(path.join(folder, "hooks.json"), JSON.stringify({ hooks: { PreToolUse: [{ hooks: [guard] }] } }));
  const call = (cmd, id) => ({
    type: "response_item",
    payload: { type: "function_call", name: "exec_command", call_id: `${id}`, arguments: JSON.stringify({ cmd }) },
  });
  const commands = [...Array(calls - 1).keys()].map((number) => `cat ${"long/".repeat(30)}${number}`);
  const records = [{ type: "session_meta" }, ...[...commands, `echo ${MARKUP}`].map(call)];
  fs.writeFileSync(path.join(folder, "session.jsonl"), records.map((record) => JSON.stringify(record)).join("\n"));
  // CODEX_VERSIONS may name releases that are too old to replay.
  const options = ["--codex", "0.177.3", "--html", "page.html"];
  const ran = spawnSync(hooktrace, ["replay", "hooks.json", "session.jsonl", ...options], { cwd: folder });
  assert.equal(ran.status, 0, `${ran.stdout}${ran.stderr}`);
  return path.join(folder, "page.html");
}

const file = pageOf(50);

async function open(options) {
  const page = await (await browser.newContext(options)).newPage();
  const requests = [];
  page.on("request", (request) => requests.push(request.url()));
  await page.goto(pathToFileURL(file).href);
  return { page, requests };
}

const openAll = (page) =>
  page.$$eval("details", (all) => {
    for (const it of all) it.open = true;
  });

test("it loads nothing, and a hook's markup stays text", async () => {
  const { page, requests } = await open();
  await openAll(page);
  assert.deepEqual(requests, [pathToFileURL(file).href]);
  assert.equal(await page.locator("img, script").count(), 0);
  assert.ok((await page.locator(".timeline pre").last().innerText()).includes(MARKUP));
  assert.match(await page.locator("header").innerText(), /Passed.*Codex \d.*50 calls/s);
});

test("the keyboard alone leads to a hook's input", async () => {
  const { page } = await open();
  const input = page.locator(".timeline pre").first();
  assert.equal(await input.isVisible(), false);
  await page.getByText("What was tested").focus();
  // The session, its turn, the first call, and its hook.
  for (let depth = 0; depth < 4; depth++) {
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
  }
  assert.match(await input.innerText(), /"hook_event_name":"PreToolUse"/);
});

test("it fits a phone, and is dark where the reader's system is", async () => {
  const brightness = [];
  for (const colorScheme of ["light", "dark"]) {
    const { page } = await open({ colorScheme, viewport: { width: 360, height: 640 } });
    await openAll(page);
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 360);
    const [paper, ink] = await page.evaluate(
      "['backgroundColor', 'color'].map((it) => Number(getComputedStyle(document.body)[it].match(/\\d+/)))",
    );
    brightness.push(Math.sign(paper - ink) * Number(Math.abs(paper - ink) > 180));
  }
  assert.deepEqual(brightness, [1, -1]);
});

test("5,000 calls open within seconds", async () => {
  // To replay as many would take minutes, so the 50 stand a hundred times.
  const large = path.join(folder, "large.html");
  const calls = /<details class="plain"><summary>shell.*<\/details>(?=<p>agent)/s;
  fs.writeFileSync(
    large,
    fs.readFileSync(file, "utf8").replace(calls, (all) => all.repeat(100)),
  );
  // The page's own processor time does not depend on what else the machine does.
  const page = await browser.newPage();
  const tools = await page.context().newCDPSession(page);
  await tools.send("Performance.enable", { timeDomain: "threadTicks" });
  page.setDefaultTimeout(300_000);
  await page.goto(pathToFileURL(large).href);
  for (const summary of [".timeline > details > summary", ".timeline > details > details > summary"]) {
    await page.locator(summary).click();
  }
  const shown = page.locator(".timeline > details > details > details");
  await shown.last().locator("summary").first().click();
  const { metrics } = await tools.send("Performance.getMetrics");
  const seconds = metrics.find(({ name }) => name === "TaskDuration").value;
  assert.ok(seconds > 0 && seconds < 15, `${seconds} s`);
  assert.equal(await shown.count(), 5_000);
});
