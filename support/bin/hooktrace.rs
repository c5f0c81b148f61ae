//! The `hooktrace` command.

fn main() {}
