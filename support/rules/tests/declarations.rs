//! The rules about what is declared, on journals with no turn.

use serde_json::Value;

use super::*;
use crate::domain::{
    handler::{Field, HandlerKind, State, TrustRecord},
    lack::FileHint,
    message::Topic,
    obstacle::{FileFlaw, HandlerFlaw, NotLoaded, Obstacle, PluginFlaw, ProjectFlaw, Switch},
    oddity::Oddity,
};

fn listing(handlers: impl IntoIterator<Item = Handler>) -> Story {
    Story::with(handlers).edit(|journal| journal.turns.clear())
}

fn editing(change: impl FnOnce(&mut Inventory)) -> Story {
    listing([]).edit(|journal| change(&mut journal.inventories[0]))
}

fn kept_out(event: &str, obstacle: Obstacle) -> Story {
    listing([Handler { state: State::NotLoaded(obstacle.into()), ..handler(event, "it") }])
}

fn unlisted(name: &str, said: &str) -> Handler {
    let state = State::NotLoaded(NotLoaded {
        obstacle: Some(Obstacle::File(FileFlaw::NotAnObject)),
        codex_says: vec![said.into()],
    });
    Handler { state, ..handler("Stop", name) }
}

fn with_fields(event: &str, fields: Value, is_on_the_group: bool) -> Story {
    let field = |(key, value): (&String, &Value)| Field { key: key.clone(), value: value.clone(), is_on_the_group };
    let (is_async, fields) = (fields["async"] == true, fields.as_object().unwrap().iter().map(field).collect());
    listing([Handler { fields, is_async, ..handler(event, "it") }])
}

#[test]
fn hooks_that_are_not_loaded() {
    let (event, origin, path, manifest) =
        (|| "Stop".to_owned(), || "config.toml".to_owned(), || "a.json".to_owned(), || "plugin.json".to_owned());
    let file = [
        FileFlaw::Unreadable("it is not valid JSON".into()),
        FileFlaw::BrokenConfig { origin: origin(), error: "it is not valid TOML".into() },
        FileFlaw::DanglingLink("dotfiles".into()),
        FileFlaw::EventsAtTopLevel,
        FileFlaw::NoHooksKey("hook".into()),
        FileFlaw::TopLevelKey("$schema".into()),
        FileFlaw::EventsNotAnObject,
        FileFlaw::NoGroups { event: event() },
        FileFlaw::NoType { event: event() },
        FileFlaw::UnknownType { event: event(), name: "http".into() },
        FileFlaw::TomlUnsupported,
    ];
    let types = ["onFailure", "additionalContextLimit", "timeout", "async", "matcher"]
        .map(|field| FileFlaw::WrongType { event: event(), field: field.into() });
    let of_handler = [
        HandlerFlaw::OutsideGroup,
        HandlerFlaw::SkippedType,
        HandlerFlaw::AsyncUnsupported,
        HandlerFlaw::McpAtSessionEnd,
        HandlerFlaw::AsyncOnFailure,
        HandlerFlaw::OnFailureCannotBlock,
        HandlerFlaw::EmptyCommand,
        HandlerFlaw::InvalidMatcher,
    ];
    let switches = [
        Switch::Off { feature: "plugins".into(), origin: origin() },
        Switch::Off { feature: "hooks".into(), origin: origin() },
        Switch::Unset("plugin_hooks".into()),
        Switch::ManagedOnly { origin: "requirements.toml".into() },
    ];
    let above =
        |is_in_a_repository| ProjectFlaw::AboveRoot { root: "/a/b".into(), folder: "/a".into(), is_in_a_repository };
    let project = [
        ProjectFlaw::WorktreeLacksFolder("/a/.codex".into()),
        ProjectFlaw::WorktreeReadsMain("/main/.codex".into()),
        above(true),
        above(false),
        ProjectFlaw::Distrusted { project: "/a".into(), level: "\"untrusted\"".into(), origin: origin() },
        ProjectFlaw::Untrusted("/a".into()),
    ];
    let plugin = [
        PluginFlaw::Unsupported,
        PluginFlaw::InvalidManifest("`name` must be a string".into()),
        PluginFlaw::NotInPortableManifest,
        PluginFlaw::PortableUnsupported,
        PluginFlaw::PathsAndObjects,
        PluginFlaw::EventsAtTopLevel,
        PluginFlaw::PathOutside { path: path(), manifest: manifest() },
        PluginFlaw::PathWithoutDot { path: path(), manifest: manifest() },
        PluginFlaw::MissingFile(Some("more/a.json".into())),
        PluginFlaw::LinkedFile,
        PluginFlaw::HoldsLink("alias".into()),
    ];
    let many = listing("abcdefghij".chars().map(|name| unlisted(&name.to_string(), "bad hook a")));
    let mut stories = vec![
        ("unknown-event", kept_out("stop", Obstacle::UnknownEvent)),
        ("unknown-event", kept_out("PreTooUse", Obstacle::UnknownEvent)),
        ("event-too-new", kept_out("SessionEnd", Obstacle::EventTooNew)),
        ("not-listed", listing([Handler { state: State::NotLoaded(NotLoaded::default()), ..handler("Stop", "it") }])),
        (
            "invalid-file load-warning",
            many.edit(|it| it.inventories[0].warnings = vec!["bad hook a".into(), "odd hook".into()]),
        ),
    ];
    stories.extend(file.into_iter().chain(types).map(|it| ("invalid-file", kept_out("Stop", Obstacle::File(it)))));
    stories.extend(of_handler.map(|it| ("unsupported-handler", kept_out("Stop", Obstacle::Handler(it)))));
    stories.extend(switches.map(|it| ("switched-off", kept_out("Stop", Obstacle::Switch(it)))));
    stories.extend(project.map(|it| ("project-not-read", kept_out("Stop", Obstacle::Project(it)))));
    stories.extend(plugin.map(|it| ("plugin-not-loaded", kept_out("Stop", Obstacle::Plugin(it)))));
    insta::assert_snapshot!(gallery(Command::Doctor, stories));
}

#[test]
fn trust_and_config() {
    let in_state = |state, review: TrustRecord| {
        let review = TrustRecord { origin: "config.toml".into(), ..review };
        listing([Handler { state, review, plugin: Some("demo@shop".into()), ..handler("Stop", "it") }])
    };
    let (plain, odd) = (TrustRecord::default, |oddity| editing(|it| it.oddities = vec![oddity]));
    let (origin, id) = (|| "config.toml".to_owned(), || "demo@shop".to_owned());
    let misplaced =
        |is_beside_it| Oddity::MisplacedFile { file: "hook.json".into(), right: "hooks.json".into(), is_beside_it };
    let unread = |path: &str, is_decided| Oddity::UnreadPluginFile {
        path: path.into(),
        manifest: "plugin.json".into(),
        is_decided,
    };
    let required = |said| Handler {
        source: Layer::Other("system".into()),
        origin: "requirements.toml".into(),
        ..unlisted("it", said)
    };
    let refused = editing(|it| {
        (it.config_error, it.warnings, it.configs) = (Some("bad key".into()), vec!["bad key".into()], vec![origin()])
    });
    let deprecated = |text: &str| Fact::Warning { text: text.into(), about: Topic::Deprecation };
    let stories = vec![
        ("untrusted", in_state(State::Untrusted, plain())),
        ("untrusted", in_state(State::Untrusted, TrustRecord { is_trusted_elsewhere: true, ..plain() })),
        ("untrusted", in_state(State::Modified, plain())),
        (
            "untrusted",
            in_state(State::Modified, TrustRecord { fits_its_hash: true, newest_file: Some("log".into()), ..plain() }),
        ),
        ("disabled", in_state(State::Disabled, plain())),
        ("disabled", in_state(State::Disabled, TrustRecord { is_plugin_off: true, ..plain() })),
        ("broken-config", refused),
        (
            "broken-config",
            editing(|it| it.config_flaw = Some(FileFlaw::BrokenConfig { origin: origin(), error: "no TOML".into() })),
        ),
        (
            "broken-config",
            odd(Oddity::ProfileClash { name: "ci".into(), origin: origin(), file: "ci.config.toml".into() }),
        ),
        ("broken-policy invalid-file", listing([required("skipping it")])),
        ("invalid-file", listing([required("skipping it")]).on(139)),
        ("plugin-not-installed", odd(Oddity::PluginNotInstalled { id: id(), has_hooks: true })),
        ("unused-plugin", odd(Oddity::PluginNotInstalled { id: id(), has_hooks: false })),
        ("unused-plugin", odd(Oddity::PluginNotEnabled(id()))),
        ("misplaced-file", odd(misplaced(false))),
        ("unread-file", odd(misplaced(true))),
        ("unread-file", odd(Oddity::OtherAgentsFile(".claude/settings.json".into()))),
        ("unread-file", odd(unread("hooks.json", true))),
        ("unread-file", odd(unread("hooks.json", false))),
        ("unread-file", odd(unread("plugin.json", false))),
        ("unread-file", odd(unread(".claude-plugin/plugin.json", false))),
        ("stale-switch", odd(Oddity::OldSwitch { origin: origin(), is_overridden: true })),
        ("stale-switch", odd(Oddity::RetiredSwitch { origin: origin() })),
        ("missing-profile", odd(Oddity::MissingProfile("ci.config.toml".into()))),
        ("stale-switch", odd(Oddity::DoubledByProfile)),
        ("unpinned-policy", odd(Oddity::UnpinnedPolicy("hooks".into()))),
        (
            "codex-notice",
            editing(|it| it.warnings = vec!["`--dangerously-bypass-hook-trust` is enabled. Hooks may run".into()]),
        ),
        ("codex-notice", editing(|it| it.warnings = vec!["/tmp/hooktrace-a/config.toml has an old flag".into()])),
        ("codex-notice", Story::with([]).fact(deprecated("old")).fact(deprecated("codex_hooks"))),
        ("", editing(|it| it.warnings = vec!["clamping a hook".into()])),
        ("unobserved", listing([]).on(127)),
    ];
    insta::assert_snapshot!(gallery(Command::Doctor, stories));
}

#[test]
fn fields_and_matchers() {
    let (own, picky) = (
        |fields| with_fields("Stop", fields, false),
        |event, matcher| listing([matching(matcher, handler(event, "it"))]),
    );
    let limited = || Handler {
        kind: HandlerKind::McpTool,
        fields: vec![Field { key: "additionalContextLimit".into(), value: 9.into(), is_on_the_group: false }],
        ..handler("Stop", "it")
    };
    let twins = |matchers: [&str; 2]| {
        listing(
            matchers
                .iter()
                .zip(0..)
                .map(|(it, group)| Handler { position: (group, 0), ..matching(it, handler("PreToolUse", "it")) }),
        )
    };
    let stories = vec![
        (
            "",
            own(
                json!({ "timeout": 3600, "description": "", "_by": "", "x-a": "", "args": null, "enabled": true, "disabled": false }),
            ),
        ),
        ("dropped-args", own(json!({ "args": "" }))),
        ("ignored-field", own(json!({ "if": "" }))),
        ("ignored-field", own(json!({ "matcher": "" }))),
        ("ignored-field", own(json!({ "env": "" }))),
        ("ignored-field", own(json!({ "cwd": "" }))),
        ("ignored-field", own(json!({ "shell": "" }))),
        ("ignored-field", own(json!({ "once": true }))),
        ("ignored-field", own(json!({ "enabled": false }))),
        ("ignored-field", own(json!({ "timeoutSec": 5 }))),
        ("ignored-field", own(json!({ "status_message": "" }))),
        ("ignored-field", own(json!({ "onFailure": "block" })).on(172)),
        ("", own(json!({ "onFailure": "continue" })).on(172)),
        ("", own(json!({ "onFailure": "block" }))),
        ("ignored-field", listing([limited()]).on(172)),
        ("", listing([limited()])),
        ("ignored-field", with_fields("SessionEnd", json!({ "async": true }), false)),
        ("ignored-field", with_fields("Stop", json!({ "timeout": 0, "hooks": "" }), true)),
        ("ignored-field", with_fields("Stop", json!({ "matchers": "" }), true)),
        ("odd-timeout", own(json!({ "timeout": 5000 }))),
        ("", own(json!({ "timeout": 1200 }))),
        ("odd-timeout", with_fields("Interrupt", json!({ "timeout": 4 }), false)),
        ("", with_fields("SessionEnd", json!({ "timeout": 3 }), false)),
        ("dead-matcher", picky("PreToolUse", "bash")),
        ("dead-alternative", picky("PreToolUse", "Edit|MultiEdit")),
        ("matcher-too-new", picky("SessionStart", "fork").on(139)),
        ("matcher-too-new", picky("SessionStart", "compact|fork").on(132)),
        ("", picky("SessionStart", "compact|fork").on(133)),
        ("ignored-matcher", picky("UserPromptSubmit", "deploy")),
        ("", picky("SubagentStart", "reviewer")),
        ("subagent-tool-name", picky("PreToolUse", "Agent")),
        ("subagent-tool-name", picky("PreToolUse", "collaborationspawn_agent")),
        ("", picky("PreToolUse", "spawn_agent$")),
        ("", picky("PreToolUse", "Agent").on(143)),
        ("opt-in-tool", picky("PostToolUse", "update_plan")),
        ("", picky("PostToolUse", "update_plan").on(139)),
        ("", picky("PostToolUse", "update_plan|Bash")),
        ("", picky("PostToolUse", "update_plan|mcp__a__b")),
        ("", picky("PostToolUse", "update_plan").edit(|it| it.inventories[0].has_plan_setting = true)),
        ("duplicate-hook", twins(["*", "Bash"])),
        ("duplicate-hook", twins(["Edit", "apply_patch"])),
        ("", twins(["Edit", "Bash"])),
    ];
    insta::assert_snapshot!(gallery(Command::Doctor, stories));
}

#[test]
fn what_a_hook_lacks() {
    let (name, file) = (|| "a.sh".to_owned(), |hint| Need::File { path: "a.sh".into(), hint });
    let variable = |name: &str, policy| Need::Variable { name: name.into(), wanted: None, policy };
    let at_line = |need| Need::AtLine { script: name(), line: 3, need: Box::new(need) };
    let needs = [
        Need::Program { name: "jq".into(), instead: None },
        Need::Program { name: name(), instead: Some("./a.sh".into()) },
        Need::ProgramNotFolder("bin".into()),
        Need::Executable(name()),
        Need::UnixLineEnds(name()),
        Need::Interpreter { script: name(), name: "fish".into() },
        Need::Variable { name: "CLAUDE_PROJECT_DIR".into(), wanted: Some("/a.sh".into()), policy: None },
        variable("TEAM", Some("config.toml".into())),
        variable("TEAM", None),
        variable("CLAUDE_ENV_FILE", None),
        variable("CODEX_HOME", None),
        variable("PLUGIN_ROOT", None),
        Need::Repository { wanted: None },
        Need::Expansion("~/a.sh".into()),
        Need::Quotes("my hooks/a.sh".into()),
        file(Some(FileHint::DanglingLink("b.sh".into()))),
        file(Some(FileHint::DroppedLink("a.sh".into()))),
        file(Some(FileHint::OtherCase("A.sh".into()))),
        file(Some(FileHint::Elsewhere("./b/a.sh".into()))),
        file(Some(FileHint::SandboxHome)),
        file(Some(FileHint::OwnManagedFolder)),
        Need::Syntax { script: name(), interpreter: "sh".into(), is_for_bash: true },
        Need::CommandSyntax,
        Need::Import { name: "yaml".into(), link: None },
        Need::Import { name: "yaml".into(), link: Some("vendor".into()) },
        at_line(Need::Program { name: "jq".into(), instead: None }),
        at_line(file(None)),
        Need::McpServer { name: "notes".into(), origin: None },
        Need::McpServer { name: "notes".into(), origin: Some("config.toml".into()) },
    ];
    let without = |need, is_fatal| listing([Handler { lacks: vec![Lack { is_fatal, need }], ..handler("Stop", "it") }]);
    let mut stories = Vec::from(needs.map(|need| ("will-not-start", without(need, true))));
    stories.push(("hidden-failure", without(Need::UnixLineEnds(name()), false)));
    insta::assert_snapshot!(gallery(Command::Doctor, stories));
}
