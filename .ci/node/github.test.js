// The shell steps of action.yml and of the job that `hooktrace init` writes.

import assert from "node:assert/strict";
import fs from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import test from "node:test";
import { parse } from "yaml";
import {
  breakGuard,
  copyExample,
  environment,
  expectExit,
  newFolder,
  REFUSED,
  repository,
  tarballs,
} from "./machine.js";
import { play } from "./runner.js";

const read = (file) => fs.readFileSync(path.join(repository, file), "utf8");
const action = parse(read("action.yml"));
const version = read("Cargo.toml").match(/^version = "(.*)"/m)[1];
const CODEX = "0.139.0";
const HOOKTRACE_CACHE =
  process.env.HOOKTRACE_CACHE ?? path.join(process.env.XDG_CACHE_HOME ?? path.join(homedir(), ".cache"), "hooktrace");

function copyTarballs(folder) {
  for (const tarball of tarballs) fs.cpSync(tarball, path.join(folder, path.basename(tarball)));
}

/** A repository with the example plugin in `my plugin`, and the tarballs in .github/hooktrace. */
function newWorkspace() {
  const workspace = newFolder();
  copyExample(path.join(workspace, "my plugin"));
  copyTarballs(path.join(workspace, ".github/hooktrace"));
  return workspace;
}

function playAction(workspace, given, { github, env } = {}) {
  const defaults = Object.fromEntries(Object.entries(action.inputs).map(([name, input]) => [name, input.default]));
  const inputs = { ...defaults, token: "made-up", codex: CODEX, ...given };
  return play(action.runs.steps, { workspace, inputs, github, env: { HOOKTRACE_CACHE, ...env } });
}

/** Gives the variables that put a script first on PATH. */
function standIn(name, script) {
  const folder = newFolder();
  fs.writeFileSync(path.join(folder, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return { PATH: folder + path.delimiter + environment.PATH };
}

const echoingHooktrace = (latest) =>
  standIn("hooktrace", `if [ "$1" = releases ]; then echo ${latest}; else printf '<%s>' "$@"; echo; fi`);
const cacheKey = (job) => job.used.find(({ key }) => key?.includes("codex")).key;

const example = {
  path: "my plugin",
  "check-args": `--shell=${REFUSED}`,
  scenarios: "my plugin/tests/hooks",
  "run-args": "--no-snapshots",
  tarballs: ".github/hooktrace",
};

test("the action passes the example plugin, and writes its reports", async () => {
  const workspace = newWorkspace();
  const job = await playAction(workspace, { ...example, strict: "true", junit: "reports" });
  assert.equal(job.code, 0, job.log);
  assert.match(job.summary, /guard/);
  assert.deepEqual(fs.readdirSync(path.join(workspace, "reports")), ["check.xml", "run.xml"]);
});

test("the action annotates a broken guard, and still runs the scenarios", async () => {
  const workspace = newWorkspace();
  breakGuard(path.join(workspace, "my plugin"));
  const job = await playAction(workspace, example);
  assert.equal(job.code, 1, job.log);
  assert.match(job.log, /^::error .*file=my plugin\/hooks\/hooks\.json,line=\d+/m);
  assert.match(job.log, /forced_push_is_refused/);
});

test("the action's inputs stay text", async () => {
  const workspace = newFolder();
  const text = `-"; touch ran; $(touch ran) \`touch ran\` ' *`;
  const inputs = { path: text, scenarios: `${text}\r\n\nb\n`, allow: text, "check-args": text, "run-args": text };
  const job = await playAction(workspace, { ...inputs, codex: text }, { env: echoingHooktrace("1.2.3") });
  assert.equal(job.code, 0, job.log);
  assert.deepEqual(job.log.trimEnd().split("\n").slice(-2), [
    `<check><--github><--codex=1.2.3><--allow=${text}><${text}><--><${text}>`,
    `<run><--github><--codex=1.2.3><${text}><--><${text}><b>`,
  ]);
  assert.deepEqual(fs.readdirSync(workspace), []);
});

test("the action's cache follows what `latest` means", async () => {
  const keyAt = async (latest) =>
    cacheKey(await playAction(newFolder(), { codex: "latest" }, { env: echoingHooktrace(latest) }));
  assert.equal(await keyAt("1.2.3"), await keyAt("1.2.3"));
  assert.notEqual(await keyAt("1.2.3"), await keyAt("1.2.4"));
});

for (const [inputs, message] of [
  [{ path: "" }, /nothing would be tested/],
  [{ strict: "yes" }, /must be true or false/],
  [{ tarballs: "absent" }, /names no folder/],
  [{ tarballs: "." }, /must hold one hooktrace-VERSION.tgz/],
]) {
  test(`the action refuses ${JSON.stringify(inputs)}`, async () => {
    const job = await playAction(newFolder(), inputs, { env: echoingHooktrace("1.2.3") });
    assert.equal(job.code, 2, job.log);
    assert.match(job.log, message);
  });
}

test("the action takes the hooktrace that the repository installed", async () => {
  const workspace = newWorkspace();
  await expectExit(0, ["npm", "install", "--no-audit", ...tarballs], { cwd: workspace });
  const job = await playAction(workspace, { path: "my plugin" });
  assert.equal(job.code, 0, job.log);
  assert.match(job.log, /^Using .*node_modules\/\.bin\/hooktrace$/m);
});

test("the action takes a release's tarballs at its tag, and builds at any other ref", async () => {
  const release = newFolder();
  copyTarballs(release);
  const env = standIn("gh", `while [ "$1" != --dir ]; do shift; done; mkdir -p "$2" && cp '${release}'/* "$2"`);
  const playAt = (action_ref) => playAction(newWorkspace(), { path: "my plugin" }, { github: { action_ref }, env });
  assert.match((await playAt("main")).used[0].key, /^hooktrace-build-linux-.*-[0-9a-f]{40}$/);
  const job = await playAt(`v${version}`);
  assert.equal(job.code, 0, job.log);
});

/** Runs `init` on the example plugin, and gives the workflows that it wrote. */
async function init(workspace, args = [], env = {}) {
  const installed = newFolder();
  await expectExit(0, ["npm", "install", "--no-audit", ...tarballs], { cwd: installed });
  await expectExit(0, ["git", "init"], { cwd: workspace });
  fs.rmSync(path.join(workspace, "my plugin/tests"), { recursive: true });
  const hooktrace = path.join(installed, "node_modules/.bin/hooktrace");
  await expectExit(0, [hooktrace, "init", "my plugin", "--codex", CODEX, ...args], { cwd: workspace, env });
  // YAML 1.1 has the most words with a meaning of their own, `on` among them.
  const workflow = (end) =>
    parse(fs.readFileSync(path.join(workspace, `.github/workflows/hooks-my-plugin.${end}`), "utf8"), {
      version: "1.1",
    });
  return { onPush: workflow("yml"), daily: workflow("daily.yml") };
}

const playJob = ({ env, jobs }, context) => play(jobs.hooks.steps, { ...context, env: { ...env, ...context.env } });

test("init's job passes on the pinned release, and fails for a broken guard", async () => {
  const workspace = newWorkspace();
  const { onPush } = await init(workspace, [`--must-refuse=${REFUSED}`]);
  const job = await playJob(onPush, { workspace });
  assert.equal(job.code, 0, job.log);
  assert(cacheKey(job).endsWith(CODEX));
  breakGuard(path.join(workspace, "my plugin"));
  assert.equal((await playJob(onPush, { workspace })).code, 1);
});

test("init's daily run gives the job `latest`, and odd names and values arrive as they were", async () => {
  const workspace = newWorkspace();
  const odd = "--env=V=\x7f\x85\u2028\ufeff\r\n\\ \" ' #: {{codex}}";
  const variables = { on: "made-up-1", null: "made-up-2", GITHUB_PAT: "made-up-3" };
  const { onPush, daily } = await init(
    workspace,
    [odd, ...Object.keys(variables).map((it) => `--env=${it}`)],
    variables,
  );
  const call = daily.jobs.latest;
  assert(fs.existsSync(path.join(workspace, call.uses)));
  assert.equal(call.secrets, "inherit");

  onPush.jobs.hooks.steps = onPush.jobs.hooks.steps.filter(({ name }) => name !== "Install hooktrace");
  const job = await playJob(onPush, {
    workspace,
    inputs: call.with,
    secrets: { ON: "a", NULL: "b", HOOKS_GITHUB_PAT: "c" },
    env: standIn("hooktrace", `[ "$1" = releases ] && echo "$3" || printf '<%s>' "$on$null$GITHUB_PAT" "$@"`),
  });
  assert(cacheKey(job).endsWith("-latest"));
  assert(job.log.startsWith(`<abc><check><--github><${odd}>`), job.log);
});

test("init's job says which tarballs to commit", async () => {
  const job = await playJob(parse(read("support/workflows/init/workflow.yml")), { workspace: newFolder() });
  assert.equal(job.code, 2, job.log);
  assert.match(job.log, /^::error::Commit one hooktrace-VERSION.tgz .* in \.github\/hooktrace$/m);
});
