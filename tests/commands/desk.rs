//! A user's folder, and `hooktrace` started in it.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use assert_cmd::{Command, assert::Assert};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const OLD: &str = "0.139.0";
pub const NEW: &str = "0.177.3";
/// What the command reads from its caller's environment.
const SETTINGS: [&str; 11] = [
    "CODEX_BIN",
    "PROMPT",
    "EXPECT_HOOK",
    "DEADLINE_MS",
    "QA_CWD",
    "MOCK_TEXT",
    "HOOKTRACE_STOCK",
    "HOOKTRACE_UNCONTAINED",
    "GITHUB_ACTIONS",
    "GITHUB_STEP_SUMMARY",
    "GITHUB_WORKSPACE",
];

pub struct Desk(TempDir);

impl Desk {
    /// Its path has a space, a quote and an accent, so every test meets them.
    pub fn new() -> Self {
        let desk = Self(tempfile::Builder::new().prefix("Zoë's desk ").tempdir().unwrap());
        fs::create_dir(desk.path(".tmp")).unwrap();
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn write_program(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::set_permissions(self.write(name, content).path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// A plugin that is named as its folder, with hooks from events, matchers and commands.
    pub fn write_plugin(&self, folder: &str, hooks: &[(&str, &str, &str)]) -> &Self {
        self.write(&format!("{folder}/.codex-plugin/plugin.json"), json!({ "name": folder }).to_string());
        self.write(&format!("{folder}/hooks/hooks.json"), declaring(hooks, "", 30))
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `program`, set up to run on the newer release, with its sandboxes in `.tmp`.
    pub fn process(&self, program: impl AsRef<Path>) -> std::process::Command {
        let mut command = std::process::Command::new(program.as_ref());
        for name in SETTINGS {
            command.env_remove(name);
        }
        command.current_dir(self.0.path()).env("TMPDIR", self.path(".tmp")).env("CODEX_VERSIONS", NEW);
        command
    }

    pub fn hooktrace(&self, arguments: &[&str]) -> Command {
        let mut command = Command::from_std(self.process(binary()));
        command.args(arguments).timeout(Duration::from_secs(600));
        command
    }

    /// As [`Self::hooktrace`], with the desk open to the run: for hooks that report through a file, and for
    /// safeguards that containment would otherwise hide.
    pub fn hooktrace_with_access(&self, arguments: &[&str]) -> Command {
        let mut command = self.hooktrace(arguments);
        command.arg("--allow-write").arg(self.0.path());
        command
    }
}

/// Looked up at run time first, for a nextest archive moves it.
pub fn binary() -> PathBuf {
    std::env::var_os("NEXTEST_BIN_EXE_hooktrace").map_or(env!("CARGO_BIN_EXE_hooktrace").into(), PathBuf::from)
}

pub fn in_checkout(path: &str) -> String {
    format!("{}/{path}", std::env::var("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into()))
}

/// A hooks.json from events, matchers and commands. Each command reads its stdin first.
pub fn hooks_json(hooks: &[(&str, &str, &str)]) -> String {
    declaring(hooks, "cat >/dev/null; ", 3)
}

fn declaring(hooks: &[(&str, &str, &str)], prefix: &str, timeout: u32) -> String {
    let mut events = json!({});
    for (event, matcher, command) in hooks {
        let mut groups = events[*event].as_array().cloned().unwrap_or_default();
        let handler = json!({ "type": "command", "command": format!("{prefix}{command}"), "timeout": timeout });
        groups.push(json!({ "matcher": matcher, "hooks": [handler] }));
        events[*event] = groups.into();
    }
    json!({ "hooks": events }).to_string()
}

pub trait Printed {
    fn text(&self) -> String;

    fn json(&self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    #[track_caller]
    fn says(&self, parts: &[&str]) {
        // A report folds its lines where it must.
        let (text, unfolded) = (self.text(), |text: &str| {
            text.split_whitespace().filter(|word| *word != "\\").collect::<Vec<_>>().join(" ")
        });
        for part in parts {
            assert!(unfolded(&text).contains(&unfolded(part)), "no `{part}` in:\n{text}");
        }
    }
}

impl Printed for Assert {
    fn text(&self) -> String {
        String::from_utf8(self.get_output().stdout.clone()).unwrap()
    }
}
