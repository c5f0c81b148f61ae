//! macOS: each program starts under `sandbox-exec`. This has never been run on a Mac.

use std::{
    ffi::OsString,
    io,
    path::Path,
    process::{Command, Stdio},
};

use super::Policy;

const PROGRAM: &str = "/usr/bin/sandbox-exec";
/// A later rule wins over an earlier one.
const BASE: &str = r#"(version 1)
(allow default)
(deny file-write*)
(allow file-write* (subpath "/dev/fd") (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|dtracehelper)$"))
"#;

pub(super) fn command(policy: &Policy, program: &Path) -> Command {
    let (mut command, mut profile) = (Command::new(PROGRAM), BASE.to_owned());
    if !policy.access.network {
        profile += "(deny network-outbound)\n";
        for port in policy.ports() {
            profile += &format!("(allow network-outbound (remote ip \"localhost:{port}\"))\n");
        }
    }
    // As a parameter, a path needs no quoting.
    for (index, folder) in policy.writable().enumerate() {
        let mut parameter = OsString::from(format!("-DFOLDER_{index}="));
        parameter.push(folder);
        command.arg(parameter);
        let inside = format!("(subpath (param \"FOLDER_{index}\"))");
        profile += &format!("(allow file-write* {inside})\n(allow network-outbound (remote unix-socket {inside}))\n");
    }
    command.args(["-p", &profile, "--"]).arg(program);
    command
}

/// It fails inside another sandbox, such as Codex's own. Gives what is left open.
pub(super) fn probe(policy: &Policy) -> io::Result<Vec<&'static str>> {
    let output = command(policy, "/usr/bin/true".as_ref()).stdin(Stdio::null()).output()?;
    if !output.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok(vec!["signals", "the system's services"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_profile_opens_the_runs_folders_and_ports_alone() {
        let mut policy = Policy { model_port: 4000, ..Policy::none("/run folder".into()) };
        (policy.access.writable, policy.access.ports) = (vec![r#"/o"ut"#.into()], vec![8123]);
        let command = command(&policy, "codex".as_ref());
        let arguments: Vec<_> = command.get_args().map(|argument| argument.to_string_lossy()).collect();
        insta::assert_snapshot!(arguments.join("\n"), @r##"
        -DFOLDER_0=/o"ut
        -DFOLDER_1=/run folder
        -p
        (version 1)
        (allow default)
        (deny file-write*)
        (allow file-write* (subpath "/dev/fd") (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|dtracehelper)$"))
        (deny network-outbound)
        (allow network-outbound (remote ip "localhost:4000"))
        (allow network-outbound (remote ip "localhost:8123"))
        (allow file-write* (subpath (param "FOLDER_0")))
        (allow network-outbound (remote unix-socket (subpath (param "FOLDER_0"))))
        (allow file-write* (subpath (param "FOLDER_1")))
        (allow network-outbound (remote unix-socket (subpath (param "FOLDER_1"))))

        --
        codex
        "##);
    }
}
