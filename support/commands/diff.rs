//! `hooktrace diff`.

use clap::Args;
use serde_json::json;

use super::{
    Answer,
    compared::Compared,
    pool::Pool,
    shared::{Axes, Scenarios},
    subject,
};
use crate::{
    codex::selection::{self, Target},
    domain::{
        error::{Result, bail},
        text,
    },
    engine::Options,
    report::changes::{Change, Kind},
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
    axes: Axes,
    #[command(flatten)]
    pool: Pool,
    #[command(flatten)]
    options: Options,
}

impl Diff {
    fn compared(&self) -> Result<Vec<Compared>> {
        match &self.scenarios.paths[..] {
            [path] if subject::is_hooks(&text::with_home(path)) => Compared::hooks(path, &self.axes),
            _ => Ok(self
                .scenarios
                .load(None)?
                .into_iter()
                .flat_map(|entry| Compared::scenario(entry, &self.axes))
                .collect()),
        }
    }

    pub fn answer(self) -> Result<Answer> {
        let (mut entries, versions) = (self.compared()?, selection::parse(&self.codex)?);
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
        entries.retain(|entry| versions.iter().any(|version| entry.runs_on(version)));
        if entries.is_empty() {
            bail!("nothing to run: `since`, `until` and `surfaces` rule out every selected release");
        }
        let releases =
            versions.iter().map(|version| Target::release(version.clone()).fetch()).collect::<Result<Vec<_>>>()?;
        let jobs: Vec<_> = entries.iter().flat_map(|entry| releases.iter().map(move |codex| (entry, codex))).collect();
        let results = self.pool.map(&jobs, |(entry, codex)| entry.behaviour(codex, &self.options));

        let (mut parts, mut all) = (Vec::new(), Vec::new());
        for (index, pair) in versions.windows(2).enumerate() {
            let compared = entries.iter().zip(results.chunks(versions.len()));
            let changes = compared.filter_map(|(entry, results)| {
                Change::between(&entry.name, results[index].as_ref().ok()?, results[index + 1].as_ref().ok()?)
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
