//! Scenarios written in Rust, with the public API alone.

mod auth_story;
mod guards;
mod harness_can_fail;
mod released;

use hooktrace::Codex;

/// One release from before plugin content hashes, async hooks and SessionEnd, and one from after.
const OLD: &str = "0.139.0";
const NEW: &str = "0.177.3";

fn codex(release: &str) -> Codex {
    Codex::release(release).unwrap()
}
