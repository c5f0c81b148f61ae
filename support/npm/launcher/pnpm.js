// From version 11, pnpm gives each global package a node_modules of its own, and keeps the files in its store. Node then
// finds no other global package from ours. The path by which pnpm starts us still leads to them:
//
//   global/v11/HASH/node_modules/hooktrace/bin/hooktrace.js

import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";

const GLOBAL_SCRIPT = /^(.*\/v\d+)\/([^/]+)\/node_modules\/hooktrace\/bin\/[^/]+$/;

/**
 * @param {string} name
 * @returns {string | undefined} The package.json of that package, if pnpm installed both it and us globally.
 */
export function findInPnpmGlobals(name) {
  const [, globals, ours] = process.argv[1].match(GLOBAL_SCRIPT) ?? [];
  if (!globals || !existsSync(join(globals, ours, "pnpm-lock.yaml"))) {
    return undefined;
  }
  // Each finished install has a link. A bare folder may be left over from one that failed or was replaced.
  const links = readdirSync(globals, { withFileTypes: true }).filter((entry) => entry.isSymbolicLink());
  const installs = links.map((link) => link.name);
  // A project that merely lies in a folder such as `v2` must not run what its neighbours have.
  if (!installs.includes(ours)) {
    return undefined;
  }
  return [ours, ...installs].map((it) => join(globals, it, "node_modules", name, "package.json")).find(existsSync);
}
