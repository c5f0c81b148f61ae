//! Links `hooktrace` and the tests at a fixed address.
//!
//! Each hook run starts the program again as its tap. A position-independent one first patches
//! thousands of pointers, which doubles the pages that a tap touches as it starts.

use std::{env, path::Path};

fn main() {
    println!("cargo::rerun-if-changed=support/build.rs");
    let target = |key| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    // A static link has flags of its own for this, and they would clash.
    if target("OS") == "linux" && target("ENV") == "gnu" && !target("FEATURE").contains("crt-static") {
        println!("cargo::rustc-link-arg-bin=hooktrace=-no-pie");
        // The packaged crate has no tests, and Cargo refuses a flag for none.
        if Path::new("tests/suite").exists() {
            println!("cargo::rustc-link-arg-tests=-no-pie");
        }
    }
}
