use crate::{
    domain::oddity::Oddity,
    rules::{Diagnostic, Evidence},
};

rule! {
    /// Codex does not start, because it refuses its config.
    ///
    /// A config.toml has a mistake, or a setting that this release no longer takes. No hook runs until it is mended.
    id: "broken-config",
    level: Error(Codex),
    help: "correct that file",
    check: check,
}

/// The key of its diagnostic, from which a breakdown and each hook that is not loaded follow.
pub(crate) const REFUSED: &str = "Codex refuses its config";

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let is_stopped = evidence.is_a_listing() || evidence.journal.breakdown.is_some();
    let Some(inventory) = evidence.journal.inventories.last().filter(|_| is_stopped) else { return Vec::new() };
    let by_codex = inventory.config_error.as_ref().map(|said| {
        let said = evidence.masks.apply(said).replace("[codex-home]", "$CODEX_HOME");
        let place = if said.contains("config.toml") && evidence.is_a_listing() {
            "that file".into()
        } else {
            inventory.configs.join(" or ")
        };
        RULE.says(format!("Codex refuses its config: {said}")).help(format!("correct {place}"))
    });
    let unreadable = || inventory.config_flaw.as_ref().map(|flaw| RULE.says(super::invalid_file::of(flaw).text));
    let clash = evidence.oddities().find_map(|oddity| match oddity {
        Oddity::ProfileClash { name, origin, file } => Some(
            RULE.says(format!("Codex refuses this profile while {origin} has `profiles.{name}`"))
                .help(format!("move that table's settings into {file}")),
        ),
        _ => None,
    });
    by_codex.or_else(unreadable).or(clash).into_iter().map(|found| found.keyed(REFUSED)).collect()
}
