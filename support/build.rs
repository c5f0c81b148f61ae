//! Links `hooktrace` and the tests to start cheaply, for each hook run starts the program again as its tap.

use std::{env, path::Path};

const LINK_ARGUMENTS: [&str; 2] = [
    // A position-independent program first patches thousands of pointers, which doubles the pages that a tap touches.
    "-no-pie",
    // With the unwinder inside, libgcc_s need not be loaded.
    "-Wl,--push-state,--whole-archive,-lgcc_eh,--pop-state",
];

fn main() {
    println!("cargo::rerun-if-changed=support/build.rs");
    let target = |key| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    // A static link has flags of its own for this, and they would clash.
    if target("OS") != "linux" || target("ENV") != "gnu" || target("FEATURE").contains("crt-static") {
        return;
    }
    for argument in LINK_ARGUMENTS {
        println!("cargo::rustc-link-arg-bin=hooktrace={argument}");
        // The packaged crate has no tests, and Cargo refuses a flag for none.
        if Path::new("tests/suite").exists() {
            println!("cargo::rustc-link-arg-tests={argument}");
        }
    }
}
