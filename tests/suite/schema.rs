//! What each release says of itself in `codex app-server generate-json-schema`.

use std::{collections::BTreeSet, fs, process::Command};

use hooktrace::{
    Codex, Event,
    internal::{self, Axis, Target},
};
use libtest_mimic::{Failed, Trial};
use semver::Version;
use serde_json::Value;

/// The first minor release of which the client needs it, a type of the protocol, and its methods or fields.
const RELIED_ON: &[(u64, &str, &str)] = &[
    (114, "ClientRequest", "initialize thread/start thread/resume thread/fork thread/archive thread/compact/start"),
    (114, "ClientRequest", "turn/start turn/steer turn/interrupt config/batchWrite"),
    (128, "ClientRequest", "hooks/list plugin/install"),
    (114, "ClientNotification", "initialized"),
    (114, "ServerNotification", "hook/started hook/completed item/started item/completed turn/started turn/completed"),
    (114, "ServerNotification", "configWarning"),
    (124, "ServerNotification", "warning"),
    (114, "ServerRequest", "item/commandExecution/requestApproval item/fileChange/requestApproval"),
    (114, "ServerRequest", "mcpServer/elicitation/request"),
    (114, "ThreadStartParams", "cwd approvalPolicy sandbox"),
    (120, "ThreadStartParams", "sessionStartSource"),
    (114, "TurnStartParams", "threadId input"),
    (114, "TurnSteerParams", "threadId expectedTurnId input"),
    (114, "Turn", "id status error"),
    (114, "TurnError", "message codexErrorInfo"),
    (114, "HookCompletedNotification", "threadId run"),
    (114, "HookRunSummary", "id eventName sourcePath displayOrder status statusMessage durationMs entries"),
    (114, "HookOutputEntry", "kind text"),
    (114, "ThreadItem", "id type text command status changes arguments tool receiverThreadIds"),
    (114, "CommandExecutionRequestApprovalParams", "threadId itemId"),
    (128, "HooksListEntry", "hooks warnings errors"),
    (128, "HookMetadata", "key eventName handlerType matcher command source sourcePath displayOrder enabled"),
    (129, "HookMetadata", "currentHash trustStatus"),
    (129, "ConfigBatchWriteParams", "edits reloadUserConfig"),
];

pub fn trials(target: &Target) -> [Trial; 1] {
    let release = target.version.clone();
    [crate::trial("schema/has_what_the_client_needs_and_nothing_uncovered", target, &Axis::default(), move |codex| {
        let schema = Schema::of(&codex)?;
        let problems = [lacking(&schema, &release), uncovered(&schema, &release)?].concat();
        if problems.is_empty() { Ok(()) } else { Err(problems.join("\n").into()) }
    })]
}

/// The bundles of the protocol's types.
struct Schema(Vec<Value>);

impl Schema {
    fn of(codex: &Codex) -> Result<Self, Failed> {
        let home = tempfile::tempdir()?;
        let out = home.path().join("schema");
        let mut command = Command::new(codex.path());
        command.args(["app-server", "generate-json-schema", "--experimental", "--out"]).arg(&out);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        let output = command.env("HOME", home.path()).env("CODEX_HOME", home.path()).output()?;
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let mut bundle: Value = serde_json::from_slice(&fs::read(out.join("codex_app_server_protocol.schemas.json"))?)?;
        Ok(Self(vec![bundle["definitions"]["v2"].take(), bundle["definitions"].take()]))
    }

    /// The fields, methods or values of a type, over all of its variants.
    fn names(&self, kind: &str) -> BTreeSet<&str> {
        fn gather<'a>(schema: &'a Value, names: &mut BTreeSet<&'a str>) {
            let values = [&schema["enum"], &schema["properties"]["method"]["enum"]];
            names.extend(values.into_iter().filter_map(Value::as_array).flatten().filter_map(Value::as_str));
            names.extend(schema["properties"].as_object().into_iter().flatten().map(|(field, _)| field.as_str()));
            schema["oneOf"].as_array().into_iter().flatten().for_each(|variant| gather(variant, names));
        }
        let mut names = BTreeSet::new();
        self.0.iter().filter_map(|types| types.get(kind)).take(1).for_each(|schema| gather(schema, &mut names));
        names
    }
}

fn lacking(schema: &Schema, release: &Version) -> Vec<String> {
    let due = RELIED_ON.iter().filter(|(since, ..)| *release >= Version::new(0, *since, 0));
    let needed = due.flat_map(|(_, kind, names)| names.split(' ').map(move |name| (kind, name)));
    let lacking = needed.filter(|(kind, name)| !schema.names(kind).contains(name));
    lacking
        .map(|(kind, name)| format!("the client relies on `{name}` in {kind}, which Codex {release} lacks"))
        .collect()
}

/// So that a new event or status cannot slip by.
fn uncovered(schema: &Schema, release: &Version) -> Result<Vec<String>, Failed> {
    let (events, statuses) = (schema.names("HookEventName"), schema.names("HookRunStatus"));
    assert!(!events.is_empty() && !statuses.is_empty(), "the schema names no hook events or statuses");
    let entries = crate::catalogue()?;
    let running = entries.iter().filter(|entry| internal::applies_to(&entry.scenario, release));
    let covered: Vec<_> = running.flat_map(|entry| internal::expected_runs(&entry.scenario)).collect();

    let events_left = events.iter().filter(|name| !covered.iter().any(|(event, _)| name.parse().ok() == Some(*event)));
    let statuses_left = statuses.iter().filter(|name| !covered.iter().any(|(_, status)| status == *name));
    let mut problems: Vec<_> = events_left
        .chain(statuses_left)
        .map(|name| format!("no scenario expects `{name}` on Codex {release}"))
        .collect();
    let is_listed = |event: Event| events.iter().any(|name| name.parse().ok() == Some(event));
    let misdated = Event::ALL.iter().filter(|event| internal::has_event(release, **event) != is_listed(**event));
    problems.extend(misdated.map(|event| format!("support/spec/events.rs is wrong about {event} on Codex {release}")));
    Ok(problems)
}
