//! Running a copy of the current program as one of hooktrace's helper processes.
//!
//! A crate that depends on this library gets none of its binaries. So every program that links the
//! library can be a helper: a constructor looks at the arguments before `main` does.

use std::{env, ffi::OsString, io, path::PathBuf};

const MARK: &str = "--hooktrace-helper";

/// The program and arguments that start the helper named `role`.
pub(crate) fn command_line(role: &str) -> io::Result<(PathBuf, [&str; 2])> {
    Ok((env::current_exe()?, [MARK, role]))
}

#[ctor::ctor]
fn act_as_helper_if_asked() {
    let mut arguments = env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != MARK) {
        return;
    }
    let role = arguments.next().unwrap_or_default();
    let arguments: Vec<OsString> = arguments.collect();
    let served = match role.to_str() {
        Some("keeper") => crate::os::keeper_process::serve(&arguments),
        Some("mcp") => crate::mcp_server::serve(&arguments),
        #[cfg(target_os = "linux")]
        Some("tap") => crate::observer::tap::serve(&arguments),
        _ => Err(io::Error::other("no such helper")),
    };
    if let Err(error) = &served {
        eprintln!("hooktrace {}: {error}", role.display());
    }
    std::process::exit(served.is_err().into());
}
