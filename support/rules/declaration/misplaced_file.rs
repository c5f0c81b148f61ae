use crate::{
    domain::oddity::Oddity,
    rules::{Diagnostic, Evidence},
};

rule! {
    /// The only hooks of a `.codex` folder are in a file that Codex never reads, such as `hooks/hooks.json`.
    id: "misplaced-file",
    level: Suspect(Declaration),
    help: "move them into hooks.json",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let diagnostic = |oddity: &Oddity| match oddity {
        Oddity::MisplacedFile { file, right, is_beside_it: false } => {
            Some(RULE.says(format!("Codex never reads {file}")).help(format!("its hooks belong in {right}")))
        }
        _ => None,
    };
    evidence.oddities().filter_map(diagnostic).collect()
}
