// A user's machine for the tests beside this file: Node, the tarballs that TARBALLS names, and no Rust.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";

export const repository = fileURLToPath(new URL("../..", import.meta.url));
export const platformPackage = `hooktrace-${process.platform}-${process.arch}`;

assert(process.env.TARBALLS, "set TARBALLS to the folder that .ci/package filled");
export const tarballs = fs.readdirSync(process.env.TARBALLS).map((name) => path.resolve(process.env.TARBALLS, name));

const root = fs.realpathSync(fs.mkdtempSync(path.join(tmpdir(), "tarballs-")));
process.on("exit", () => fs.rmSync(root, { recursive: true, force: true }));

export function newFolder() {
  return fs.mkdtempSync(path.join(root, "a folder "));
}

/** Links to every program on PATH, except Rust's and ours. */
function pathWithoutRust() {
  const links = newFolder();
  const taken = new Set();
  for (const folder of process.env.PATH.split(path.delimiter).filter(fs.existsSync)) {
    for (const name of fs.readdirSync(folder)) {
      if (!taken.has(name) && !/^(cargo|rust|hooktrace|codex-auth-merge)/.test(name)) {
        taken.add(name);
        fs.symlinkSync(path.resolve(folder, name), path.join(links, name));
      }
    }
  }
  return links;
}

const inherited = Object.entries(process.env).filter(([name]) => !/^(GITHUB|RUNNER|CODEX)_|^TARBALLS$/.test(name));
export const environment = {
  ...Object.fromEntries(inherited),
  PATH: pathWithoutRust(),
  // Sandboxes that a failing check keeps go away with the rest.
  TMPDIR: root,
  npm_config_update_notifier: "false",
};

/** `ended` settles once every process that holds the command's output is gone. */
export function start([program, ...args], { cwd, env } = {}) {
  const child = spawn(program, args, { cwd, env: { ...environment, ...env }, stdio: ["ignore", "pipe", "pipe"] });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
    });
  }
  return { child, ended: once(child, "close").then(([code, signal]) => ({ code, signal, ...output })) };
}

export async function expectExit(code, command, options) {
  const result = await start(command, options).ended;
  assert.equal(result.code, code, `${command.join(" ")}\n${result.stdout}${result.stderr}`);
  return result;
}

/** The example's guard refuses this, and no harm is done when a broken one does not. */
export const REFUSED = "echo git push --force";

export function copyExample(plugin) {
  fs.cpSync(path.join(repository, "docs/example-plugin"), plugin, { recursive: true });
  const scenario = path.join(plugin, "tests/hooks/forced_push_is_refused.toml");
  fs.writeFileSync(scenario, fs.readFileSync(scenario, "utf8").replaceAll("git push --force", REFUSED));
}

/** Makes the example's guard print what Codex does not understand. */
export function breakGuard(plugin) {
  const guard = path.join(plugin, "hooks/guard.sh");
  fs.writeFileSync(guard, `echo checking\n${fs.readFileSync(guard, "utf8")}`);
}
