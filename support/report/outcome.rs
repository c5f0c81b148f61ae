//! Running a scenario, and what comes of it.

use std::{fmt, path::Path, sync::OnceLock};

use semver::Version;

use super::{
    guard,
    snapshot::{Comparison, History, Key},
};
use crate::{
    codex::{Codex, surface},
    domain::{axis::Axis, dialect::Dialect, error::Result, fault::Fault, text},
    engine::{self, Options, Played},
    judge::{self, Stored, Verdict},
    scenario::{Expectations, Plan, Scenario},
};

/// What a scenario did on one Codex. Its `Display` is the full report.
///
/// No process of the run is left. The sandbox's folders last until this is dropped, and beyond that
/// if the thread is panicking.
#[must_use = "call `assert_passed`, and snapshot `whole_trace`"]
pub struct Outcome {
    pub(crate) played: Played,
    pub(crate) verdict: Verdict,
    /// The command that runs it again.
    pub(crate) rerun: Option<String>,
    kept: OnceLock<String>,
}

impl Scenario {
    /// Runs the scenario on `codex`, in a sandbox of its own. It needs a tokio runtime.
    ///
    /// `since` and `until` are not looked at: the caller has chosen the release.
    ///
    /// # Errors
    /// If the test could not be run. What hooks or Codex did wrong is in the [`Outcome`].
    pub async fn run(&self, codex: &Codex) -> Result<Outcome> {
        let mut outcome = self.run_as(&self.plan(&Axis::default()), codex, &Options::from_environment()).await?;
        // Rust's test harness names each thread after its test.
        let test = std::thread::current().name().filter(|name| *name != "main").map(text::shell_word);
        outcome.rerun = test.map(|test| format!("cargo nextest run -- --exact {test}"));
        Ok(outcome)
    }

    /// `plan` is this scenario's own, with what a command line adds.
    pub(crate) async fn run_as(&self, plan: &Plan, codex: &Codex, options: &Options) -> Result<Outcome> {
        self.validated()?;
        let expectations = self.expectations(&plan.secrets());
        match &self.guard {
            Some(table) => guard::run(table, plan, &expectations, codex, options).await,
            None => Outcome::of(plan, &expectations, codex, options).await,
        }
    }

    /// Why it is skipped on this release and axis.
    pub(crate) fn skip(&self, release: &Version, axis: &Axis) -> Option<String> {
        if !self.applies_to(release) {
            return Some("the release is outside the scenario's `since` and `until`".into());
        }
        self.skip_on_its_surface(release, axis)
    }

    pub(crate) fn skip_on_its_surface(&self, release: &Version, axis: &Axis) -> Option<String> {
        let plan = self.plan(axis);
        if !self.surfaces.is_empty() && !self.surfaces.contains(&plan.settings.surface) {
            return Some(format!("`{}` is not among the scenario's `surfaces`", plan.settings.surface));
        }
        surface::cannot(&plan, Dialect::of(release))
    }
}

impl Outcome {
    pub(crate) fn new(played: Played, verdict: Verdict) -> Self {
        Self { played, verdict, rerun: None, kept: OnceLock::new() }
    }

    /// Plays and judges.
    pub(crate) async fn of(plan: &Plan, expectations: &Expectations, codex: &Codex, options: &Options) -> Result<Self> {
        let played = engine::play(plan, codex, options).await?;
        let verdict = judge::judge(expectations, &played.journal);
        Ok(Self::new(played, verdict))
    }

    /// The ordered hook trace, ready for a snapshot: no ids, times, ports or temporary paths.
    pub fn whole_trace(&self) -> &str {
        &self.verdict.text
    }

    /// As [`whole_trace`](Self::whole_trace), with each text cut to 120 characters. This is the first format of snapshots.
    pub fn trace(&self) -> &str {
        &self.verdict.short_text
    }

    /// The kinds of fault that fail the scenario, each once. Empty when it passed.
    pub fn faults(&self) -> Vec<Fault> {
        self.verdict.faults.iter().copied().collect()
    }

    /// Keeps the sandbox and panics with the full report, if there is a fault.
    #[track_caller]
    pub fn assert_passed(&self) {
        if !self.passed() {
            self.keep();
            panic!("{self}");
        }
    }

    /// The run's `CODEX_HOME`.
    pub fn codex_home(&self) -> &Path {
        &self.played.sandbox.codex_home
    }

    /// The folder in which the model's commands ran.
    pub fn workspace(&self) -> &Path {
        &self.played.sandbox.workspace
    }

    pub(crate) fn passed(&self) -> bool {
        self.verdict.passed()
    }

    pub(crate) fn release(&self) -> String {
        self.played.journal.release.to_string()
    }

    pub(crate) fn compare(&self, history: &History, key: &Key) -> Result<Comparison> {
        history.compare(key, self.whole_trace(), self.trace())
    }

    /// Fails the outcome unless its trace is the expected one.
    pub(crate) fn hold_against(&mut self, history: &History, comparison: &Comparison, advice: &str) {
        match comparison {
            Comparison::Same | Comparison::SameInFormat1 => {}
            Comparison::Missing => {
                self.verdict.reject(Stored::Missing { folder: &history.folder.to_string_lossy() }, advice)
            }
            Comparison::Changed(key, diff) => {
                self.verdict.reject(Stored::Differs { file: &history.file(key).to_string_lossy(), diff }, advice);
            }
        }
    }

    /// Leaves the sandbox in place, and gives its folder.
    pub(crate) fn keep(&self) -> &str {
        self.kept.get_or_init(|| self.played.keep())
    }

    pub(crate) fn kept(&self) -> Option<&str> {
        self.kept.get().map(String::as_str)
    }

    pub(crate) fn stderr_tail(&self) -> String {
        let tail = text::without_colours(&self.played.journal.stderr_tail);
        tail.lines().map(|line| text::one_line(line, 500)).collect::<Vec<_>>().join("\n")
    }

    /// What is worth knowing, and fails nothing. A failure tells more.
    pub(crate) fn notes(&self) -> Vec<String> {
        let Verdict { doubts, notes, remarks, refusals, .. } = &self.verdict;
        let remarks = remarks.iter().chain(refusals).filter(|_| !self.passed());
        doubts.iter().map(ToString::to_string).chain(notes.iter().chain(remarks).cloned()).collect()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts =
            vec![format!("{} on Codex {}", if self.passed() { "passed" } else { "failed" }, self.release())];
        parts.extend(self.verdict.findings.iter().map(ToString::to_string));
        parts.extend(self.notes().iter().map(|note| format!("note: {note}")));
        parts.push(match &self.verdict.table {
            Some(table) => guard::text(&[(self.release(), table)]),
            None => format!("trace:\n{}", text::indent(self.whole_trace(), 4)),
        });
        if !self.passed() {
            let screen =
                self.played.journal.turns.last().map(|turn| turn.screen.trim_end()).filter(|it| !it.is_empty());
            parts.push(match (screen, self.stderr_tail()) {
                (Some(screen), _) => format!("the last screen:\n{}", text::indent(screen, 4)),
                (None, tail) if tail.is_empty() => "Codex's stderr: (empty)".into(),
                (None, tail) => format!("Codex's stderr:\n{}", text::indent(&tail, 4)),
            });
        }
        parts.extend(self.kept().map(|folder| format!("sandbox: {folder}")));
        parts.extend(self.rerun.iter().filter(|_| !self.passed()).map(|command| format!("rerun: {command}")));
        f.write_str(&text::for_a_log(&parts.join("\n")))
    }
}

impl fmt::Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Drop for Outcome {
    /// A snapshot or an assertion of the caller's has failed, and the files may tell why.
    fn drop(&mut self) {
        if std::thread::panicking() && self.kept().is_none() {
            self.keep();
            eprintln!("{self}");
        }
    }
}
