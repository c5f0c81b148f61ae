// Runs a binary of this machine's platform package as if it had been started directly.
//
// package.json does not depend on the platform packages. They are in no registry, so npm would look there for the ones
// that were not given as tarballs, and install whatever a stranger had put under those names.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { constants } from "node:os";
import { basename, dirname, join } from "node:path";
import { findInPnpmGlobals } from "./pnpm.js";

const require = createRequire(import.meta.url);

const PLATFORMS = ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64"];

/** @type {NodeJS.Signals[]} */
const FORWARDED_SIGNALS = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"];

/**
 * @param {string} manifest The path of a package.json.
 * @returns {string}
 */
function versionOf(manifest) {
  return require(manifest).version;
}

/**
 * @param {string} name
 * @returns {string | undefined} The path of that package's package.json.
 */
function findManifest(name) {
  try {
    return require.resolve(`${name}/package.json`);
  } catch {
    return findInPnpmGlobals(name);
  }
}

/**
 * @param {string} program
 * @returns {string} The path of its binary.
 */
function findBinary(program) {
  const platform = `${process.platform}-${process.arch}`;
  if (!PLATFORMS.includes(platform)) {
    const advice = process.platform === "win32" ? "use WSL" : "build it with `cargo install`";
    throw new Error(`there is no binary for ${platform}, only for ${PLATFORMS.join(", ")}; ${advice}`);
  }
  const name = `hooktrace-${platform}`;
  const version = versionOf("./package.json");
  const advice = `install ${name}-${version}.tgz in the same way as hooktrace-${version}.tgz`;
  const manifest = findManifest(name);
  if (!manifest) {
    throw new Error(`the package ${name}, which holds the binary, is missing; ${advice}`);
  }
  if (versionOf(manifest) !== version) {
    throw new Error(`the package ${name} is at ${versionOf(manifest)}, but hooktrace is at ${version}; ${advice}`);
  }
  return join(dirname(manifest), "bin", program);
}

/**
 * npx hands a SIGTERM to the shell that it started us in. Where that is dash, the shell dies and tells us nothing.
 *
 * @param {() => void} terminate
 * @returns {void}
 */
function whenNpxIsTerminated(terminate) {
  const command = process.env.npm_lifecycle_script?.match(/[\w-]+/)?.[0];
  if (process.env.npm_lifecycle_event !== "npx" || command !== basename(process.argv[1])) {
    return;
  }
  const parent = process.ppid;
  setInterval(() => process.ppid === parent || terminate(), 100).unref();
}

/**
 * @param {string} binary
 * @returns {Promise<number | NodeJS.Signals>} Its exit code, or the signal that ended it.
 */
function run(binary) {
  return new Promise((resolve, reject) => {
    // The handlers come first, or an early signal would end the launcher alone.
    for (const signal of FORWARDED_SIGNALS) {
      process.on(signal, () => child.kill(signal));
    }
    const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
    whenNpxIsTerminated(() => child.kill("SIGTERM"));
    child.on("error", (error) => reject(new Error(`cannot start the binary: ${error.message}`)));
    child.on("exit", (code, signal) => resolve(signal ?? Number(code)));
  });
}

/**
 * @param {NodeJS.Signals} signal
 * @returns {void}
 */
function endBy(signal) {
  // Node keeps some signals for itself. For those, this code is what a shell would have shown.
  process.exitCode = 128 + constants.signals[signal];
  if (FORWARDED_SIGNALS.includes(signal)) {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
}

/**
 * @param {{ program: string, failureCode: number }} command `failureCode` is the program's own for "could not run".
 * @returns {Promise<void>}
 */
export async function launch({ program, failureCode }) {
  try {
    const end = await run(findBinary(program));
    if (typeof end === "number") {
      process.exitCode = end;
    } else {
      endBy(end);
    }
  } catch (error) {
    console.error(`${program}: ${error instanceof Error ? error.message : error}`);
    process.exitCode = failureCode;
  }
}
