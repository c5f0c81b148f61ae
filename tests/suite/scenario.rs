//! A scenario file as a test: its verdict, and its trace against the snapshot that its release expects.

use std::{env, fs, panic, sync::Arc};

use hooktrace::{
    Codex,
    internal::{self, Comparison, Entry, History, Target},
};
use libtest_mimic::{Failed, Trial};
use semver::Version;

pub fn trials(entry: Entry, targets: &[Target]) -> Vec<Trial> {
    let entry = Arc::new(entry);
    let trial = |target: &Target| {
        let (shared, release) = (Arc::clone(&entry), target.version.clone());
        // Only an ignore at list time shows as a skip.
        let skipped = !internal::applies_to(&entry.scenario, &release);
        crate::trial(&entry.name, target, move |codex| test(&shared, &release, &codex)).with_ignored_flag(skipped)
    };
    targets.iter().map(trial).collect()
}

fn test(entry: &Entry, release: &Version, codex: &Codex) -> Result<(), Failed> {
    if !internal::applies_to(&entry.scenario, release) {
        return Err(format!("Codex {release} is outside this scenario's `since` and `until`").into());
    }
    let mut outcome = crate::run(&entry.scenario, codex)?;
    let comparison = entry.history.compare(release, outcome.trace())?;
    if !insta_accepts(&entry.history, release, outcome.trace(), &comparison) {
        internal::add_comparison(&mut outcome, &entry.history, comparison);
        assert!(!outcome.faults().is_empty(), "insta refused a trace that equals its snapshot");
    }
    if outcome.faults().is_empty() {
        return Ok(());
    }
    let selection =
        if env::var_os("CODEX_BIN").is_some() { String::new() } else { format!("CODEX_VERSIONS={release} ") };
    let rerun = format!("{selection}cargo nextest run -- --exact {}::{release}", entry.name);
    Err(internal::failure_report(&mut outcome, rerun).into())
}

/// A release asserts under its own name only, so accepting its snapshot cannot touch an older release's.
fn insta_accepts(history: &History, release: &Version, trace: &str, comparison: &Comparison) -> bool {
    let mut settings = insta::Settings::new();
    match comparison {
        Comparison::Same if !history.releases.contains(release) => {
            fs::remove_file(history.file(release).with_extension("snap.new")).ok();
            return true;
        }
        // To insta the file is new, and it would show every line as added.
        Comparison::Changed(inherited, diff) if inherited != release => {
            settings.set_description(format!("Changed since Codex {inherited}:\n{diff}"));
        }
        _ => {}
    }
    settings.set_snapshot_path(&history.folder);
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    let name = format!("{}@{release}", history.name);
    panic::catch_unwind(panic::AssertUnwindSafe(|| settings.bind(|| insta::assert_snapshot!(name, trace)))).is_ok()
}
