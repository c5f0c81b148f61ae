//! What Codex does with an answer that it could parse.

use serde_json::Value;

use super::{Flaw, Interpretation, schema::PERMISSION_DECISIONS, trimmed};
use crate::{
    domain::{
        event::Event,
        status::{EntryKind, Status},
    },
    spec::{Block, Feature, Release, events::Stop},
};

/// What Codex refuses in an answer, in its own words.
type Refused = &'static str;

const BLOCK_WITHOUT_REASON: Refused = "decision:block without a non-empty reason";
const DENY_WITHOUT_REASON: Refused = "permissionDecision:deny without a non-empty permissionDecisionReason";
const BARE_REWRITE: Refused = "updatedInput without permissionDecision:allow";
const APPROVE: Refused = "unsupported decision:approve";
const BARE_ALLOW: Refused = "unsupported permissionDecision:allow";
const ASK: Refused = "unsupported permissionDecision:ask";

pub(super) fn of(release: Release, event: Event, json: &Value) -> Interpretation {
    let start = || Interpretation::completed().says(EntryKind::Warning, json["systemMessage"].as_str());
    let taken = match event.spec().block {
        Some(Block::RefusesCall) => before_a_call(release, json, start()),
        Some(Block::RefusesApproval) => on_an_approval(json, start()),
        _ => stop_or_block(event, json, start()),
    };
    taken.unwrap_or_else(|refused| {
        start().fails(format!("{event} hook returned {refused}")).because(match refused {
            APPROVE => Flaw::NeedlessYes { name: "decision" },
            BARE_ALLOW => Flaw::NeedlessYes { name: "permissionDecision" },
            ASK => Flaw::WrongValue { name: "permissionDecision", wanted: PERMISSION_DECISIONS },
            DENY_WITHOUT_REASON => Flaw::Incomplete { needs: "a `permissionDecisionReason`" },
            BLOCK_WITHOUT_REASON => Flaw::Incomplete { needs: "a `reason`" },
            BARE_REWRITE => Flaw::Incomplete { needs: "`permissionDecision: \"allow\"`" },
            _ => Flaw::Unsupported,
        })
    })
}

fn reason(field: &Value) -> Option<&str> {
    field.as_str().and_then(trimmed)
}

fn context(json: &Value) -> Option<&str> {
    json["hookSpecificOutput"]["additionalContext"].as_str()
}

/// The first that is present, in the order in which Codex looks for them.
fn first_of<const N: usize>(faults: [(bool, Refused); N]) -> Result<(), Refused> {
    faults.into_iter().find(|(present, _)| *present).map_or(Ok(()), |(_, fault)| Err(fault))
}

/// The events that take `continue: false`, `decision: "block"`, both or neither.
fn stop_or_block(event: Event, json: &Value, result: Interpretation) -> Result<Interpretation, Refused> {
    let spec = event.spec();
    let (blocks, after_a_call) = (json["decision"] == "block", spec.block == Some(Block::ReplacesOutput));
    let stops = json["continue"] == false && spec.stop != Stop::Ignored;
    let accepted = first_of([
        (after_a_call && json["suppressOutput"] == true, "unsupported suppressOutput"),
        (!json["hookSpecificOutput"]["updatedMCPToolOutput"].is_null(), "unsupported updatedMCPToolOutput"),
        (blocks && reason(&json["reason"]).is_none(), BLOCK_WITHOUT_REASON),
        (after_a_call && !blocks && !stops && !json["reason"].is_null(), "reason without decision"),
    ]);
    let result = result.says(EntryKind::Context, context(json).filter(|_| accepted.is_ok()));
    if stops {
        let usual = (spec.stop == Stop::StopsWithReason).then(|| format!("{event} hook stopped execution"));
        let why = json["stopReason"].as_str().map(Into::into).or(usual);
        return Ok(result.ends(Status::Stopped).says(EntryKind::Stop, why));
    }
    accepted?;
    Ok(match json["reason"].as_str().filter(|_| blocks) {
        Some(why) if spec.block == Some(Block::ContinuesTurn) => result.blocks(why.trim()),
        Some(why) => result.blocks(why),
        None => result,
    })
}

/// The hooks before a call can refuse the call, but not stop the turn.
fn leaves_the_turn_alone(json: &Value) -> Result<(), Refused> {
    first_of([
        (json["continue"] == false, "unsupported continue:false"),
        (!json["stopReason"].is_null(), "unsupported stopReason"),
        (json["suppressOutput"] == true, "unsupported suppressOutput"),
    ])
}

fn before_a_call(release: Release, json: &Value, result: Interpretation) -> Result<Interpretation, Refused> {
    leaves_the_turn_alone(json)?;
    let specific = &json["hookSpecificOutput"];
    let (decision, why) = (&specific["permissionDecision"], &specific["permissionDecisionReason"]);
    let rewrite = Some(&specific["updatedInput"]).filter(|input| !input.is_null());
    let (rewrites, takes_context) = (rewrite.is_some(), release.has(Feature::ContextBeforeCalls));
    let is_in_the_older_form =
        decision.is_null() && why.is_null() && !rewrites && (takes_context || context(json).is_none());
    let refusal = if is_in_the_older_form {
        let (decision, why) = (&json["decision"], &json["reason"]);
        first_of([
            (decision == "approve", APPROVE),
            (decision == "block" && reason(why).is_none(), BLOCK_WITHOUT_REASON),
            (decision.is_null() && !why.is_null(), "reason without decision"),
        ])?;
        reason(why)
    } else {
        first_of([
            (rewrites && !release.has(Feature::Rewrites), "unsupported updatedInput"),
            (rewrites && decision != "allow", BARE_REWRITE),
            (!takes_context && context(json).and_then(trimmed).is_some(), "unsupported additionalContext"),
            (decision == "allow" && !rewrites, BARE_ALLOW),
            (decision == "ask", ASK),
            (decision == "deny" && reason(why).is_none(), DENY_WITHOUT_REASON),
            (decision.is_null() && !why.is_null(), "permissionDecisionReason without permissionDecision"),
        ])?;
        reason(why).filter(|_| decision == "deny")
    };
    let result = result.says(EntryKind::Context, context(json).filter(|_| takes_context));
    Ok(match refusal {
        Some(why) => result.blocks(why),
        None => Interpretation { rewrite: rewrite.cloned(), ..result },
    })
}

fn on_an_approval(json: &Value, result: Interpretation) -> Result<Interpretation, Refused> {
    leaves_the_turn_alone(json)?;
    let decision = &json["hookSpecificOutput"]["decision"];
    first_of([
        (!decision["updatedInput"].is_null(), "unsupported updatedInput"),
        (!decision["updatedPermissions"].is_null(), "unsupported updatedPermissions"),
        (decision["interrupt"] == true, "unsupported interrupt:true"),
    ])?;
    if decision["behavior"] == "deny" {
        return Ok(result.blocks(reason(&decision["message"]).unwrap_or("PermissionRequest hook denied approval")));
    }
    Ok(Interpretation { approves: decision["behavior"] == "allow", ..result })
}
