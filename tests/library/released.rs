//! Every public item of 0.1.0 outside `auth`, used as a dependent crate would. Add to this file; change nothing.

use std::{
    fmt::{Debug, Display},
    fs,
    hash::Hash,
    path::Path,
};

use hooktrace::{Codex, Error, Event, Fault, Hook, Outcome, Reply, Scenario, Status, Turn};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use crate::NEW;

fn word<T: Copy + Debug + Display + Eq + DeserializeOwned + Send + Sync>(value: T) -> String {
    value.to_string()
}

fn stored<T: Serialize>(value: T) -> String {
    json!(value).as_str().unwrap().into()
}

fn read<T: Clone + Debug + DeserializeOwned + Send + Sync>(source: &str) -> T {
    toml::from_str(source).unwrap()
}

fn sent<T: Send>(value: T) -> T {
    value
}

#[test]
fn events() {
    use Event::*;
    fn key<T: Hash>(value: T) -> T {
        value
    }
    let released = [
        (SessionStart, "SessionStart"),
        (UserPromptSubmit, "UserPromptSubmit"),
        (PreModelRequest, "PreModelRequest"),
        (PostModelRequest, "PostModelRequest"),
        (PreToolUse, "PreToolUse"),
        (PermissionRequest, "PermissionRequest"),
        (PostToolUse, "PostToolUse"),
        (PreCompact, "PreCompact"),
        (PostCompact, "PostCompact"),
        (SubagentStart, "SubagentStart"),
        (SubagentStop, "SubagentStop"),
        (Stop, "Stop"),
        (Interrupt, "Interrupt"),
        (SessionEnd, "SessionEnd"),
    ];
    let all: &'static [Event] = Event::ALL;
    for (event, name) in released {
        assert!(all.contains(&event));
        assert_eq!(word(key(event)), name);
        assert_eq!(name.parse::<Event>().unwrap(), event);
        assert_eq!(Event::try_from(name.to_owned()).unwrap(), event);
    }
}

#[test]
fn faults_keep_their_names_and_their_order() {
    use Fault::*;
    fn key<T: Hash + Ord>(value: T) -> T {
        value
    }
    let faults = [
        NoHooks,
        NotLoaded,
        Untrusted,
        HookFailed,
        Warning,
        StopLoop,
        GuardIgnored,
        Script,
        Expectation,
        Codex,
        Snapshot,
    ];
    let names =
        "no-hooks not-loaded untrusted hook-failed warning stop-loop guard-ignored script expectation codex snapshot";
    assert_eq!(faults.map(word).join(" "), names);
    assert_eq!(faults.map(stored).join(" "), names);
    assert!(faults.map(key).is_sorted());
}

#[test]
fn statuses() {
    use Status::*;
    let statuses = [Completed, Failed, Blocked, Stopped, Running, Never, NotLoaded, Untrusted, Modified, Disabled];
    let names = "completed failed blocked stopped running never not-loaded untrusted modified disabled";
    assert_eq!(statuses.map(word).join(" "), names);
    assert_eq!(statuses.map(stored).join(" "), names);
}

#[test]
fn the_parts_of_a_scenario_are_plain_data() {
    let hook: Hook = read("event = 'Stop'\ncommand = 'true'");
    assert_eq!(json!(hook)["command"], "true");
    assert_eq!(read::<Reply>("shell = 'ls'").to_string(), "shell: ls");
    assert!(format!("{:?}", read::<Turn>("prompt = 'Hello.'")).contains("Hello."));
    assert!(format!("{:?}", read::<Scenario>("about = 'Why.'").turn(Turn::default())).contains("Why."));
    assert!(!format!("{:?}", Scenario::default()).contains("Why."));
}

#[test]
fn an_error_is_a_standard_one() {
    let error: Error = Scenario::from_file("nowhere.toml").unwrap_err();
    let boxed: Box<dyn std::error::Error + Send + Sync> = Box::new(error);
    assert!(format!("{boxed}").contains("nowhere.toml") && format!("{boxed:?}").contains("nowhere.toml"));
}

#[tokio::test]
async fn every_builder_method_and_every_part_of_an_outcome() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    let (project, hooks_file) = (folder.path().join("project"), folder.path().join("hooks.json"));
    fs::create_dir(&project).unwrap();
    fs::write(project.join("copied"), "").unwrap();
    let greeter = json!({ "type": "command", "command": "cat >/dev/null; echo \"$GREETING\"" });
    fs::write(&hooks_file, json!({ "hooks": { "UserPromptSubmit": [{ "hooks": [greeter] }] } }).to_string()).unwrap();
    let replies = [
        Reply::shell("git push --force"),
        Reply::patch("*** Add File: patched\n+text"),
        Reply::tool("view_image", json!({ "path": "none.png" })),
        Reply::say("Done.").repeat(),
    ];
    let turn = Turn::new("Publish.")
        .model(replies)
        .expect_hook("guard", Status::Blocked)
        .expect_model_sees("good day")
        .expect_model_never_sees("good night")
        .expect_file("copied", true)
        .expect_file("set-up", true)
        .expect_file("patched", true);
    let scenario = Scenario::new("All at once.")
        .hooks_file(hooks_file)
        .plugin(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/example-plugin"))
        .project(project)
        .setup("touch set-up")
        .config("model_reasoning_effort = 'low'")
        .flag("model_verbosity='low'")
        .env("GREETING", "good day")
        .trust(true)
        .allow(Fault::Warning)
        .turn(turn);
    let codex = Codex::binary(Codex::release(NEW)?.clone().path())?;
    let version: String = codex.version();
    assert!(version == NEW && format!("{codex:?}").contains(NEW));

    let outcome: Outcome = sent(sent(scenario.run(&codex)).await?);

    outcome.assert_passed();
    let (trace, faults): (&str, Vec<Fault>) = (outcome.whole_trace(), outcome.faults());
    assert!(trace.contains("preToolUse  guard (plugin)  blocked") && faults.is_empty());
    assert!(outcome.workspace().join("patched").exists() && outcome.codex_home().join("hooks.json").exists());
    assert!(format!("{outcome}").contains(NEW) && format!("{outcome:?}").contains(NEW));

    let hook = Hook::new("note", Event::SessionStart, "cat >/dev/null").matcher("startup").field("timeout", 30);
    let refused = Turn::new("Hello.").model([read::<Reply>("http = 500")]).expect_failure();
    Scenario::new("A turn that fails.").hook(hook).turn(refused).run(&codex).await?.assert_passed();
    Ok(())
}
