//! Reading a hook's output as Codex does, to name what Codex refused in it. Codex only says "invalid".

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::{
    Evidence,
    trace::{HookRun, Witness},
};
use crate::domain::{
    dialect,
    event::Event,
    handler::Lack,
    observation::{Collected, GAP, Observation},
    output_rules,
    status::{EntryKind, Status},
};

const MAX_ARGUMENT_BYTES: usize = 128 << 10;

static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i-u)(decision|behavior)"?\s*:\s*"?(deny|block)\b|"continue"\s*:\s*false"#)
        .expect("the pattern is valid")
});

pub(super) fn means_to_refuse(run: &HookRun) -> bool {
    let Some(seen) = &run.seen else { return false };
    let refuses = |fields: &Value| {
        let verdicts = [&fields["decision"], &fields["permissionDecision"], &fields["decision"]["behavior"]];
        let mut verdicts = verdicts.into_iter().filter_map(Value::as_str).map(str::to_lowercase);
        fields["continue"] == false || verdicts.any(|verdict| verdict == "deny" || verdict == "block")
    };
    match serde_json::from_str::<Value>(&seen.stdout) {
        _ if seen.exit_code() == Some(2) => !could_not_start(run),
        Ok(output) => refuses(&output) || refuses(&output["hookSpecificOutput"]),
        Err(_) if seen.stdout.trim().is_empty() => {
            seen.stderr.trim().starts_with('{') && REFUSAL.is_match(&seen.stderr)
        }
        Err(_) => seen.stdout.contains('{') && REFUSAL.is_match(&seen.stdout),
    }
}

/// What the disk showed after the run, or else when the thread opened.
pub(super) fn lacks(run: &HookRun) -> &[Lack] {
    run.seen.as_ref().map_or(&run.handler.lacks, |seen| &seen.lacks)
}

/// Whether the hook's own script never got to its work. Interpreters then exit 2, which is Codex's
/// code for a refusal, and `|| true` makes a 0 of it.
pub(super) fn could_not_start(run: &HookRun) -> bool {
    let Some(seen) = &run.seen else {
        return run.status == Status::Blocked && run.handler.fatal_lack().is_some();
    };
    // argparse names the program that it refuses to run.
    let refused_its_arguments = seen.stderr.starts_with("usage: ")
        && seen
            .stderr
            .lines()
            .filter_map(|line| line.split_once(": error: "))
            .any(|(program, _)| seen.command.contains(program));
    // A file that is gone only afterwards may have been there for the run.
    let is_certain = |lack: &Lack| lack.is_fatal && (!seen.stderr.is_empty() || run.handler.lacks.contains(lack));
    let lacks_its_script = seen.lacks.iter().any(is_certain);
    match seen.exit_code() {
        Some(2) => refused_its_arguments || lacks_its_script,
        // One that answers all the same has a fallback.
        _ => lacks_its_script && seen.stdout.trim().is_empty(),
    }
}

/// Why Codex killed a hook of which it reports nothing.
fn time_limit(run: &HookRun, seen: &Observation) -> Option<String> {
    let seconds = run.handler.timeout.filter(|_| seen.collected != Collected::AfterSweep)?;
    Some(if run.handler.is_async {
        format!("Codex ends an async hook when its timeout of {seconds}s passes, or when its session does")
    } else if run.is(Event::SessionEnd) {
        format!("it outlasted its timeout of {seconds}s. {}", dialect::SESSION_END_TIME)
    } else {
        format!("it outlasted its timeout of {seconds}s")
    })
}

/// The checked causes of a run that failed, or that Codex did not understand.
pub(super) fn causes(evidence: &Evidence, run: &HookRun) -> Vec<String> {
    let has_failed = run.status == Status::Failed || run.crashed() || could_not_start(run);
    let was_heard = run.status == Status::Stopped
        || run.entries.iter().any(|entry| matches!(entry.kind, EntryKind::Feedback | EntryKind::Stop));
    if !has_failed && (was_heard || !means_to_refuse(run)) {
        return Vec::new();
    }
    if run.seen.is_none() && run.codex_errors().any(|error| error.contains("os error")) {
        let gone = evidence.journal.turns.iter().find_map(|turn| turn.lost_folder.as_ref());
        if let Some(folder) = gone {
            return vec![format!(
                "the session's folder, {}, is gone, so Codex cannot start a hook in it",
                folder.display()
            )];
        }
    }
    let mut causes: Vec<_> = lacks(run).iter().filter(|_| has_failed).map(|lack| lack.text.clone()).collect();
    let timed_out = run.codex_errors().any(|error| error.contains("timed out"));
    causes.extend(
        run.handler.remarks.iter().filter(|it| timed_out && it.text.contains("timeout")).map(|it| it.text.clone()),
    );
    if causes.is_empty() {
        causes.extend(run.seen.as_ref().and_then(|seen| problem(run, seen)));
    }
    causes
}

fn problem(run: &HookRun, seen: &Observation) -> Option<String> {
    let (event, refuses) = (Event::named(&run.event)?, means_to_refuse(run));
    Some(match seen.exit_code() {
        _ if run.codex_errors().any(|error| error.contains("stdin")) => {
            "it exited before it had read stdin; on this release that voids its answer".into()
        }
        _ if run.handler.is_async && refuses => "an async hook can refuse nothing".into(),
        None if seen.exit.is_none() && run.witness == Witness::Observer => return time_limit(run, seen),
        Some(_) if !seen.output_closed => {
            "a background process kept its output open; redirect that process's output".into()
        }
        Some(1..) if seen.stdin.len() >= MAX_ARGUMENT_BYTES && seen.stderr.contains("Argument list too long") => {
            "its stdin is over 128 KiB, which Linux lets no argument or variable hold; pass it on by a pipe or a file"
                .into()
        }
        Some(0) if seen.stdout.trim().is_empty() && refuses => {
            "its answer went to stderr, and Codex reads JSON on stdout only".into()
        }
        Some(0) => return stdout_problem(event, seen.stdout.trim()),
        Some(2) if !refuses => return None,
        Some(2) if seen.stderr.trim().is_empty() => "exit 2 blocks only with a reason on stderr".into(),
        Some(2) => format!("exit 2 does not block {event}"),
        Some(code) if refuses => format!("Codex reads stdout only after exit 0, and this was exit {code}"),
        _ => return None,
    })
}

fn stdout_problem(event: Event, stdout: &str) -> Option<String> {
    let cause = match serde_json::from_str(stdout) {
        Ok(Value::Object(output)) => return object_problem(event, &output),
        Ok(_) => return Some("stdout must be one JSON object".into()),
        Err(cause) => cause,
    };
    let holds_object = stdout.match_indices('{').take(100).any(|(at, _)| {
        matches!(serde_json::Deserializer::from_str(&stdout[at..]).into_iter().next(), Some(Ok(Value::Object(_))))
    });
    Some(match stdout.chars().next()? {
        '\u{feff}' => "stdout starts with a byte-order mark, so Codex does not read it as JSON".into(),
        '{' if stdout.contains(GAP) => return None,
        '{' => format!("stdout is not one valid JSON object: {cause}"),
        _ if holds_object => "stdout holds other text before the JSON, so Codex reads none of it; log to stderr".into(),
        '[' => "stdout starts with `[`, so Codex takes it for JSON, which it is not".into(),
        _ => format!("{event} takes one JSON object or nothing on stdout, and no plain text"),
    })
}

/// Whether an answer can use a field. Codex parses some only to fail the hook that sets them.
fn is_usable(event: Event, key: &str) -> bool {
    match key {
        "updatedMCPToolOutput" | "updatedPermissions" | "interrupt" => false,
        "updatedInput" => event == Event::PreToolUse,
        "suppressOutput" => !event.is_about_a_tool(),
        "continue" | "stopReason" => !matches!(event, Event::PreToolUse | Event::PermissionRequest),
        _ => true,
    }
}

/// The first field that Codex does not know in its place.
fn unknown_field(event: Event, output: &Map<String, Value>) -> Option<String> {
    const SPECIFIC: &str = "hookSpecificOutput";
    const OF_A_DECISION: [&str; 5] = ["behavior", "message", "interrupt", "updatedInput", "updatedPermissions"];
    let inner = output.get(SPECIFIC).and_then(Value::as_object);
    let decision = inner.filter(|_| event == Event::PermissionRequest).and_then(|it| it.get("decision")?.as_object());
    let places = [
        ("", Some(output), &output_rules::top_level_keys(event)[..]),
        ("hookSpecificOutput.", inner, output_rules::specific_keys(event)),
        (
            "hookSpecificOutput.decision.",
            decision,
            if event == Event::PermissionRequest { &OF_A_DECISION } else { &[] },
        ),
    ];
    let (path, key, known) = places.iter().find_map(|(path, object, known)| {
        Some((path, (*object)?.keys().find(|key| !known.contains(&key.as_str()))?, known))
    })?;
    let home = places.iter().find(|(_, _, known)| known.contains(&key.as_str()) && is_usable(event, key));
    let means_context =
        key == "additionalContext" || (key == SPECIFIC && output[key].get("additionalContext").is_some());
    let advice = match home {
        Some(("", ..)) => "it belongs at the top level".into(),
        Some((right, ..)) => format!("it belongs inside `{}`", right.trim_end_matches('.')),
        None if means_context => format!("a {event} hook can give the model no `additionalContext`"),
        None => {
            let usable: Vec<_> = known.iter().copied().filter(|key| is_usable(event, key)).collect();
            format!("{event} takes {} there", usable.join(", "))
        }
    };
    Some(format!("Codex refuses the field `{path}{key}`; {advice}"))
}

fn object_problem(event: Event, output: &Map<String, Value>) -> Option<String> {
    if let Some(problem) = unknown_field(event, output) {
        return Some(problem);
    }
    let inner = output.get("hookSpecificOutput").and_then(Value::as_object);
    if inner.is_some_and(|inner| !inner.contains_key("hookEventName")) {
        return Some("`hookSpecificOutput` lacks the field `hookEventName`".into());
    }
    let mut fields =
        output.iter().map(|field| (field, true)).chain(inner.into_iter().flatten().map(|field| (field, false)));
    fields.find_map(|((key, value), top_level)| {
        // Told only that it takes "block" or "deny", an author who meant to allow would be no wiser.
        let lets_pass = ["allow", "approve", "continue"].iter().any(|word| value == word);
        let is_bare = key == "permissionDecision" && inner.is_some_and(|it| !it.contains_key("updatedInput"));
        if lets_pass && (is_bare || (top_level && key == "decision")) {
            return Some(format!(
                "Codex refuses the value of `{key}`; to let it go on, leave that field and its reason out"
            ));
        }
        let wanted = output_rules::wanted_instead(key, value, top_level)?;
        Some(format!("Codex refuses the value of `{key}`; it takes {wanted}"))
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(Event::PreToolUse, "checking\n{\"decision\":\"block\"}", "other text before the JSON")]
    #[case(Event::PreToolUse, r#"{"decision":"deny"}"#, "the value of `decision`")]
    #[case(Event::PreToolUse, r#"{"why":1}"#, "the field `why`")]
    #[case(
        Event::PreToolUse,
        r#"{"hookSpecificOutput":{"hookEventName":"x","reason":""}}"#,
        "`hookSpecificOutput.reason`"
    )]
    #[case(Event::PreToolUse, r#"{"hookSpecificOutput":{}}"#, "lacks the field `hookEventName`")]
    #[case(Event::SessionStart, r#"{"additionalContext":"x"}"#, "belongs inside `hookSpecificOutput`")]
    #[case(Event::UserPromptSubmit, r#"{"hookSpecificOutput":{"systemMessage":"x"}}"#, "belongs at the top level")]
    #[case(Event::PermissionRequest, r#"{"behavior":"deny"}"#, "belongs inside `hookSpecificOutput.decision`")]
    #[case(
        Event::PermissionRequest,
        r#"{"hookSpecificOutput":{"decision":{"behavior":"deny","reason":"x"}}}"#,
        "`hookSpecificOutput.decision.reason`; PermissionRequest takes behavior, message there"
    )]
    #[case(
        Event::PostToolUse,
        r#"{"hookSpecificOutput":{"updatedToolOutput":"x"}}"#,
        "takes hookEventName, additionalContext there"
    )]
    #[case(Event::PreToolUse, r#"{"x":1}"#, "takes systemMessage, decision, reason, hookSpecificOutput there")]
    #[case(Event::PostCompact, r#"{"hookSpecificOutput":{"additionalContext":"x"}}"#, "no `additionalContext`")]
    #[case(Event::Stop, r#"{"decision":"approve"}"#, "leave that field")]
    #[case(
        Event::PreToolUse,
        r#"{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow"}}"#,
        "leave that field"
    )]
    #[case(Event::SessionStart, "[tag] hello", "starts with `[`")]
    #[case(Event::Stop, r#"{"continue":"no"}"#, "true or false")]
    #[case(Event::Stop, "done", "no plain text")]
    fn the_refused_part_is_named(#[case] event: Event, #[case] stdout: &str, #[case] named: &str) {
        let problem = stdout_problem(event, stdout).unwrap();
        assert!(problem.contains(named), "{problem}");
    }

    #[test]
    fn valid_output_is_not_blamed() {
        assert_eq!(stdout_problem(Event::Stop, r#"{"decision":"block","reason":"more"}"#), None);
    }
}
