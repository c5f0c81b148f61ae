// The crates that are linked for a target, and the notices that they come with.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";

/**
 * As `cargo metadata` has it.
 *
 * @typedef {object} Crate
 * @property {string} name
 * @property {string} version
 * @property {string | null} license
 * @property {string | null} license_file
 * @property {string[]} authors
 * @property {string} manifest_path
 */

const NOTICE = /^((un)?licen[cs]es?|copying|copyright|notices?)([-_.]|$)/i;
const NOT_LINKED = ["tests", "benches", "examples"];

/**
 * Crates that are published with no licence file, each with the one of its licences that we take it under.
 *
 * @type {Record<string, string | undefined>}
 */
const GIVEN = { maud: "Apache-2.0" };

/**
 * @param {string[]} args
 * @returns {string}
 */
function cargo(args) {
  return execFileSync("cargo", [...args, "--locked"], { encoding: "utf8", maxBuffer: 2 ** 28 });
}

/**
 * `cargo metadata` alone would add the crates that only tests, macros and unused features need.
 *
 * @param {string} target
 * @returns {Crate[]}
 */
export function linkedCrates(target) {
  const tree = cargo(["tree", "--target", target, "--edges=normal,no-proc-macro", "--prefix=none", "--color=never"]);
  const [, ...dependencies] = tree.trim().split("\n");
  const linked = new Set(dependencies.map((line) => line.split(" ", 2).join(" ")));
  /** @type {Crate[]} */
  const known = JSON.parse(cargo(["metadata", "--format-version=1", "--filter-platform", target])).packages;
  return [...linked].sort().map((id) => {
    const crate = known.find(({ name, version }) => `${name} v${version}` === id);
    if (!crate) {
      throw new Error(`cargo links ${id}, but has no metadata for it`);
    }
    return crate;
  });
}

/**
 * Code that a crate took from elsewhere has its notice in a subfolder.
 *
 * @param {string} folder
 * @param {boolean} holdsOnlyNotices As a LICENSES folder does.
 * @returns {string[]}
 */
function noticeFiles(folder, holdsOnlyNotices = false) {
  return fs.readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const file = path.join(folder, entry.name);
    const isNotice = holdsOnlyNotices || NOTICE.test(entry.name);
    if (entry.isDirectory()) {
      return NOT_LINKED.includes(entry.name) ? [] : noticeFiles(file, isNotice);
    }
    return isNotice && !entry.name.endsWith(".rs") ? [file] : [];
  });
}

/**
 * @param {Crate} crate
 * @param {(licence: string) => string} standardText
 * @returns {import("./component.js").Component}
 */
export function crateComponent(crate, standardText) {
  const name = `${crate.name} ${crate.version}`;
  const folder = path.dirname(crate.manifest_path);
  const files = noticeFiles(folder).sort();
  if (crate.license_file) {
    files.push(path.resolve(folder, crate.license_file));
  }
  const texts = files.map((file) => fs.readFileSync(file, "utf8")).filter((text) => text.trim() !== "");
  if (texts.length === 0) {
    const given = GIVEN[crate.name];
    if (!given || !crate.license?.split(" OR ").includes(given)) {
      throw new Error(`${name} has no licence file; pick one of its licences in GIVEN, in .ci/node/notices/crates.js`);
    }
    texts.push(`By ${crate.authors.join(", ") || "its authors"}. It is used under ${given}.`, standardText(given));
  }
  const source = `https://crates.io/crates/${crate.name}/${crate.version}`;
  return { name, licence: crate.license ?? "see its notice", source, texts };
}
