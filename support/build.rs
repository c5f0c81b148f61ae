//! Links `hooktrace` and the tests at a fixed address.
//!
//! Each hook run starts the program again as its tap. A position-independent one first patches some
//! 20,000 pointers, which is half of the time that a tap takes to start.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=support/build.rs");
    let target = |key| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    // A static link has flags of its own for this, and they would clash.
    if target("OS") == "linux" && target("ENV") == "gnu" && !target("FEATURE").contains("crt-static") {
        println!("cargo::rustc-link-arg-bin=hooktrace=-no-pie");
        println!("cargo::rustc-link-arg-tests=-no-pie");
    }
}
