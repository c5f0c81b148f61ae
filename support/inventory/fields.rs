//! Fields of a handler or its group that Codex drops or changes.

use serde_json::Value;

use crate::domain::{
    dialect::Dialect,
    event::Event,
    fault::Fault,
    handler::{Handler, Remark},
    text,
};

const COMMON: [&str; 4] = ["type", "timeout", "statusMessage", "onFailure"];
const OF_A_COMMAND: [&str; 5] = ["command", "commandWindows", "command_windows", "async", "additionalContextLimit"];
const OF_AN_MCP_TOOL: [&str; 3] = ["server", "tool", "input"];
/// Authors add these for readers, and expect nothing of them.
const LABELS: [&str; 6] = ["description", "comment", "name", "id", "note", "title"];
/// The most that Codex allows a SessionEnd or Interrupt hook.
const PARTING_SECONDS: u64 = 3;

pub(super) fn remarks(handler: &Handler, group: &Value, written: &Value, dialect: Dialect) -> Vec<Remark> {
    let own: &[&str] = if handler.kind == "command" { &OF_A_COMMAND } else { &OF_AN_MCP_TOOL };
    let known = [&COMMON, own].concat();
    let of_handler = meant(written).filter_map(|(key, value)| match key {
        _ if !known.contains(&key) => Some(dropped(key, value, &known)),
        "onFailure" if value == "continue" => None,
        _ if !dialect.knows_field(key) => Some(Remark::note(format!("this release ignores its `{key}`"))),
        _ => None,
    });
    let of_group = meant(group).filter(|(key, _)| !["matcher", "hooks"].contains(key)).map(|(key, value)| {
        if known.contains(&key) {
            Remark::note(format!("Codex ignores `{key}` on a group; move it into the handler"))
        } else {
            dropped(key, value, &["matcher"])
        }
    });
    let is_forced_to_wait = handler.is_async && handler.is_for(Event::SessionEnd);
    let changes = [
        written["timeout"].as_u64().and_then(|seconds| timeout(handler, seconds)),
        is_forced_to_wait.then(|| "Codex ignores `async` on SessionEnd, and waits for the hook".into()),
    ];
    of_handler.chain(of_group).chain(changes.into_iter().flatten().map(Remark::note)).collect()
}

/// The fields that are meant to have an effect.
fn meant(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let fields = object.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value));
    fields.filter(|(key, value)| {
        let is_label = LABELS.contains(key) || key.starts_with(['_', '$', '/', '#']) || key.starts_with("x-");
        let is_empty = value.is_null() || value.as_array().is_some_and(Vec::is_empty);
        let is_left_on = matches!((*key, value.as_bool()), ("enabled", Some(true)) | ("disabled", Some(false)));
        !(is_label || is_empty || is_left_on)
    })
}

fn dropped(key: &str, value: &Value, known: &[&str]) -> Remark {
    let effect = match key {
        "args" => {
            let text = "Codex drops its `args` and runs the command alone; write the arguments into `command`";
            return Remark { fault: Some(Fault::Declaration), text: text.into() };
        }
        "if" => ", and runs the hook whenever the matcher fits; test the condition in the hook".into(),
        "matcher" => " on a handler; move it up into the group".into(),
        "env" => "; set the variables in the command, as in `NAME=value program`".into(),
        "cwd" => ", and starts the hook in the session's folder; begin the command with `cd`".into(),
        "shell" => ", and runs the command in the account's shell".into(),
        "once" if value == true => ", and runs the hook each time".into(),
        "enabled" | "disabled" => ", so the hook stays on; switch it off with `/hooks` in Codex".into(),
        _ if key != "timeout" && key.starts_with("timeout") => "; the field is `timeout`, in seconds".into(),
        _ => text::suggestion(text::nearest(key, known.iter().copied())),
    };
    Remark::note(format!("Codex ignores its `{key}`{effect}"))
}

fn timeout(handler: &Handler, seconds: u64) -> Option<String> {
    let is_parting = handler.is_for(Event::SessionEnd) || handler.is_for(Event::Interrupt);
    Some(match seconds {
        0 => "Codex takes `timeout` 0 for 1 second, not for no limit; give it the seconds that it needs".into(),
        _ if is_parting && seconds > PARTING_SECONDS => {
            format!("Codex cuts its `timeout` of {seconds} to {PARTING_SECONDS}s, the most for {}", handler.event)
        }
        // Whole hours are taken as meant.
        1000.. if seconds.is_multiple_of(500) && !seconds.is_multiple_of(3600) => format!(
            "`timeout` is in seconds, so {seconds} is {} minutes; for {seconds} milliseconds write {}",
            seconds / 60,
            seconds.div_ceil(1000)
        ),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::inventory::fixture::{assert_says, release};

    fn found(minor: u64, event: &str, group: &Value, written: &Value) -> Vec<Remark> {
        let is_async = written["async"] == true;
        let handler = Handler { event: event.into(), kind: "command".into(), is_async, ..Handler::default() };
        remarks(&handler, group, written, release(minor))
    }

    #[rstest]
    #[case("Stop", json!({ "timeout": 3600, "description": "x", "_by": "x", "args": [], "enabled": true }), "")]
    #[case("Stop", json!({ "if": "Bash(git *)" }), "whenever the matcher fits")]
    #[case("Stop", json!({ "matcher": "Bash" }), "up into the group")]
    #[case("Stop", json!({ "env": { "A": "b" } }), "NAME=value")]
    #[case("Stop", json!({ "cwd": "x" }), "with `cd`")]
    #[case("Stop", json!({ "enabled": false }), "stays on")]
    #[case("Stop", json!({ "timeoutSec": 5 }), "the field is `timeout`")]
    #[case("Stop", json!({ "status_message": "x" }), "did you mean `statusMessage`?")]
    #[case("Stop", json!({ "timeout": 0 }), "`timeout` 0 for 1 second")]
    #[case("Stop", json!({ "timeout": 5000 }), "milliseconds write 5")]
    #[case("Interrupt", json!({ "timeout": 4 }), "to 3s")]
    #[case("SessionEnd", json!({ "timeout": 3 }), "")]
    #[case("SessionEnd", json!({ "async": true }), "waits for the hook")]
    fn a_field_that_does_not_hold_is_noted(#[case] event: &str, #[case] written: Value, #[case] expected: &str) {
        let remarks = found(177, event, &json!({}), &written);
        assert!(remarks.iter().all(|remark| remark.fault.is_none()));
        assert_says(&remarks.into_iter().map(|remark| remark.text).collect::<String>(), expected);
    }

    #[test]
    fn dropped_arguments_are_a_fault() {
        assert_eq!(found(177, "Stop", &json!({}), &json!({ "args": ["a"] }))[0].fault, Some(Fault::Declaration));
    }

    #[test]
    fn a_field_is_noted_on_a_release_that_lacks_it() {
        let written = json!({ "onFailure": "block" });
        assert_says(&found(172, "Stop", &json!({}), &written)[0].text, "this release ignores its `onFailure`");
        assert_eq!(found(177, "Stop", &json!({}), &written), []);
    }

    #[rstest]
    #[case(json!({ "timeout": 5 }), "move it into the handler")]
    #[case(json!({ "matchers": "Bash" }), "did you mean `matcher`?")]
    fn a_field_of_the_group_is_noted(#[case] group: Value, #[case] expected: &str) {
        assert_says(&found(177, "Stop", &group, &json!({}))[0].text, expected);
    }
}
