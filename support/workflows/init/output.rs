//! Writing the files, and keeping count of them for the summary.

use std::path::{Path, PathBuf};

use semver::Version;

use super::{
    batch::Batch,
    draft::{Keys, SCHEMA_FILE},
    drafter::Drafted,
    hook::Hook,
    job::Job,
    site::{self, DEFAULTS_FILE, Site},
    summary::{Fault, Left, Summary, Written},
    trial::Starter,
};
use crate::{
    codex::Codex,
    domain::{
        error::{Context, Result},
        text,
    },
    engine::Options,
    report::snapshot::{self, History},
    rules::{Diagnostic, Severity},
    scenario::{Scenario, discover},
};

pub(super) struct Output<'a> {
    site: &'a Site,
    here: PathBuf,
    summary: Summary,
    files: Batch,
}

impl<'a> Output<'a> {
    pub fn new(site: &'a Site, releases: &[Codex], notes: Vec<String>) -> Result<Self> {
        let here = Path::new(".").canonicalize().context("the current folder")?;
        let releases = releases.iter().rev().map(|codex| codex.version.to_string()).collect();
        let mut output = Self {
            site,
            here,
            summary: Summary { ok: true, releases, notes, ..Summary::default() },
            files: Batch::default(),
        };
        output.summary.folder = output.shown(&site.folder);
        Ok(output)
    }

    pub fn release_list(&self) -> String {
        self.summary.releases.join(",")
    }

    fn shown(&self, path: &Path) -> String {
        let is_near = path.starts_with(&self.here) || self.here.starts_with(&self.site.repository);
        if is_near { site::relative(&self.here, path) } else { path.to_string_lossy().into() }
    }

    fn write(&mut self, file: &Path, content: &str) -> bool {
        let is_written = self.files.add(file, content);
        match is_written {
            true => self.summary.wrote.push(self.shown(file)),
            false => self.summary.left.push(Left { what: self.shown(file), reason: "it is there already".into() }),
        }
        is_written
    }

    /// Each cause is told once. What the run withheld is no fault, and stands with the hook that it left out.
    pub fn add_faults<'f>(&mut self, release: &Version, diagnostics: impl IntoIterator<Item = &'f Diagnostic>) {
        for diagnostic in diagnostics {
            if diagnostic.severity == Severity::Fault
                && !self.summary.faults.iter().any(|known| known.diagnostic.is_like(diagnostic))
            {
                self.summary.faults.push(Fault { release: release.to_string(), diagnostic: diagnostic.clone() });
            }
        }
    }

    pub fn add(&mut self, hook: &Hook, drafted: Drafted) {
        drafted.faults.iter().for_each(|(release, diagnostic)| self.add_faults(release, [diagnostic]));
        self.summary.notes.extend(drafted.notes.iter().map(|note| format!("{}: {note}", hook.title)));
        self.summary.left.extend(drafted.left.map(|reason| Left { what: hook.title.clone(), reason }));
        drafted.starters.into_iter().for_each(|starter| self.add_scenario(hook, starter, &drafted.notes));
    }

    fn add_scenario(&mut self, hook: &Hook, starter: Starter, notes: &[String]) {
        let Starter { stem, mut draft, mut traces, does, fails_when_emptied } = starter;
        draft.comments.extend(notes.iter().map(|note| format!("Note: {note}")));
        let file = self.site.folder.join(format!("{stem}.toml"));
        if draft.keys.contains_key("hook_text") {
            let note = "its hook's words may vary, so only those in `expect` are tested; see `hook_text` in it";
            self.summary.notes.push(format!("{stem}.toml: {note}"));
        }
        let shared = if self.site.takes_defaults { &Keys::new() } else { &self.site.shared };
        if !self.write(&file, &self.site.source(&draft, shared)) {
            return;
        }
        let history = History::empty(&self.site.folder.join("snapshots"), &stem);
        // A release with the trace of the one before it needs no file.
        traces.dedup_by(|(_, later), (_, earlier)| later == earlier);
        for (release, trace) in traces {
            self.write(&history.file(&release.into()), &snapshot::file_text(&trace));
        }
        self.summary.scenarios.push(Written {
            file: self.shown(&file),
            hook: hook.title.clone(),
            does,
            proves: "acts",
            script: hook.script.as_ref().map(|script| script.to_string_lossy().into()),
            fails_when_emptied,
            caveat: None,
        });
    }

    /// Adds what the scenarios need around them, and writes it all. `releases` are those that the user named.
    pub fn finish(mut self, job: &Job, releases: Option<String>, options: &Options) -> Result<Summary> {
        let (site, has_new) = (self.site, !self.summary.scenarios.is_empty());
        if has_new && site.takes_defaults {
            self.write(&site.folder.join(DEFAULTS_FILE), &site.defaults());
        }
        if has_new {
            self.write(&site.folder.join(SCHEMA_FILE), &format!("{:#}\n", Scenario::json_schema_document()));
        }
        let has_scenarios = has_new || !discover(&site.folder).unwrap_or_default().is_empty();
        if has_scenarios && self.write(&job.on_push.file, &job.on_push.text) {
            // A workflow that was there already may be one that cannot be called.
            self.write(&job.daily.file, &job.daily.text);
            let (folder, version) = (self.shown(&site.repository.join(".github/hooktrace")), env!("CARGO_PKG_VERSION"));
            let tarballs = format!("commit hooktrace-{version}.tgz and hooktrace-linux-x64-{version}.tgz in {folder}");
            self.summary.for_ci = [tarballs].into_iter().chain(job.secrets_to_add()).collect();
        }
        let releases = releases.map(|list| format!(" --codex {list}")).unwrap_or_default();
        let (folder, arguments) = (text::shell_word(&self.summary.folder), site.run_arguments(options));
        self.summary.next =
            has_scenarios.then(|| format!("{} run {folder}{releases}{arguments}", crate::workflows::rerun::program()));
        self.summary.ok = has_scenarios && self.summary.faults.is_empty();
        self.files.write()?;
        Ok(self.summary)
    }
}
