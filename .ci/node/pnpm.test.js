// The tarballs, installed globally by the real pnpm.

import assert from "node:assert/strict";
import path from "node:path";
import test from "node:test";
import { environment, expectExit, newFolder, platformPackage, repository, tarballs } from "./machine.js";

const PNPM = path.join(repository, ".ci/node/node_modules/.bin/pnpm");
const launcher = tarballs.find((file) => /^hooktrace-\d/.test(path.basename(file)));
const binaries = tarballs.find((file) => path.basename(file).startsWith(platformPackage));

/** Gives a function that runs a command for a user whose pnpm has installed nothing yet. */
function newUser() {
  const home = newFolder();
  const env = { HOME: home, PNPM_HOME: home, PATH: path.join(home, "bin") + path.delimiter + environment.PATH };
  return (code, ...command) => expectExit(code, command, { cwd: home, env });
}

for (const [how, packages] of Object.entries({ apart: [launcher, binaries], "as one": [`${launcher},${binaries}`] })) {
  test(`the launcher finds the binaries when pnpm installs the two ${how}`, async () => {
    const run = newUser();
    await run(0, PNPM, "add", "--global", "--offline", ...packages);
    assert.match((await run(0, "hooktrace", "--version")).stdout, /^hooktrace \d/);
    await run(0, "codex-auth-merge", "--help");
  });
}

test("a platform package that pnpm has removed is missing", async () => {
  const run = newUser();
  await run(0, PNPM, "add", "--global", "--offline", launcher, binaries);
  await run(0, PNPM, "remove", "--global", platformPackage);
  assert.match((await run(2, "hooktrace", "--version")).stderr, /is missing; install/);
});
