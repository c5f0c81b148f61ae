//! A scenario file as a test: its verdict, and its trace against the snapshot that its release expects.

use std::{env, fs, panic, sync::Arc};

use hooktrace::{
    Codex, Outcome,
    internal::{self, Axis, Comparison, Entry, History, Key, Target},
};
use libtest_mimic::{Failed, Trial};

pub fn trials(entry: Entry, runs: Vec<(Target, Axis)>) -> Vec<Trial> {
    let entry = Arc::new(entry);
    let trial = |(target, axis): (Target, Axis)| {
        let (shared, key) = (Arc::clone(&entry), Key { release: target.version.clone(), axis: axis.clone() });
        // Only an ignore at list time shows as a skip.
        let skipped = internal::skip(&entry.scenario, &key).is_some();
        crate::trial(&entry.name, &target, &axis, move |codex| test(&shared, &key, &codex)).with_ignored_flag(skipped)
    };
    runs.into_iter().map(trial).collect()
}

fn test(entry: &Entry, key: &Key, codex: &Codex) -> Result<(), Failed> {
    if let Some(reason) = internal::skip(&entry.scenario, key) {
        return Err(reason.into());
    }
    let mut outcome = internal::run(&entry.scenario, &key.axis, codex)?;
    let comparison = internal::compare(&outcome, &entry.history, key)?;
    if !insta_accepts(&entry.history, key, &outcome, &comparison) {
        internal::add_comparison(&mut outcome, &entry.history, &comparison);
        assert!(!outcome.faults().is_empty(), "insta refused a trace that equals its snapshot");
    }
    if outcome.faults().is_empty() {
        // The other surfaces rest on `interpret`, and only app-server can show it wrong.
        let differences = internal::misinterpreted(&outcome);
        return if differences.is_empty() { Ok(()) } else { Err(differences.join("\n").into()) };
    }
    let release =
        if env::var_os("CODEX_BIN").is_some() { String::new() } else { format!("CODEX_VERSIONS={} ", key.release) };
    let axes = if key.axis == Axis::default() { String::new() } else { format!("HOOKTRACE_AXES={} ", key.axis) };
    let rerun = format!("{release}{axes}cargo nextest run -- --exact {}::{key}", entry.name);
    Err(internal::failure_report(&mut outcome, rerun).into())
}

/// A run asserts under its own name only, so accepting its snapshot cannot touch one that others inherit.
fn insta_accepts(history: &History, key: &Key, outcome: &Outcome, comparison: &Comparison) -> bool {
    let mut settings = insta::Settings::new();
    match comparison {
        Comparison::Same if !history.keys.contains(key) => {
            fs::remove_file(history.file(key).with_extension("snap.new")).ok();
            return true;
        }
        // To insta the file is new, and it would show every line as added.
        Comparison::Changed(inherited, diff) if inherited != key => {
            settings.set_description(format!("Changed since Codex {inherited}:\n{diff}"));
        }
        _ => {}
    }
    settings.set_snapshot_path(&history.folder);
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    let name = format!("{}@{key}", history.name);
    let trace = outcome.whole_trace();
    panic::catch_unwind(panic::AssertUnwindSafe(|| settings.bind(|| insta::assert_snapshot!(name, trace)))).is_ok()
}
