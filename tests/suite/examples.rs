//! The scenarios that the docs show, run as they stand there. A trace that is shown after one must be its real trace.

use std::fs;

use hooktrace::{
    Scenario,
    internal::{self, Axis, Target},
};
use libtest_mimic::{Failed, Trial};

const DOCUMENTS: [&str; 3] = ["README.md", "docs/scenarios.md", "docs/your-hooks.md"];

pub fn trials(targets: &[Target]) -> Result<Vec<Trial>, Failed> {
    let mut trials = Vec::new();
    for document in DOCUMENTS {
        let file = crate::root().join(document);
        // The review test runs the suite in a folder without docs.
        let text = if crate::root().join("docs").exists() { fs::read_to_string(&file)? } else { continue };
        let blocks: Vec<_> = text.split("```").skip(1).step_by(2).collect();
        let is_whole = |source: &&str| source.contains("[[turn]]") || source.contains("about = ");
        let examples = blocks.iter().enumerate().filter_map(|(index, block)| {
            let trace = blocks
                .get(index + 1)
                .and_then(|next| next.strip_prefix("text\n"))
                .filter(|next| next.starts_with("turn 1"));
            Some((block.strip_prefix("toml\n").filter(is_whole)?, trace))
        });
        let before = trials.len();
        for (number, (source, trace)) in examples.enumerate() {
            let scenario =
                read(source).map_err(|error| format!("{document}: {}", error.message().unwrap_or_default()))?;
            for target in targets {
                let skipped = !internal::applies_to(&scenario, &target.version);
                let (scenario, trace) = (scenario.clone(), trace.map(str::to_owned));
                let trial = crate::trial(
                    &format!("{document}/example_{}", number + 1),
                    target,
                    &Axis::default(),
                    move |codex| {
                        let outcome = internal::run(&scenario, &Axis::default(), &codex)?;
                        outcome.assert_passed();
                        trace.inspect(|shown| assert_eq!(outcome.whole_trace(), shown.trim_end()));
                        Ok(())
                    },
                );
                trials.push(trial.with_ignored_flag(skipped));
            }
        }
        assert!(trials.len() > before, "{document} shows no scenario");
    }
    Ok(trials)
}

/// The examples' paths are relative to the folder of an example plugin's scenarios.
fn read(source: &str) -> Result<Scenario, Failed> {
    let plugin = crate::root().join("docs/example-plugin");
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, source.replace("\"../..\"", &serde_json::json!(plugin).to_string()))?;
    Ok(Scenario::from_file(file)?)
}
