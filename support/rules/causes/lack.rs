//! What a hook lacked, and what hooktrace withheld from it.

use super::Cause;
use crate::domain::{
    handler::Handler,
    lack::{FileHint, Need, ServerOwner, Withheld},
    text,
};

const GIT_ROOT: &str = "git rev-parse --show-toplevel";

pub(crate) fn of_need(need: &Need, handler: &Handler) -> Cause {
    match need {
        Need::SessionFolder(folder) => {
            Cause::new(format!("the session's folder {} is gone, so Codex cannot start a hook in it", folder.display()))
        }
        Need::Program { name, instead } => Cause::with(
            format!("the program `{name}` is not on PATH"),
            instead.as_ref().map_or("install it, or give its full path".into(), |path| write_instead(path)),
        ),
        Need::ProgramNotFolder(path) => Cause::new(format!("{path} is a folder, and no program")),
        Need::Executable(path) => Cause::with(
            format!("{path} is not executable"),
            "run `chmod +x` on it, or name its interpreter in the command",
        ),
        Need::UnixLineEnds(path) => {
            Cause::with(format!("{path} has Windows line ends (CRLF)"), "save it with LF line ends")
        }
        Need::Interpreter { script, name } => Cause::with(
            format!("the `#!` line of {script} asks for `{name}`, which is not there"),
            "install it, or change that line",
        ),
        Need::Variable { name, wanted, policy } => Cause::with(
            spoilt(wanted, &format!("the variable {name} is not set")),
            variable_help(name, policy, handler),
        ),
        Need::Repository { wanted } => Cause::with(
            spoilt(wanted, &format!("`{GIT_ROOT}` gives nothing outside a git repository")),
            "start Codex in one",
        ),
        Need::Expansion(word) => Cause::with(
            format!("its quotes keep the shell from expanding {word}"),
            "use $HOME for `~`, and double quotes",
        ),
        Need::Quotes(path) => {
            Cause::with(format!("the path {path} holds a space, where the shell splits it"), "put it in double quotes")
        }
        Need::File { path, hint } => missing_file(path, hint.as_ref()),
        Need::Syntax { script, interpreter, is_for_bash } => Cause::with(
            format!("{interpreter} cannot parse {script}"),
            if *is_for_bash { "it is written for bash, so start it with that" } else { "mend its syntax" },
        ),
        Need::CommandSyntax => Cause::with("the shell cannot parse its command", "check the quotes and brackets"),
        Need::Import { name, link } => {
            let (place, help) = match link {
                Some(link) => (
                    format!("lies behind the plugin's {}, a symbolic link that Codex does not install", link.display()),
                    "ship the files themselves",
                ),
                None if handler.plugin_root.is_some() => {
                    ("is not in the plugin, and Codex installs no dependencies".into(), "ship it")
                }
                None => ("is not beside the hook's code".into(), "install it"),
            };
            Cause::with(format!("an import is missing: `{name}` {place}"), help)
        }
        Need::Dependency(name) => Cause::with(
            format!("an import is missing: `{name}` is among the plugin's dependencies, which are not installed"),
            "Codex installs none, so bundle them or ship node_modules; to test the rest, run `npm install` in the plugin",
        ),
        Need::McpProgram { server, program } => Cause::with(
            format!("its MCP server `{server}` cannot start, for {program} is not there"),
            "install it, or correct that server's `command`",
        ),
        Need::AtLine { script, line, need } => match &**need {
            Need::Program { name, .. } => {
                Cause::with(format!("line {line} of {script} calls `{name}`, which is not on PATH"), "install it")
            }
            other => {
                let cause = of_need(other, handler);
                Cause { text: format!("at line {line} of {script}, {}", cause.text), ..cause }
            }
        },
        Need::McpServer { name, origin: Some(origin) } => Cause::with(
            format!("its MCP server is off by `mcp_servers.{name}.enabled = false` in {origin}"),
            "make that true",
        ),
        Need::McpServer { name, origin: None } => {
            Cause::with(format!("no config has `mcp_servers.{name}`, the server that it calls"), "add it")
        }
    }
}

fn write_instead(path: &str) -> String {
    format!("a hook starts in the session's folder, so write \"{path}\"")
}

fn spoilt(wanted: &Option<String>, cause: &str) -> String {
    wanted.as_ref().map_or(cause.into(), |wanted| format!("it looks for {wanted}, because {cause}"))
}

fn variable_help(name: &str, policy: &Option<String>, handler: &Handler) -> String {
    match (name, policy) {
        (_, Some(origin)) => format!(
            "`shell_environment_policy` in {origin} reaches the model's commands but no hook; set it in the hook's command"
        ),
        ("CLAUDE_PROJECT_DIR" | "CODEX_PROJECT_DIR", _) => {
            format!("Codex has no such variable; use $({GIT_ROOT}), or `cwd` from stdin")
        }
        ("CLAUDE_ENV_FILE", _) => "Codex has no such file; skip that step when the variable is empty".into(),
        ("CODEX_HOME", _) => "write ${CODEX_HOME:-$HOME/.codex}".into(),
        _ if !name.contains("PLUGIN_") => "set it where Codex starts, or give it a default".into(),
        _ if handler.plugin_root.is_some() => "Codex sets PLUGIN_ROOT and PLUGIN_DATA; use those".into(),
        _ => "this hook is in no plugin; write the path out".into(),
    }
}

fn missing_file(path: &str, hint: Option<&FileHint>) -> Cause {
    let (absent, usual) = (format!("{path} is not there"), "put it there, or correct the path".to_owned());
    let (what, help) = match hint {
        None => (absent, usual),
        Some(FileHint::DanglingLink(target)) => {
            (format!("{path} leads through a link to {}, which is not there", target.display()), usual)
        }
        Some(FileHint::DroppedLink(link)) => (
            format!(
                "the plugin's {} is a symbolic link, which Codex leaves out when it installs a plugin",
                link.display()
            ),
            "ship the file itself".into(),
        ),
        Some(FileHint::OtherCase(name)) => (absent, format!("letter case counts, and the file is {name}")),
        Some(FileHint::Elsewhere(right)) => (absent, write_instead(right)),
        Some(FileHint::SandboxHome) => (
            format!("{absent}, and in this run HOME is the sandbox's"),
            "make it in `--setup`, or use `doctor --run`".into(),
        ),
        Some(FileHint::OwnManagedFolder) => {
            (absent, "to test a policy with its scripts, give hooktrace its whole folder".into())
        }
    };
    Cause::with(format!("a file is missing: {what}"), help)
}

pub(crate) fn of_withheld(withheld: &Withheld) -> Cause {
    let supply = |option: &str, key: &str| format!("pass `{option}`, or set `{key}` in a scenario");
    match withheld {
        Withheld::File { path, folder } => Cause::with(
            format!("containment kept it from {}", path.display()),
            supply(&format!("--allow-write {}", text::shell_word(&folder.to_string_lossy())), "allow_write"),
        ),
        Withheld::Socket(path) => Cause::with(
            format!("containment kept it from the socket {}", path.display()),
            supply(
                &format!("--allow-write {}", text::shell_word(&path.parent().unwrap_or(path).to_string_lossy())),
                "allow_write",
            ),
        ),
        Withheld::Program(name) => Cause::with(
            format!("it says that it needs `{name}`, which is not on this machine's PATH"),
            format!("install that, or {}", supply("--path DIR", "path")),
        ),
        Withheld::Server(port) => {
            Cause::with(format!("nothing listens on port {port} of this machine"), "start that server")
        }
        Withheld::RecordedFile(name) => Cause::with(
            format!("it needs {name}, which is not there, because no call was carried out"),
            "test that in a scenario whose calls have no `returns` or `applies`",
        ),
        Withheld::Variable(name) => Cause::with(
            format!("it speaks of {name}, and no variable of yours reaches a run"),
            supply(&format!("--env {name}"), "env"),
        ),
        Withheld::SomeFile => {
            Cause::with("containment refused a write outside the run", supply("--allow-write DIR", "allow_write"))
        }
        Withheld::Port(port) => Cause::with(
            format!("containment kept it from port {port} of the host"),
            supply(&format!("--allow-port {port}"), "allow_ports"),
        ),
        Withheld::Network => Cause::with(
            "containment kept it off the network",
            "pass `--allow-port N` or `--allow-network`, or set `allow_ports` or `allow_network` in a scenario",
        ),
        Withheld::McpServer { name, owner } => Cause::with(
            format!("the run kept its MCP server `{name}` off"),
            match owner {
                ServerOwner::Plugin => supply("--plugin-mcp", "plugin_mcp"),
                ServerOwner::Project => supply("--project-mcp", "project_mcp"),
                ServerOwner::Home => "pass `--home-programs`".into(),
            },
        ),
    }
}
