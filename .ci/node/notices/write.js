// `node write.js TARGET FOLDER` writes the notices of all that is linked for a Rust target. Run it in the checkout.

import fs from "node:fs";
import path from "node:path";
import { noticesFile } from "./component.js";
import { crateComponent, linkedCrates } from "./crates.js";
import { RUST_NOTICES, runtimeComponents, standardText, toolchainFile } from "./runtime.js";

const [target, folder] = process.argv.slice(2);
try {
  const crates = linkedCrates(target).map((crate) => crateComponent(crate, standardText));
  const notices = noticesFile(target, [...runtimeComponents(target), ...crates]);
  fs.writeFileSync(path.join(folder, "THIRD-PARTY-NOTICES.txt"), notices);
  fs.copyFileSync(toolchainFile(RUST_NOTICES), path.join(folder, RUST_NOTICES));
} catch (error) {
  console.error(`cannot write the licence notices: ${error instanceof Error ? error.message : error}`);
  process.exitCode = 2;
}
