use crate::{
    domain::message::{Fact, Topic},
    rules::{Diagnostic, Evidence},
    spec::wording,
};

rule! {
    /// Codex warned about something other than hooks, such as a setting that is deprecated.
    id: "codex-notice",
    level: Hint,
    help: "do as the notice says",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let messages = evidence.journal.turns.iter().flat_map(|turn| &turn.messages);
    let deprecations = messages.filter_map(|message| match &message.fact {
        // `stale-switch` tells of that flag, and names the file.
        Fact::Warning { text, about: Topic::Deprecation } if !text.contains("codex_hooks") => Some(text),
        _ => None,
    });
    let is_a_refusal =
        |said: &String| evidence.journal.inventories.iter().any(|it| it.config_error.as_ref() == Some(said));
    let others = evidence.load_warnings().into_iter().filter(|it| !wording::is_about_hooks(it) && !is_a_refusal(it));
    others
        .chain(deprecations)
        .map(|text| RULE.says(format!("Codex says: {}", evidence.masks.line(text, 300))))
        .collect()
}
