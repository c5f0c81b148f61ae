// The tarballs of .ci/package, installed and used as a hook author would.

import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:http";
import path from "node:path";
import test from "node:test";
import { setTimeout } from "node:timers/promises";
import {
  breakGuard,
  copyExample,
  expectExit,
  newFolder,
  platformPackage,
  REFUSED,
  start,
  tarballs,
} from "./machine.js";

async function install(files, env) {
  const cwd = newFolder();
  await expectExit(0, ["npm", "install", "--no-audit", ...files], { cwd, env });
  return cwd;
}

const cwd = await install(tarballs);
const npx = (code, args, folder = cwd) => expectExit(code, ["npx", "--no", "--", ...args], { cwd: folder });
const launcher = path.join(cwd, "node_modules/.bin/hooktrace");

test("installing asks no registry for anything, and has no script to run", async (t) => {
  const asked = [];
  const registry = createServer((request, response) => {
    asked.push(request.url);
    response.writeHead(404).end();
  }).listen(0, "127.0.0.1");
  t.after(() => registry.close());
  await once(registry, "listening");
  const folder = await install(tarballs, {
    npm_config_registry: `http://127.0.0.1:${registry.address().port}`,
    npm_config_noproxy: "127.0.0.1",
    npm_config_cache: newFolder(),
  });
  assert.deepEqual(asked, []);
  const { packages } = JSON.parse(fs.readFileSync(path.join(folder, "package-lock.json")));
  assert.deepEqual(Object.keys(packages), ["", "node_modules/hooktrace", `node_modules/${platformPackage}`]);
  assert(Object.values(packages).every((entry) => !entry.hasInstallScript));
});

test("the platform package has the notices of what its binaries link, each text once", () => {
  const installed = path.join(cwd, "node_modules", platformPackage);
  const read = (name) => fs.readFileSync(path.join(installed, name), "utf8");
  const [opening, ...sections] = read("THIRD-PARTY-NOTICES.txt").split(/^={80}\n(?=For )/m);
  const listed = [...opening.matchAll(/^(.+?) \(.+\) https:/gm)].map(([, name]) => name);
  const has = (name) => listed.some((it) => it === name || it.startsWith(`${name} `));
  // A direct dependency, one of its own, and one that comes with no licence file.
  for (const name of ["Rust's standard library", "regex", "regex-automata", "maud"]) assert(has(name), name);
  // A macro, what only tests need, and what only Windows does.
  for (const name of ["serde_derive", "proptest", "windows-sys"]) assert(!has(name), name);
  assert.equal(has("musl") || has("glibc"), process.platform === "linux");
  assert.equal(has("landlock"), process.platform === "linux");

  const notices = sections.map((section) => section.split(/^={80}\n\n/m));
  const covered = notices.flatMap(([heading]) => heading.trim().replace(/^For /gm, "").split("\n"));
  assert.deepEqual(new Set(covered), new Set(listed));
  assert.equal(new Set(notices.map(([, ...text]) => text.join().trim())).size, notices.length);
  assert(notices.some(([heading, text]) => /^For memchr /m.test(heading) && /Copyright.*Gallant/.test(text)));
  assert.match(read("COPYRIGHT-library.html"), /Rust Standard Library/);
});

test("check exits 0 for the example plugin", async () => {
  copyExample(path.join(cwd, "sound"));
  const { stdout } = await npx(0, ["hooktrace", "check", "sound", "--shell", REFUSED]);
  assert.match(stdout, /refused the call/);
});

test("check exits 1 for a broken guard, whose output it observed", async () => {
  copyExample(path.join(cwd, "broken"));
  breakGuard(path.join(cwd, "broken"));
  const { stdout } = await npx(1, ["hooktrace", "check", "broken", "--shell", REFUSED]);
  assert.match(stdout, /guard-ignored/);
  assert.match(stdout, /stdout: +checking/);
});

test("check exits 2 for a path that does not exist", async () => {
  const { stderr } = await npx(2, ["hooktrace", "check", "no such $plugin"]);
  assert.match(stderr, /no such \$plugin/);
});

test("codex-auth-merge exits 10, 20 and 1", async () => {
  for (const [name, stamp] of Object.entries({ old: "2026-03-01T10:00:00Z", new: "2026-03-02T10:00:00Z" })) {
    const tokens = { id_token: "a.e30.b", access_token: name, refresh_token: name, account_id: "made-up" };
    fs.writeFileSync(path.join(cwd, name), JSON.stringify({ auth_mode: "chatgpt", tokens, last_refresh: stamp }));
  }
  await npx(10, ["codex-auth-merge", "decide", "new", "old"]);
  await npx(20, ["codex-auth-merge", "decide", "old", "new"]);
  await npx(1, ["codex-auth-merge", "decide"]);
});

/** Starts a check whose hook never ends, and signals the command alone once the hook runs. */
async function endOfSignalled(command, signal) {
  const folder = newFolder();
  const started = path.join(folder, "started");
  const hooks = [{ type: "command", command: `touch '${started}'; sleep 600` }];
  fs.writeFileSync(path.join(folder, "hooks.json"), JSON.stringify({ hooks: { UserPromptSubmit: [{ hooks }] } }));
  const check = ["check", path.join(folder, "hooks.json"), "--jobs", "1", "--allow-write", folder];
  const { child, ended } = start([...command, ...check], { cwd });
  while (!fs.existsSync(started)) {
    const early = await Promise.race([ended, setTimeout(20)]);
    assert.equal(early, undefined, "the check ended before its hook ran");
  }
  child.kill(signal);
  return ended;
}

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  test(`${signal} ends the launcher as it ends the binary`, async () => {
    const direct = await endOfSignalled([path.join(cwd, "node_modules", platformPackage, "bin/hooktrace")], signal);
    assert.equal(direct.signal, signal);
    // A binary that missed the signal would go on to its deadline, and print a report.
    assert.deepEqual(await endOfSignalled([launcher], signal), direct);
  });
}

test("SIGTERM to npx ends the binary", async () => {
  const { signal, stdout } = await endOfSignalled(["npx", "--no", "--", "hooktrace"], "SIGTERM");
  assert.equal(signal, "SIGTERM");
  // A binary that missed the signal would go on to its deadline, and report that.
  assert.match(stdout, /\nInterrupted: this is only what had finished\.\n$/);
});

test("a missing platform package is named", async () => {
  const folder = await install(tarballs.filter((file) => !path.basename(file).startsWith(platformPackage)));
  const advice = new RegExp(`is missing; install ${platformPackage}-\\d.*\\.tgz`);
  assert.match((await npx(2, ["hooktrace", "--version"], folder)).stderr, advice);
  assert.match((await npx(1, ["codex-auth-merge", "--help"], folder)).stderr, advice);
});

test("a platform package that cannot run, or is of another version, is refused", async () => {
  const folder = await install(tarballs);
  const installed = path.join(folder, "node_modules", platformPackage);
  fs.chmodSync(path.join(installed, "bin/hooktrace"), 0o644);
  assert.match((await npx(2, ["hooktrace", "--version"], folder)).stderr, /cannot start the binary: .*EACCES/);
  fs.writeFileSync(path.join(installed, "package.json"), JSON.stringify({ version: "0.0.1" }));
  assert.match((await npx(2, ["hooktrace", "--version"], folder)).stderr, /is at 0\.0\.1, but hooktrace is at/);
});

test("an unsupported platform is named", async () => {
  const windows = path.join(newFolder(), "windows.cjs");
  fs.writeFileSync(windows, 'Object.defineProperty(process, "platform", { value: "win32" });');
  const { stderr } = await expectExit(2, ["node", "--require", windows, launcher, "--version"]);
  assert.match(stderr, /^hooktrace: there is no binary for win32-.*use WSL\n$/);
});
