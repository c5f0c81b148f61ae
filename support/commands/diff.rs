//! `hooktrace diff`.

use clap::Args;
use serde_json::json;

use super::{Answer, pool::Pool, shared::Scenarios};
use crate::{
    Codex,
    catalogue::Entry,
    codex::selection::{self, Target},
    error::{Context, Result, bail},
    report::changes::{Behaviour, Change, Kind},
    run::Options,
    text,
};

#[derive(Args)]
pub(super) struct Diff {
    #[command(flatten)]
    scenarios: Scenarios,
    /// Two or more releases, or a range A..B; each is compared with the one before it
    #[arg(long, value_name = "RELEASES")]
    codex: String,
    /// Write Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    #[command(flatten)]
    pool: Pool,
    #[command(flatten)]
    options: Options,
}

pub(super) fn behaviour(entry: &Entry, codex: &Codex, options: &Options) -> Result<Behaviour> {
    let outcome = entry
        .scenario
        .run_blocking(codex, options)
        .context(format_args!("{} on Codex {}", entry.name, codex.version))?;
    Ok(Behaviour::of(&entry.scenario, &outcome))
}

impl Diff {
    pub fn answer(self) -> Result<Answer> {
        let (mut entries, versions) = (self.scenarios.load(None)?, selection::parse(&self.codex)?);
        if let [only] = &versions[..] {
            // `0.177.3,latest` names one release until a newer one is out, and that is no mistake.
            if self.codex.to_lowercase().contains(",latest") {
                return Ok(Answer::new(
                    true,
                    format!("The latest Codex is {only}."),
                    json!({ "ok": true, "versions": versions, "changes": [] }),
                ));
            }
            bail!("`--codex {}` names one release, and a diff takes two or more", self.codex);
        }
        // Past its `since` or `until`, a scenario shows the very change that those keys stand for.
        entries.retain(|entry| versions.iter().any(|version| entry.scenario.applies_to(version)));
        if entries.is_empty() {
            bail!("nothing to run: `since` and `until` rule out every selected release");
        }
        let releases =
            versions.iter().map(|version| Target::release(version.clone()).fetch()).collect::<Result<Vec<_>>>()?;
        let jobs: Vec<_> = entries.iter().flat_map(|entry| releases.iter().map(move |codex| (entry, codex))).collect();
        let results = self.pool.map(&jobs, |(entry, codex)| behaviour(entry, codex, &self.options));

        let (mut parts, mut all) = (Vec::new(), Vec::new());
        for (index, pair) in versions.windows(2).enumerate() {
            let compared = entries.iter().zip(results.chunks(versions.len()));
            let changes = compared.filter_map(|(entry, results)| {
                Change::between(entry, results[index].as_ref().ok()?, results[index + 1].as_ref().ok()?)
            });
            let mut changes: Vec<_> = changes.collect();
            changes.sort_by_key(|change| change.kind);
            if !changes.is_empty() {
                let effects = changes.iter().filter(|change| change.kind == Kind::Effect).count();
                let counts = format!(
                    "{} and {}",
                    text::count(effects, "changed effect"),
                    text::count(changes.len() - effects, "changed label")
                );
                parts.push(format!(
                    "{}Codex {} → {}: {counts}",
                    if self.markdown { "## " } else { "" },
                    pair[0],
                    pair[1]
                ));
            }
            parts.extend(changes.iter().map(if self.markdown { Change::markdown } else { Change::text }));
            all.extend(changes);
        }
        let errors: Vec<_> = results.iter().filter_map(|result| Some(result.as_ref().err()?.to_string())).collect();
        let shown = |error: &String| if self.markdown { text::markdown(error) } else { error.clone() };
        parts.extend(errors.iter().map(|error| format!("Could not run {}", shown(error))));
        parts.push(format!(
            "{} in {} on {}.",
            text::count(all.len(), "change"),
            text::count(entries.len(), "scenario"),
            text::count(versions.len(), "release")
        ));
        let held = all.is_empty() && errors.is_empty();
        let json = json!({ "ok": held, "versions": versions, "changes": all, "errors": errors });
        Ok(Answer { incomplete: !errors.is_empty(), ..Answer::new(held, parts.join("\n\n"), json) })
    }
}
