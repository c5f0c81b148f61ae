//! The catalogue proves these rules on Codex. These tests pin them where no Codex is at hand.

use std::fmt::Write;

use super::{Ending::*, *};
use crate::domain::event::Event::*;

fn output<'a>(ending: Ending, stdout: &'a str, stderr: &'a str) -> Output<'a> {
    Output { ending, stdout, stderr, blocks_on_failure: false }
}

fn describe(minor: u64, event: Event, output: Output) -> String {
    let result = interpret(Release { minor }, event, output);
    let mut text =
        format!("{event} on {minor}, {:?} {} {}\n    {}", output.ending, output.stdout, output.stderr, result.status);
    result.entries.iter().for_each(|entry| write!(text, "; {}: {}", entry.kind, entry.text).unwrap());
    result.rewrite.iter().for_each(|input| write!(text, "; rewrites to {input}").unwrap());
    result.flaw.iter().for_each(|flaw| write!(text, "; {flaw:?}").unwrap());
    text += if result.approves { "; approves" } else { "" };
    text += if result.means_to_refuse { "; meant as a refusal" } else { "" };
    text.lines().map(|line| line.trim_end().to_owned() + "\n").collect()
}

fn specific(event: Event, fields: &str) -> String {
    format!(r#"{{"hookSpecificOutput":{{"hookEventName":"{event}",{fields}}}}}"#)
}

#[test]
fn endings() {
    let cases = [
        (177, PreToolUse, Exit(2), "no"),
        (177, PreToolUse, Exit(2), " "),
        (177, PermissionRequest, Exit(2), ""),
        (177, PostToolUse, Exit(2), ""),
        (177, Stop, Exit(2), ""),
        (114, Stop, Exit(2), ""),
        (177, PreToolUse, Exit(1), "no"),
        (177, SessionStart, Exit(2), "no"),
        (177, PreCompact, Exit(2), "no"),
        (177, PreCompact, Signal, ""),
        (177, SessionEnd, Exit(0), "bye"),
        (177, SessionEnd, Exit(1), "bye"),
        (177, PreModelRequest, Exit(0), "log"),
        (177, PreModelRequest, Exit(1), ""),
        (177, PreModelRequest, Exit(1), "no"),
        (140, PostToolUse, Exit(2), "no"),
        (141, PostToolUse, Exit(2), "no"),
        (177, Stop, Signal, ""),
        (177, Stop, TimedOut(Some(1)), "no"),
        (120, Stop, TimedOut(None), ""),
        (139, PreToolUse, BrokenPipe, "no"),
    ];
    let lost = r#"{"systemMessage":"lost"}"#;
    let text = cases.map(|(minor, event, ending, stderr)| describe(minor, event, output(ending, lost, stderr)));
    insta::assert_snapshot!(text.concat());
}

#[test]
fn answers_that_are_no_json_object() {
    let cases = [
        (SessionStart, " hello"),
        (SessionStart, "[tag] hello"),
        (SessionStart, "\u{feff}{}"),
        (Stop, "hello"),
        (Stop, "[1]"),
        (Stop, "{bad"),
        (Interrupt, "hello"),
        (Interrupt, "{bad"),
        (PreCompact, "{bad"),
        (PreCompact, "hello"),
        (PreToolUse, r#"log {"decision":"block","reason":"no"}"#),
        (PreToolUse, "decision: block"),
    ];
    insta::assert_snapshot!(cases.map(|(event, stdout)| describe(177, event, output(Exit(0), stdout, ""))).concat());
}

#[test]
fn answers_that_codex_cannot_parse() {
    let cases = [
        (PreToolUse, r#"{"decision":"deny"}"#.into()),
        (PreToolUse, r#"{"why":1}"#.into()),
        (PreToolUse, r#"{"hookSpecificOutput":{}}"#.into()),
        (PreToolUse, r#"{"hookSpecificOutput":1}"#.into()),
        (PreToolUse, r#"{"hookSpecificOutput":{"hookEventName":"SessionEnd"}}"#.into()),
        (PreToolUse, specific(PreToolUse, r#""reason":"""#)),
        (SessionStart, r#"{"additionalContext":"x"}"#.into()),
        (PermissionRequest, r#"{"behavior":"deny"}"#.into()),
        (PermissionRequest, r#"{"decision":"block"}"#.into()),
        (PermissionRequest, specific(PermissionRequest, r#""decision":"allow""#)),
        (PermissionRequest, specific(PermissionRequest, r#""decision":{"behavior":"approve"}"#)),
        (PermissionRequest, specific(PermissionRequest, r#""decision":{"behavior":"deny","reason":"x"}"#)),
        (PostToolUse, specific(PostToolUse, r#""updatedToolOutput":"x""#)),
        (PostCompact, specific(PostCompact, r#""additionalContext":"x""#)),
        (Stop, r#"{"additionalContext":"x"}"#.into()),
        (Stop, r#"{"decision":"approve"}"#.into()),
        (Stop, r#"{"continue":"no"}"#.into()),
        (Stop, r#"{"systemMessage":1}"#.into()),
        (Interrupt, r#"{"continue":true}"#.into()),
    ];
    let text = cases.map(|(event, stdout): (_, String)| describe(177, event, output(Exit(0), &stdout, "")));
    insta::assert_snapshot!(text.concat());
}

#[test]
fn verdicts() {
    let before = |fields| specific(PreToolUse, fields);
    let decision = |fields| specific(PermissionRequest, &format!(r#""decision":{{{fields}}}"#));
    let cases = [
        (177, PreToolUse, r#"{"decision":"block","reason":"no","systemMessage":null}"#.into()),
        (177, PreToolUse, r#"{"decision":"block"}"#.into()),
        (177, PreToolUse, r#"{"decision":"approve"}"#.into()),
        (177, PreToolUse, r#"{"reason":"no"}"#.into()),
        (177, PreToolUse, r#"{"continue":false,"systemMessage":"m"}"#.into()),
        (177, PreToolUse, r#"{"stopReason":"s"}"#.into()),
        (177, PreToolUse, r#"{"suppressOutput":true}"#.into()),
        (177, PreToolUse, before(r#""permissionDecision":"deny","permissionDecisionReason":"no""#)),
        (177, PreToolUse, before(r#""permissionDecision":"deny""#)),
        (177, PreToolUse, before(r#""permissionDecision":"allow""#)),
        (177, PreToolUse, before(r#""permissionDecision":"ask""#)),
        (177, PreToolUse, before(r#""permissionDecisionReason":"no""#)),
        (177, PreToolUse, before(r#""updatedInput":{}"#)),
        (130, PreToolUse, before(r#""permissionDecision":"allow","updatedInput":{}"#)),
        (131, PreToolUse, before(r#""permissionDecision":"allow","permissionDecisionReason":"ok","updatedInput":{}"#)),
        (128, PreToolUse, before(r#""additionalContext":"x""#)),
        (129, PreToolUse, before(r#""additionalContext":"x""#)),
        (177, PermissionRequest, decision(r#""behavior":"allow""#)),
        (177, PermissionRequest, decision(r#""behavior":"deny""#)),
        (177, PermissionRequest, decision(r#""behavior":"deny","message":"no""#)),
        (177, PermissionRequest, decision(r#""behavior":"deny","interrupt":true"#)),
        (177, PermissionRequest, decision(r#""behavior":"allow","updatedInput":{}"#)),
        (177, PermissionRequest, decision(r#""behavior":"allow","updatedPermissions":[]"#)),
        (177, PostToolUse, r#"{"continue":false,"reason":"r"}"#.into()),
        (177, PostToolUse, r#"{"continue":false}"#.into()),
        (177, PreCompact, r#"{"continue":false}"#.into()),
        (177, PostToolUse, r#"{"decision":"block","reason":" no "}"#.into()),
        (177, PostToolUse, r#"{"reason":"r"}"#.into()),
        (177, PostToolUse, r#"{"suppressOutput":true}"#.into()),
        (177, PostToolUse, specific(PostToolUse, r#""additionalContext":"x","updatedMCPToolOutput":1"#)),
        (177, UserPromptSubmit, specific(Stop, r#""additionalContext":"x""#)),
        (177, Stop, r#"{"decision":"block","reason":" more ","suppressOutput":true}"#.into()),
        (177, Stop, r#"{"decision":"block","reason":" "}"#.into()),
        (177, Stop, r#"{"continue":false,"stopReason":"s","decision":"block"}"#.into()),
        (177, Stop, r#"{"continue":false}"#.into()),
        (177, SubagentStart, r#"{"continue":false}"#.into()),
    ];
    let text = cases.map(|(minor, event, stdout): (_, _, String)| describe(minor, event, output(Exit(0), &stdout, "")));
    insta::assert_snapshot!(text.concat());
}

#[test]
fn a_refusal_in_the_wrong_place_is_told() {
    let refusal = r#"{"decision":"block","reason":"no"}"#;
    let flaw = |output| interpret(Release { minor: 177 }, PreToolUse, output).flaw;
    assert_eq!(flaw(output(Exit(0), "", refusal)), Some(Flaw::AnswerOnStderr));
    assert_eq!(flaw(output(Exit(1), refusal, "")), Some(Flaw::AnswerAfterExit(1)));
    assert_eq!(flaw(output(Exit(0), "", &format!("I would print {refusal}"))), None);
}

#[test]
fn a_failure_blocks_where_the_handler_asks_for_that() {
    let status = |code| {
        let output = Output { blocks_on_failure: true, ..output(Exit(code), "", "") };
        interpret(Release { minor: 177 }, PreToolUse, output).status
    };
    assert_eq!([status(0), status(1)], [Status::Completed, Status::Blocked]);
}
