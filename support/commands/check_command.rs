//! `hooktrace check`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::{
    Answer,
    pool::Pool,
    shared::{self, Preparation, Releases},
};
use crate::{
    check::{self, Checked, Script},
    error::Result,
    run::Options,
    text,
};

#[derive(Args)]
pub(super) struct Check {
    /// A plugin folder, a project folder or a hooks.json
    path: PathBuf,
    /// What the user says in each turn
    #[arg(long, value_name = "TEXT", default_value = "Say hello.")]
    prompt: String,
    /// A command for the model to run, such as one that a guard should refuse. If none does, it runs
    #[arg(long, value_name = "COMMAND", default_value = "echo hello")]
    shell: Vec<String>,
    /// Keep every sandbox, and not only those of failures
    #[arg(long)]
    keep: bool,
    #[command(flatten)]
    preparation: Preparation,
    #[command(flatten)]
    releases: Releases,
    #[command(flatten)]
    pool: Pool,
    #[command(flatten)]
    options: Options,
}

impl Check {
    pub fn answer(self) -> Result<Answer> {
        let subject = self.preparation.apply_to(check::subject(&self.path)?)?;
        let script = Script { prompt: self.prompt.clone(), commands: self.shell.clone() };
        let checked = self
            .pool
            .map(&self.releases.fetch()?, |codex| Checked::on(codex, &subject, &script, &self.options, self.keep));
        let checked = checked.into_iter().collect::<Result<Vec<_>>>()?;
        let held = checked.iter().all(|release| release.faults.is_empty());

        let mut parts =
            Vec::from_iter(checked.iter().any(|release| !release.hooks.is_empty()).then(|| check::table(&checked)));
        parts.extend(checked.iter().enumerate().map(|(index, release)| section(release, &checked[..index])));
        parts.extend((!held).then(|| format!("rerun: {}", shared::rerun_command(&subject.secrets()))));
        Ok(Answer::new(held, parts.join("\n\n"), json!({ "ok": held, "releases": checked })))
    }
}

/// What an earlier release's section has explained is only named.
fn section(checked: &Checked, earlier: &[Checked]) -> String {
    let ran = checked.hooks.iter().filter(|row| row.ran > 0).count();
    let verdict =
        if checked.faults.is_empty() { "no fault".into() } else { text::count(checked.faults.len(), "fault") };
    let mut lines = Vec::new();
    for finding in &checked.faults {
        lines.push(match earlier.iter().find(|other| other.has_fault_like(finding, checked)) {
            Some(other) => format!("{}: {}, as on {}", finding.fault, finding.summary, other.release),
            None => finding.to_string(),
        });
    }
    for row in checked.hooks.iter().filter(|row| row.status == check::NOT_TRIGGERED) {
        let reason = row.reason.as_deref().unwrap_or_default();
        lines.push(format!(
            "not triggered, so not checked: {} hook `{}`\n    {reason}",
            row.event,
            text::one_line(&row.hook, 100)
        ));
    }
    lines.extend(checked.notes.iter().map(|note| format!("note: {note}")));
    lines.extend(
        (!checked.stderr_tail.is_empty())
            .then(|| format!("Codex's stderr:\n{}", text::indent(&checked.stderr_tail, 4))),
    );
    lines.extend(checked.sandboxes.iter().map(|folder| format!("sandbox: {folder}")));
    let heading =
        format!("Codex {}: {ran} of {} ran, {verdict}", checked.release, text::count(checked.hooks.len(), "hook"));
    format!("{heading}\n{}", text::indent(&lines.join("\n"), 2)).trim_end().into()
}
