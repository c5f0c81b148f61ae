use crate::{
    domain::handler::State,
    rules::{Diagnostic, Evidence},
    spec::{Feature, wording},
};

rule! {
    /// Codex opens no thread at all, because a hook in requirements.toml cannot load.
    ///
    /// Older releases skip such a hook with a warning. Newer ones refuse to work without it.
    id: "broken-policy",
    level: Error(NoThread),
    help: "mend that hook, or ask its administrator to",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let message = "Codex opens no thread at all, because a hook in requirements.toml cannot load";
    if wording::has_no_thread(evidence.journal) {
        return vec![crate::rules::running::with_last_words(RULE.says(message), evidence.journal)];
    }
    if !evidence.is_a_listing() || !evidence.release.has(Feature::RequiredManagedHooks) {
        return Vec::new();
    }
    let required =
        evidence.hooks().filter(|hook| hook.source.is_managed() && hook.origin.ends_with("requirements.toml"));
    // What Codex passes over in silence, such as a misspelt event, does not stop it.
    let mut broken = required.filter_map(|handler| match &handler.state {
        State::NotLoaded(why) if !why.codex_says.is_empty() => Some((handler, super::why_not_loaded(handler, why).1)),
        _ => None,
    });
    let diagnostic = broken.next().map(|(handler, cause)| {
        let place = format!("{}:{}", handler.origin, handler.line.unwrap_or(1));
        RULE.says(format!("{message}: at {place}, {}", cause.text)).help("ask its administrator")
    });
    diagnostic.into_iter().collect()
}
