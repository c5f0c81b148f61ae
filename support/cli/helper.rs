//! The roles in which hooktrace starts its own program again.

use std::io;

use crate::os::helper::{self, Entry};

/// Serves as a helper and exits, if this process was started as one. `main` calls it first.
pub fn serve_if_asked() {
    serve_at(Entry::Main);
    helper::use_main();
}

/// The tests of a crate that depends on this library have neither our binary nor our `main`.
#[ctor::ctor]
fn serve_before_main() {
    serve_at(Entry::Constructor);
}

fn serve_at(entry: Entry) {
    let Some((role, arguments)) = entry.request() else { return };
    let served = match role.to_str() {
        Some("keeper") => crate::os::keeper_process::serve(),
        Some("exec") => crate::model::exec_server::serve(&arguments),
        Some("mcp") => crate::model::mcp_server::serve(&arguments),
        Some("tap") => crate::observer::tap::serve(&arguments),
        _ => Err(io::Error::other("no such helper")),
    };
    if let Err(error) = &served {
        eprintln!("hooktrace {}: {error}", role.display());
    }
    std::process::exit(served.is_err().into());
}
