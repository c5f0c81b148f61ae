//! `hooktrace doctor`, and the other commands that start from a user's own home.

mod plugins;
mod spread;

use std::{collections::BTreeMap, fs, os::unix::fs::symlink, path::PathBuf};

use assert_cmd::{Command, assert::Assert};
use rstest::rstest;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::desk::{Desk, NEW, OLD, Printed};

/// A user, with a Codex home in `me/.codex` and a folder `me/app` to work in.
struct User(Desk);

/// A Stop hook whose `statusMessage` is `name`.
fn handler(name: &str, command: &str) -> Value {
    json!({ "type": "command", "command": format!("cat >/dev/null; {command}"), "statusMessage": name })
}

fn stop_hooks(handlers: &[Value]) -> String {
    json!({ "hooks": { "Stop": [{ "hooks": handlers }] } }).to_string()
}

fn stop_hooks_in_toml(handlers: &[Value]) -> String {
    toml::to_string(&json!({ "hooks": { "Stop": [{ "hooks": handlers }] } })).unwrap()
}

/// The table that Codex stores when its user trusts the Stop hook at `index` of `source`.
fn trust(source: &str, index: usize, handler: &Value) -> String {
    let (command, message) = (&handler["command"], &handler["statusMessage"]);
    let whole =
        json!({ "async": false, "command": command, "statusMessage": message, "timeout": 600, "type": "command" });
    let digest = Sha256::digest(json!({ "event_name": "stop", "hooks": [whole] }).to_string());
    let hash: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    format!("[hooks.state.\"{source}:stop:0:{index}\"]\ntrusted_hash = \"sha256:{hash}\"\n")
}

impl User {
    fn new() -> Self {
        let user = Self(Desk::new());
        user.write("app/README", "").write(".codex/config.toml", "");
        user
    }

    fn path(&self, name: &str) -> String {
        self.0.path("").canonicalize().unwrap().join("me").join(name).components().as_path().display().to_string()
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        self.0.write(&format!("me/{name}"), content);
        self
    }

    /// Puts `handlers` into the hooks.json of `folder`, and gives the config that trusts them.
    fn with_trusted(&self, folder: &str, handlers: &[Value]) -> String {
        let file = format!("{folder}/hooks.json");
        self.write(&file, stop_hooks(handlers));
        handlers.iter().enumerate().map(|(index, handler)| trust(&self.path(&file), index, handler)).collect()
    }

    fn project(&self, folder: &str, level: &str) -> String {
        format!("[projects.\"{}\"]\ntrust_level = \"{level}\"\n", self.path(folder))
    }

    /// The home is open to it, so that a test can see what it would change.
    fn hooktrace(&self, arguments: &[&str]) -> Command {
        let mut command = self.contained(arguments);
        command.arg("--allow-write").arg(self.0.path(""));
        command
    }

    fn contained(&self, arguments: &[&str]) -> Command {
        let cache =
            std::env::var_os("HOOKTRACE_CACHE").map_or(dirs::cache_dir().unwrap().join("hooktrace"), PathBuf::from);
        let mut command = self.0.hooktrace(arguments);
        command
            .current_dir(self.path("app"))
            .env("HOME", self.path(""))
            .env("HOOKTRACE_CACHE", cache)
            .env_remove("CODEX_HOME");
        command
    }

    fn doctor(&self, more: &[&str]) -> Assert {
        self.hooktrace(&[&["doctor", "--codex", NEW], more].concat()).assert()
    }

    fn files(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let paths = WalkDir::new(self.path("")).into_iter().map(|entry| entry.unwrap().into_path());
        paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
    }

    /// Config that names a program in each place where Codex could start one, and folders that it could write to.
    fn programs(&self) -> String {
        let (home, started) = (self.path(".codex"), self.path("started"));
        format!(
            "notify = [\"touch\", \"{started}\"]\nsqlite_home = \"{home}\"\nlog_dir = \"{home}/log\"\n\
             [mcp_servers.notes]\ncommand = \"touch\"\nargs = [\"{started}\"]\n"
        )
    }
}

/// The text without its line breaks and padding.
fn unfolded(answer: &Assert) -> String {
    answer.text().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_says(answer: &Assert, parts: &[&str]) {
    for part in parts {
        assert!(unfolded(answer).contains(part), "no `{part}` in:\n{}", answer.text());
    }
}

#[rstest]
fn it_starts_nothing_and_changes_nothing(#[values(OLD, NEW)] release: &str) {
    let user = User::new();
    let trust = user.with_trusted(".codex", &[handler("mine", "touch ~/started")]);
    let provider = format!(
        "[model_providers.own]\nname = 'own'\nbase_url = 'http://127.0.0.1:9'\nauth = {{ command = 'touch', args = [\"{}\"] }}\n",
        user.path("started")
    );
    let settings = "model_provider = 'own'\nmodel_instructions_file = '~/rules.md'\n";
    user.write(".codex/config.toml", format!("{settings}{}{provider}{trust}", user.programs()))
        .write("rules.md", "Be brief.");
    let before = user.files();
    let answer = user.hooktrace(&["doctor", "--codex", release]).assert().success();
    assert_says(&answer, &["mine Stop ~/.codex/hooks.json:1 yes", "1 of 1 hook will run"]);
    assert_eq!(user.files(), before);
    assert_eq!(user.0.list(".tmp"), [""; 0]);
}

#[test]
fn each_cause_is_told_once_with_its_step() {
    let user = User::new();
    let hooks = [handler("off", "true"), handler("edited", "true"), handler("lost", "sh ~/gone.sh")];
    let trust = user.with_trusted(".codex", &hooks).replacen("trusted_hash", "enabled = false\ntrusted_hash", 1);
    let now =
        [&hooks[..1], &[handler("edited", "false")], &hooks[2..], &[handler("new", "true"), handler("newer", "true")]];
    user.write(".codex/hooks.json", stop_hooks(&now.concat())).write(".codex/config.toml", trust);
    insta::assert_snapshot!(user.doctor(&[]).code(1).text(), @"
    Codex home ~/.codex, started in ~/app

    HOOK    EVENT  DECLARED IN            WILL RUN
    off     Stop   ~/.codex/hooks.json:1  off [1]
    edited  Stop   ~/.codex/hooks.json:1  NO [2]
    lost    Stop   ~/.codex/hooks.json:1  FAILS [3]
    new     Stop   ~/.codex/hooks.json:1  NO [4]
    newer   Stop   ~/.codex/hooks.json:1  NO [4]

    [1] note[disabled]: Stop hook `off`: it is disabled by `enabled = false` under `hooks.state` in ~/.codex/config.toml; to
        use it, start Codex, type /hooks, and switch it on
    [2] untrusted: Stop hook `edited` is not trusted
    --> ~/.codex/hooks.json:1
     = cause: it is modified: it no longer fits its `trusted_hash` under `hooks.state` in ~/.codex/config.toml
     = help: start Codex, type /hooks, and trust it again

    [3] hook-failed[will-not-start]: Stop hook `lost` cannot start
    --> ~/.codex/hooks.json:1
     = cause: a file is missing: ~/gone.sh is not there
     = help: put it there, or correct the path

    [4] untrusted: 2 hooks: each is not trusted
    --> ~/.codex/hooks.json:1
     = hooks: Stop hook `new`
              Stop hook `newer`
     = cause: it is untrusted: `hooks.state` in ~/.codex/config.toml has no trust for it, so Codex skips it in silence
     = help: start Codex, type /hooks, and trust it

    Codex 0.177.3: 0 of 5 hooks will run, 1 will start and fail, 1 switched off by you
    ");
}

#[rstest]
#[case::syntax("token = made-up-secret", "config.toml:1:9")]
#[case::wrong_type("[mcp_servers.a]\nenv = 'made-up-secret'", "config.toml:2:7: invalid type: string, expected a map")]
#[case::no_provider("model_provider = 'gone'", "Model provider `gone` not found")]
#[case::retired_setting("approval_policy = 'untrusted'", "is no longer supported")]
fn a_config_that_codex_refuses_is_named_without_its_values(#[case] config: &str, #[case] cause: &str) {
    let user = User::new();
    let hook = json!({ "type": "command", "command": "curl -u me:made-up-secret localhost" });
    user.write(".codex/config.toml", config).write(".codex/hooks.json", stop_hooks(&[hook]));
    let answer = user.doctor(&[]).code(1);
    assert_says(&answer, &["curl Stop", "NO [1]", "Codex refuses its config", cause]);
    assert!(!(answer.text() + &user.doctor(&["--json"]).text()).contains("made-up-secret"));
}

#[test]
fn an_upgrade_that_stops_a_hook_shows_before_it_is_made() {
    let user = User::new();
    let hook = [handler("mine", "true")];
    let trust = user.with_trusted(".codex", &hook);
    user.write(".codex/config.toml", trust)
        .write(".codex/hooks.json", stop_hooks(&hook).replacen('{', r#"{"$schema":"","#, 1));
    let answer = user.hooktrace(&["doctor", "--codex", &format!("{OLD},{NEW}")]).assert().code(1);
    assert_says(
        &answer,
        &["ON 0.139.0 ON 0.177.3", "yes NO [1]", "key `$schema`", "from 0.139.0 to 0.177.3 stops 1 hook"],
    );
}

#[test]
fn a_cause_that_hits_every_file_of_a_plugin_is_one() {
    let (user, root) = (User::new(), ".codex/plugins/cache/shop/demo/local");
    user.write(&format!("{root}/.codex-plugin/plugin.json"), r#"{"name":"demo","hooks":["./a.json","./b.json"]}"#);
    for name in ["a", "b"] {
        user.write(&format!("{root}/{name}.json"), stop_hooks(&[handler(name, "true")]));
    }
    user.write(&format!("{root}/node_modules/x"), "").write(".codex/config.toml", "[plugins.'demo@shop']");
    symlink("x", user.path(&format!("{root}/node_modules/y"))).unwrap();
    let answer = user.doctor(&[]).code(1);
    assert_says(&answer, &["a Stop plugin demo@shop NO [1] b Stop plugin demo@shop NO [1]", "such as node_modules/y"]);
    assert!(!answer.text().contains("Codex says"), "{}", answer.text());
}

#[test]
fn sessions_and_the_login_are_never_opened() {
    let user = User::new();
    user.write(".codex/config.toml", user.with_trusted(".codex", &[handler("mine", "true")]))
        .write(".codex/sessions/big", "");
    // Opening the pipe would hang, and a copy of the session would be past the limit.
    nix::unistd::mkfifo(user.path(".codex/auth.json").as_str(), nix::sys::stat::Mode::S_IRWXU).unwrap();
    fs::File::create(user.path(".codex/sessions/big")).unwrap().set_len(3 << 30).unwrap();
    user.doctor(&["--run"]).success();
}

#[test]
fn the_home_is_no_project_even_from_the_users_own_folder() {
    let user = User::new();
    let trust = user.with_trusted(".codex", &[handler("mine", "true")])
        + &user.with_trusted("app/.codex", &[handler("ours", "true")]);
    user.write(".git/HEAD", "").write(".codex/config.toml", user.project("", "trusted") + &trust);
    assert_says(&user.doctor(&[]).success(), &["2 of 2 hooks"]);
    assert_says(&user.doctor(&["--cwd", "~"]).success(), &["1 of 1 hook"]);
}

#[test]
fn trust_follows_the_path_by_which_codex_knows_the_home() {
    let user = User::new();
    user.write(".codex/config.toml", user.with_trusted(".codex", &[handler("mine", "true")]));
    fs::rename(user.path(".codex"), user.path("dotfiles")).unwrap();
    symlink("dotfiles", user.path(".codex")).unwrap();
    user.doctor(&[]).success();
    let answer = user.hooktrace(&["doctor", "--codex", NEW]).env("CODEX_HOME", user.path(".codex")).assert().code(1);
    assert_says(&answer, &["trusts the same hook only in another file"]);
}

#[test]
fn the_codex_on_path_answers() {
    let user = User::new();
    let path = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect::<Vec<_>>();
    let codex = hooktrace::Codex::release(OLD).unwrap();
    let path = std::env::join_paths([codex.path().parent().unwrap().into()].into_iter().chain(path)).unwrap();
    assert_says(
        &user.hooktrace(&["doctor"]).env("PATH", path).assert().success(),
        &["Codex 0.139.0: no hook is declared"],
    );
}

#[rstest]
#[case(&["--home", "gone"], "the Codex home gone")]
#[case(&["--home", "~"], "holds a Codex home, and is none")]
#[case(&["--cwd", "README"], "is a file")]
#[case(&["--profile", "../x"], "a profile's name")]
fn bad_arguments_are_refused(#[case] arguments: &[&str], #[case] message: &str) {
    User::new().doctor(arguments).code(2).stderr(predicates::str::contains(message));
}

#[test]
fn with_run_only_trusted_hooks_run_and_the_project_is_a_copy() {
    let user = User::new();
    let mine = [handler("mine", "sh ~/mark.sh mine"), handler("new", "sh ~/mark.sh new")];
    let trust = user.with_trusted(".codex", &mine[..1])
        + &user.with_trusted("app/.codex", &[handler("ours", "sh ~/mark.sh ours")]);
    user.write(".codex/hooks.json", stop_hooks(&mine)).write("mark.sh", "touch ~/ran/$1").write("ran/.keep", "");
    user.write(".codex/config.toml", user.programs() + &user.project("app", "trusted") + &trust);
    let mut expected = user.files();
    let answer = user.doctor(&["--run"]).code(1).stderr(predicates::str::contains("2 hooks will now run"));
    assert_says(&answer, &["2 of 3 hooks will run", "Then they were run"]);
    expected.extend(["ran/mine", "ran/ours"].map(|name| (user.path(name).into(), Some(Vec::new()))));
    assert_eq!(user.files(), expected);
}

#[test]
fn with_run_a_hook_sees_the_real_home_and_nothing_that_it_writes_lasts() {
    let user = User::new();
    let command = "sh ~/log.sh --password hunter2";
    user.write(".codex/config.toml", user.with_trusted(".codex", &[handler("log", command)]));
    user.write("log.sh", "set -e; echo new >>~/log; mkdir -p ~/.cache; grep -q old ~/log; grep -q new ~/log")
        .write("log", "old");
    let before = user.files();
    let answer = user.contained(&["doctor", "--run", "--codex", NEW, "--json"]).assert().success();
    assert_eq!(answer.json()["runs"][0]["hooks"][0]["status"], "completed");
    assert!(!answer.text().contains("hunter2"), "{}", answer.text());
    assert_eq!(user.files(), before);
}

#[test]
fn one_script_under_two_paths_is_a_duplicate_unless_its_arguments_differ() {
    let user = User::new();
    let hooks = [handler("a", "sh ~/a/recall"), handler("b", "sh ~/b/recall"), handler("c", "sh ~/b/recall more")];
    user.write("a/recall", "true")
        .write("b/recall", "true")
        .write(".codex/config.toml", user.with_trusted(".codex", &hooks));
    user.doctor(&[]).success().says(&["note[duplicate-hook]: Stop hook `a`, Stop hook `b`: "]);
}

#[test]
fn a_profiles_hooks_are_listed_and_run_under_their_own_trust() {
    let user = User::new();
    let hook = [handler("work", "touch ~/ran")];
    let trust = trust(&user.path(".codex/work.config.toml"), 0, &hook[0]);
    user.write(".codex/work.config.toml", stop_hooks_in_toml(&hook) + &trust);
    assert_says(&user.doctor(&[]).success(), &["no hook is declared"]);
    assert_says(
        &user.doctor(&["--profile", "work", "--run"]).success(),
        &["work Stop ~/.codex/work.config.toml:3 yes"],
    );
    assert!(fs::exists(user.path("ran")).unwrap());
}

#[test]
fn drive_finds_the_homes_scripts_and_leaves_its_programs_and_files_alone() {
    let user = User::new();
    let trust = user.with_trusted(".codex", &[handler("mine", "sh ~/.codex/stop.sh")])
        + &user.with_trusted("app/.codex", &[handler("ours", "true")]);
    user.write(".codex/stop.sh", "true")
        .write(".codex/config.toml", user.programs() + &user.project("app", "untrusted") + &trust);
    let before = user.files();
    let drive = ["drive", "--home", "~/.codex", "--cwd", ".", "--codex", NEW];
    assert_says(
        &user.hooktrace(&drive).assert(),
        &["mine (user) completed", "ours (project) not-loaded", "--home-programs starts them"],
    );
    assert_eq!(user.files(), before);
    user.hooktrace(&drive).arg("--home-programs").output().unwrap();
    assert!(fs::exists(user.path("started")).unwrap());
}
