//! Reading a hook's output as Codex does, to name what Codex refused in it. Codex only says "invalid".

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use crate::{
    Event, Status,
    codex::{dialect, output_rules},
    observer::{Collected, GAP, Observation},
    trace::{HookRun, Report},
};

static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i-u)(decision|behavior)"?\s*:\s*"?(deny|block)\b|"continue"\s*:\s*false"#)
        .expect("the pattern is valid")
});

fn exit_code(seen: &Observation) -> Option<i32> {
    seen.exit_code()
}

pub(super) fn means_to_refuse(seen: &Observation) -> bool {
    let refuses = |fields: &Value| {
        let verdicts = [&fields["decision"], &fields["permissionDecision"], &fields["decision"]["behavior"]];
        let mut verdicts = verdicts.into_iter().filter_map(Value::as_str).map(str::to_lowercase);
        fields["continue"] == false || verdicts.any(|verdict| verdict == "deny" || verdict == "block")
    };
    match serde_json::from_str::<Value>(&seen.stdout) {
        _ if exit_code(seen) == Some(2) => !is_interpreter_error(seen),
        Ok(output) => refuses(&output) || refuses(&output["hookSpecificOutput"]),
        Err(_) if seen.stdout.trim().is_empty() => {
            seen.stderr.trim().starts_with('{') && REFUSAL.is_match(&seen.stderr)
        }
        Err(_) => seen.stdout.contains('{') && REFUSAL.is_match(&seen.stdout),
    }
}

/// Python and the shells exit 2 when they cannot read or parse a script or its arguments.
/// That is Codex's code for a refusal.
pub(super) fn is_interpreter_error(seen: &Observation) -> bool {
    const COMPLAINTS: [&str; 5] =
        ["can't open ", "cannot open ", "syntax error", "unexpected eof", "error: the following arguments"];
    let is_one = |(speaker, complaint): (&str, &str)| {
        let (speaker, complaint) = (speaker.rsplit('/').next().unwrap_or_default(), complaint.to_lowercase());
        let is_the_hook =
            seen.command.contains(speaker) || complaint.starts_with("-c: ") || speaker.starts_with("python");
        // A hook's own words, as in `echo 'lint: syntax error' >&2`, are in its command.
        let is_own_words = || seen.command.to_lowercase().contains(&complaint);
        is_the_hook && COMPLAINTS.iter().any(|known| complaint.contains(known)) && !is_own_words()
    };
    exit_code(seen) == Some(2) && seen.stderr.lines().take(20).filter_map(|line| line.split_once(": ")).any(is_one)
}

/// Where a hook's files are, if its stderr says that one was not found.
fn missing_file_advice(run: &HookRun, seen: &Observation) -> Option<String> {
    // Node names a missing file by its path, and a missing package by its name.
    let lacks_module =
        seen.stderr.split_once("Cannot find module '").is_some_and(|(_, name)| !name.starts_with(['/', '.']));
    if lacks_module || ["Cannot find package", "No module named"].iter().any(|it| seen.stderr.contains(it)) {
        let advice = "Codex installs neither a hook's dependencies nor symbolic links, and HOME is the sandbox's";
        return Some(format!("an import is missing: {advice}"));
    }
    let complaints = ["No such file", "Cannot find module", "cannot open"];
    let advice = match run.handler.source {
        crate::inventory::Layer::Plugin => {
            "a hook runs in the user's folder, and reaches its plugin's files through ${PLUGIN_ROOT}. Codex installs no symbolic links"
        }
        _ => "a relative path starts at the thread's folder, and HOME is the sandbox's",
    };
    complaints.iter().any(|complaint| seen.stderr.contains(complaint)).then(|| format!("a file is missing: {advice}"))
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

pub(super) fn problem(run: &HookRun, seen: &Observation) -> Option<String> {
    let event = Event::named(&run.event)?;
    let said = |part: &str| run.entries.iter().any(|entry| run.is_codex_error(entry) && entry.text.contains(part));
    if is_interpreter_error(seen) {
        return missing_file_advice(run, seen);
    }
    let was_heard =
        run.entries.iter().any(|entry| entry.kind == "feedback" || entry.kind == "stop") || run.ended(Status::Stopped);
    if !run.ended(Status::Failed) && (was_heard || !means_to_refuse(seen)) {
        return None;
    }
    Some(match exit_code(seen) {
        _ if said("stdin") => "it exited before it had read stdin; on this release that voids its answer".into(),
        _ if run.handler.is_async && means_to_refuse(seen) => "an async hook can refuse nothing".into(),
        None if seen.exit.is_none() && run.report == Report::Missing => return time_limit(run, seen),
        Some(_) if !seen.output_closed => {
            "a background process kept its output open; redirect that process's output".into()
        }
        Some(0) if seen.stdout.trim().is_empty() && means_to_refuse(seen) => {
            "its answer went to stderr, and Codex reads JSON on stdout only".into()
        }
        Some(0) => return stdout_problem(event, seen.stdout.trim()),
        Some(2) if seen.stderr.trim().is_empty() => "exit 2 blocks only with a reason on stderr".into(),
        Some(2) => format!("exit 2 does not block {event}"),
        Some(126) => "the shell could not execute the command; check its mode and its `#!` line".into(),
        Some(127) if seen.stderr.contains('\r') => {
            "a line of the script ends in CRLF; save it with LF line ends".into()
        }
        Some(127) => missing_file_advice(run, seen).unwrap_or("the shell did not find the command on PATH".into()),
        Some(code) if means_to_refuse(seen) => {
            format!("Codex reads stdout only after exit 0, and this was exit {code}")
        }
        Some(1) if event == Event::PreToolUse => missing_file_advice(run, seen)
            .unwrap_or("a crash or exit 1 lets the call run; only exit 2 or a JSON verdict refuses it".into()),
        _ => return missing_file_advice(run, seen),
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

fn object_problem(event: Event, output: &Map<String, Value>) -> Option<String> {
    let (top, specific) = (output_rules::top_level_keys(event), output_rules::specific_keys(event));
    let inner = output.get("hookSpecificOutput").and_then(Value::as_object);
    let unknown =
        |object: &Map<String, Value>, known: &[&str]| object.keys().find(|key| !known.contains(&key.as_str())).cloned();
    let refused = |path: &str, key: &str, known: &[&str]| {
        format!("Codex refuses the field `{path}{}`; {event} takes {} there", key, known.join(", "))
    };
    if let Some(key) = unknown(output, &top) {
        let misplaced = specific.contains(&&*key);
        return Some(if misplaced {
            format!("Codex refuses `{key}` at the top level; it belongs inside `hookSpecificOutput`")
        } else {
            refused("", &key, &top)
        });
    }
    if let Some(key) = inner.and_then(|inner| unknown(inner, specific)) {
        return Some(refused("hookSpecificOutput.", &key, specific));
    }
    if inner.is_some_and(|inner| !inner.contains_key("hookEventName")) {
        return Some("`hookSpecificOutput` lacks the field `hookEventName`".into());
    }
    let mut fields =
        output.iter().map(|field| (field, true)).chain(inner.into_iter().flatten().map(|field| (field, false)));
    fields.find_map(|((key, value), top_level)| {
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
