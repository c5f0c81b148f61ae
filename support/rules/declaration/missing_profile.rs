use crate::{
    domain::oddity::Oddity,
    rules::{Diagnostic, Evidence},
};

rule! {
    /// The profile has no file, and Codex runs without it in silence.
    id: "missing-profile",
    level: Note,
    help: "correct its name, or make the file",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let files =
        evidence.oddities().filter_map(|it| if let Oddity::MissingProfile(file) = it { Some(file) } else { None });
    files.map(|file| RULE.says(format!("the profile's file {file} is not there, so Codex runs without it"))).collect()
}
