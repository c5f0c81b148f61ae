// What the toolchain links beside the crates: Rust's standard library, and on Linux a C library.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";

/** @import { Component } from "./component.js" */

/** The toolchain's own list of who holds what in the standard library. The tarball gets a copy. */
export const RUST_NOTICES = "COPYRIGHT-library.html";

/** Debian's and Ubuntu's, then Fedora's. */
const GLIBC_NOTICES = [
  ["/usr/share/doc/libc6-dev/copyright", "/usr/share/common-licenses/LGPL-2.1"],
  ["/usr/share/licenses/glibc/LICENSES", "/usr/share/licenses/glibc/COPYING.LIB"],
];

/**
 * @param {string} name
 * @returns {string} The path of that file among the toolchain's notices.
 */
export function toolchainFile(name) {
  const sysroot = execFileSync("rustc", ["--print", "sysroot"], { encoding: "utf8" }).trim();
  return path.join(sysroot, "share/doc/rust", name);
}

/**
 * @param {string} licence Its SPDX name.
 * @returns {string}
 */
export function standardText(licence) {
  return fs.readFileSync(toolchainFile(`licenses/${licence}.txt`), "utf8");
}

/**
 * @param {string} holders
 * @returns {string}
 */
function mitLicence(holders) {
  return standardText("MIT").replace("<year> <copyright holders>", holders);
}

/** @returns {Component} */
function standardLibrary() {
  const pointer = `This covers the crates that the library is built from too. ${RUST_NOTICES} has their notices.`;
  return {
    name: "Rust's standard library",
    licence: "MIT OR Apache-2.0, with parts under Unicode-3.0 and Apache-2.0 WITH LLVM-exception",
    source: "https://github.com/rust-lang/rust",
    texts: [
      pointer,
      mitLicence("The Rust Project Developers"),
      ...["Apache-2.0", "LLVM-exception", "Unicode-3.0"].map(standardText),
    ],
  };
}

/**
 * Rust's musl targets bring both of these built, with no licence file.
 *
 * @returns {Component[]}
 */
function musl() {
  return [
    {
      name: "musl",
      licence: "MIT",
      source: "https://musl.libc.org",
      texts: [mitLicence("2005-2020 Rich Felker, et al.")],
    },
    {
      name: "LLVM's libunwind and start files",
      licence: "Apache-2.0 WITH LLVM-exception",
      source: "https://github.com/llvm/llvm-project",
      texts: ["Apache-2.0", "LLVM-exception"].map(standardText),
    },
  ];
}

/**
 * Both of these are the building machine's.
 *
 * @returns {Component[]}
 */
function glibc() {
  const files = GLIBC_NOTICES.find((candidates) => candidates.every((file) => fs.existsSync(file)));
  if (!files) {
    throw new Error(`glibc's notices are not on this machine; looked for ${GLIBC_NOTICES.flat().join(", ")}`);
  }
  return [
    {
      name: "glibc",
      licence: "LGPL-2.1-or-later",
      source: "https://sourceware.org/glibc",
      texts: files.map((file) => fs.readFileSync(file, "utf8")),
    },
    {
      name: "libgcc",
      licence: "GPL-3.0-or-later WITH GCC-exception-3.1",
      source: "https://gcc.gnu.org",
      texts: ["GPL-3.0-or-later", "GCC-exception-3.1"].map(standardText),
    },
  ];
}

/**
 * @param {string} target
 * @returns {Component[]}
 */
export function runtimeComponents(target) {
  if (target.endsWith("-linux-musl")) {
    return [standardLibrary(), ...musl()];
  }
  if (target.endsWith("-linux-gnu")) {
    return [standardLibrary(), ...glibc()];
  }
  // The C library of macOS is loaded at run time, so none of it is shipped.
  if (target.endsWith("-apple-darwin")) {
    return [standardLibrary()];
  }
  throw new Error(`it is not known which C library ${target} links`);
}
