use crate::{
    domain::{
        event::Event,
        handler::{Field, Handler, HandlerKind},
        text,
    },
    rules::{Cause, Diagnostic, Evidence},
    spec::Release,
};

rule! {
    /// Codex ignores a field of a handler or of its group, such as `if`, `env` or `cwd`.
    ///
    /// Fields for readers, such as `description`, are not told of.
    id: "ignored-field",
    level: Hint,
    help: "remove the field, and do its work in the hook",
    check: check,
}

const COMMON: [&str; 5] = ["type", "timeout", "statusMessage", "onFailure", "additionalContextLimit"];
const OF_A_COMMAND: [&str; 4] = ["command", "commandWindows", "command_windows", "async"];
const OF_AN_MCP_TOOL: [&str; 3] = ["server", "tool", "input"];
/// Authors add these for readers, and expect nothing of them.
const LABELS: [&str; 6] = ["description", "comment", "name", "id", "note", "title"];

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    for (handler, event) in evidence.declarations() {
        let fields = handler.fields.iter().filter(|field| is_meant(field));
        let causes = fields.filter_map(|field| of(field, handler, evidence.release));
        diagnostics.extend(causes.map(|cause| RULE.caused(handler, "", cause)));
        if handler.is_async && event == Event::SessionEnd {
            let cause = Cause::new("Codex ignores `async` on SessionEnd, and waits for the hook");
            diagnostics.push(RULE.caused(handler, "", cause));
        }
    }
    diagnostics
}

/// Whether it is meant to have an effect.
pub(super) fn is_meant(Field { key, value, .. }: &Field) -> bool {
    let is_label = LABELS.contains(&key.as_str()) || key.starts_with(['_', '$', '/', '#']) || key.starts_with("x-");
    let is_the_default = matches!((key.as_str(), value.as_bool()), ("enabled", Some(true)) | ("disabled", Some(false)))
        || (key == "onFailure" && value == "continue");
    !(is_label || is_the_default || value.is_null())
}

fn of(field: &Field, handler: &Handler, release: Release) -> Option<Cause> {
    let own: &[&str] = if handler.kind == HandlerKind::McpTool { &OF_AN_MCP_TOOL } else { &OF_A_COMMAND };
    let (key, known) = (field.key.as_str(), [&COMMON, own].concat());
    match (field.is_on_the_group, known.contains(&key)) {
        _ if key == "args" => None,
        (true, _) if ["matcher", "hooks"].contains(&key) => None,
        (true, true) => Some(Cause::with(format!("Codex ignores `{key}` on a group"), "move it into the handler")),
        (true, false) => Some(unknown(field, &["matcher"])),
        (false, false) => Some(unknown(field, &known)),
        (false, true) if release.reads_field(&handler.kind, key) => None,
        (false, true) => Some(Cause::new(format!("this release ignores its `{key}`"))),
    }
}

fn unknown(field: &Field, known: &[&str]) -> Cause {
    let key = field.key.as_str();
    let (effect, help) = match key {
        "if" => (", and runs the hook whenever the matcher fits", Some("test the condition in the hook")),
        "matcher" => (" on a handler", Some("move it up into the group")),
        "env" => ("", Some("set the variables in the command, as in `NAME=value program`")),
        "cwd" => (", and starts the hook in the session's folder", Some("begin the command with `cd`")),
        "shell" => (", and runs the command in the account's shell", None),
        "once" if field.value == true => (", and runs the hook each time", None),
        "enabled" | "disabled" => (", so the hook stays on", Some("switch it off with `/hooks` in Codex")),
        _ if key != "timeout" && key.starts_with("timeout") => ("", Some("the field is `timeout`, in seconds")),
        _ => ("", None),
    };
    let nearest = || text::nearest(key, known.iter().copied()).map(|nearest| format!("did you mean `{nearest}`?"));
    let help = help.map(Into::into).or_else(|| nearest().filter(|_| effect.is_empty()));
    Cause { text: format!("Codex ignores its `{key}`{effect}"), help }
}
