// How the notices of a crate are found. tarballs.test.js reads the file that is made of them.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { newFolder } from "./machine.js";
import { noticesFile } from "./notices/component.js";
import { crateComponent } from "./notices/crates.js";

function component(files, fields) {
  const folder = newFolder();
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    fs.writeFileSync(path.join(folder, name), text);
  }
  const manifest_path = path.join(folder, "Cargo.toml");
  const crate = { name: "made-up", version: "1.0.0", license: "MIT", authors: [], manifest_path, ...fields };
  return crateComponent(crate, (licence) => `All of ${licence}`);
}

test("notices are found at any depth, and where the manifest says", () => {
  const files = { COPYING: "a", "LICENSES/MIT.txt": "b", "src/borrowed/LICENSE.md": "c", terms: "d" };
  const others = { "src/license.rs": "code", "tests/data/LICENSE": "not linked" };
  assert.deepEqual(component({ ...files, ...others }, { license_file: "terms" }).texts, ["a", "b", "c", "d"]);
});

test("a crate with no notice is refused", () => {
  assert.throws(() => component({ LICENSE: "\n" }), /made-up 1\.0\.0 has no licence file/);
});

test("a licence is given only while the crate offers it", () => {
  assert(component({}, { name: "maud", license: "MIT OR Apache-2.0" }).texts.includes("All of Apache-2.0"));
  assert.throws(() => component({}, { name: "maud", license: "MPL-2.0" }), /has no licence file/);
});

test("texts are folded if only their white space differs", () => {
  const texts = { a: "Copyright Ann", b: "  Copyright\r\nAnn\n", c: "Copyright Bo" };
  const components = Object.entries(texts).map(([name, LICENSE]) => component({ LICENSE }, { name }));
  const file = noticesFile("any", components);
  assert.deepEqual(file.match(/Copyright\s+\w+/g), ["Copyright Ann", "Copyright Bo"]);
  assert.match(file, /For a 1\.0\.0\nFor b 1\.0\.0\n=+\n\nCopyright Ann/);
});
