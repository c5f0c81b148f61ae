use itertools::Itertools;

use crate::{domain::obstacle::NotLoaded, rules::Cause};

rule! {
    /// Codex did not load a hook, and its files show no reason.
    ///
    /// The diagnostic quotes what Codex said of the file, if anything.
    id: "not-listed",
    level: Error(NotLoaded),
    help: "see whether another release loads it, with `--codex`",
    check: |evidence| super::not_loaded(&RULE, evidence),
}

pub(super) fn of(why: &NotLoaded) -> Cause {
    match &why.codex_says[..] {
        [] => Cause::new("Codex gave no reason"),
        said => Cause::new(said.iter().map(|said| format!("Codex says: {said}")).join("\n")),
    }
}
