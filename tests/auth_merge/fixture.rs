//! Made-up logins, two homes to put them in, and a runner that guards against leaks.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use assert_cmd::{Command, assert::Assert};
use serde_json::{Value, json};
use tempfile::TempDir;
use walkdir::WalkDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_codex-auth-merge");
/// Part of every token, key and account id, so that one search finds any leak.
pub const SECRET: &str = "s3cr3t";
pub const OLD: &str = "2026-03-01T10:00:00Z";
pub const NEW: &str = "2026-03-02T10:00:00Z";

/// A subscription login of the shape that Codex writes.
pub fn login(stamp: &str) -> String {
    json!({
        "auth_mode": "chatgpt",
        "OPENAI_API_KEY": null,
        "tokens": {
            "id_token": format!("{SECRET}.e30.{SECRET}"),
            "access_token": format!("{SECRET}-access-{stamp}"),
            "refresh_token": format!("{SECRET}-refresh-{stamp}"),
            "account_id": format!("{SECRET}-account"),
        },
        "last_refresh": stamp,
    })
    .to_string()
}

pub fn api_key() -> String {
    json!({ "OPENAI_API_KEY": format!("sk-{SECRET}") }).to_string()
}

pub fn broken_json() -> String {
    format!(r#"{{"tokens": {{"refresh_token": "{SECRET}"#)
}

pub fn other_account(stamp: &str) -> String {
    login(stamp).with("/tokens/account_id", format!("{SECRET}-other"))
}

/// Changes to a login, addressed by JSON pointer.
pub trait Edit {
    fn with(self, pointer: &str, value: impl Into<Value>) -> String;
    fn without(self, pointer: &str) -> String;
}

impl Edit for String {
    fn with(self, pointer: &str, value: impl Into<Value>) -> String {
        let mut json: Value = serde_json::from_str(&self).unwrap();
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        json.pointer_mut(parent).unwrap()[key] = value.into();
        json.to_string()
    }

    fn without(self, pointer: &str) -> String {
        let mut json: Value = serde_json::from_str(&self).unwrap();
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        let parent = json.pointer_mut(parent).unwrap();
        parent.as_object_mut().unwrap().remove(key).unwrap();
        json.to_string()
    }
}

pub const SOURCE: &str = "sandbox/auth.json";
pub const DESTINATION: &str = "host/auth.json";

/// A working directory with an empty `sandbox` and `host`. Its own name has a space and an accent.
pub struct Homes(TempDir);

impl Homes {
    pub fn new() -> Self {
        let homes = Self(TempDir::with_prefix("mes clés ").unwrap());
        fs::create_dir(homes.path("sandbox")).unwrap();
        fs::create_dir(homes.path("host")).unwrap();
        homes
    }

    pub fn holding(source: impl AsRef<[u8]>, destination: impl AsRef<[u8]>) -> Self {
        let homes = Self::new();
        homes.write(SOURCE, source);
        homes.write(DESTINATION, destination);
        homes
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn link(&self, name: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

    pub fn fifo(&self, name: &str) {
        nix::unistd::mkfifo(&self.path(name), nix::sys::stat::Mode::S_IRWXU).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn mode(&self, name: &str) -> u32 {
        fs::metadata(self.path(name)).unwrap().permissions().mode() & 0o7777
    }

    pub fn set_mode(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(mode)).unwrap();
    }

    pub fn names_in(&self, directory: &str) -> Vec<String> {
        let mut names: Vec<_> = fs::read_dir(self.path(directory))
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// Every path, with the contents of each regular file.
    pub fn tree(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let entries = WalkDir::new(self.0.path()).into_iter().map(Result::unwrap);
        entries
            .map(|entry| {
                let is_file = entry.file_type().is_file();
                let contents = is_file.then(|| fs::read(entry.path()).unwrap());
                (entry.into_path(), contents)
            })
            .collect()
    }

    #[track_caller]
    pub fn run(&self, arguments: &[impl AsRef<OsStr>]) -> Assert {
        self.guarded(Command::new(BINARY).args(arguments))
    }

    /// Runs the binary from a shell, after `prelude` has set a limit or changed directory.
    #[track_caller]
    pub fn run_after(&self, prelude: &str, arguments: &[&str]) -> Assert {
        let script = format!(r#"{prelude}; exec "$0" "$@""#);
        let mut shell = Command::new("/bin/sh");
        self.guarded(shell.args(["-c", &script, BINARY]).args(arguments))
    }

    #[track_caller]
    fn guarded(&self, command: &mut Command) -> Assert {
        let assert = command.current_dir(self.0.path()).env_clear().timeout(Duration::from_secs(60)).assert();
        for stream in [&assert.get_output().stdout, &assert.get_output().stderr] {
            let text = String::from_utf8_lossy(stream);
            assert!(!text.contains(SECRET), "a secret leaked: {text}");
        }
        assert
    }
}

/// Makes the kernel kill the process at an exact point: part way through writing a large file.
pub const DIE_MID_WRITE: &str = "ulimit -c 0; ulimit -f 1";
/// Makes that write fail instead. Unlike file modes, this binds root too.
pub const FAIL_MID_WRITE: &str = "trap '' XFSZ; ulimit -f 1";

pub fn large_login(stamp: &str) -> String {
    login(stamp) + &" ".repeat(8192)
}
