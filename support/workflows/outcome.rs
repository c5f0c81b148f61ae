//! Running a scenario, and what comes of it.

use std::{fmt, path::Path, sync::OnceLock};

use semver::Version;

use super::guard;
use crate::{
    codex::{Codex, surface},
    domain::{
        axis::Axis,
        error::{Result, bail},
        fault::Fault,
        text,
    },
    engine::{self, Options, Played},
    report::{
        Ending, Part,
        snapshot::{Comparison, History, Key},
        text::Style,
    },
    rules::{self, Diagnostic, Policy, Severity, Verdict, testing::snapshot},
    scenario::{Expectations, Plan, Scenario},
    spec::Release,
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
        let secrets = plan.secrets();
        if self.turns.iter().flat_map(|turn| turn.expect.unwanted_texts()).any(|text| secrets.has_as_a_part(text)) {
            bail!("a text that must be missing is a part of a secret, which a run hides; expect the whole secret");
        }
        let played = match &self.guard {
            Some(table) => guard::send(table, plan, codex, options).await?,
            None => engine::play(plan, codex, options).await?,
        };
        Ok(Outcome::judged(played, &Policy::default(), &self.expectations(&secrets)))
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
        surface::cannot(&plan, Release::of(release))
    }
}

impl Outcome {
    pub(crate) fn judged(played: Played, policy: &Policy, expectations: &Expectations) -> Self {
        let verdict = rules::judge(policy, expectations, &played.journal);
        Self { played, verdict, rerun: None, kept: OnceLock::new() }
    }

    /// The ordered hook trace, ready for a snapshot: no ids, times, ports or temporary paths.
    pub fn whole_trace(&self) -> &str {
        &self.verdict.text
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
        // A snapshot of a known gap would record the fault as right.
        if self.verdict.known_gap.is_some() { Ok(Comparison::Same) } else { history.compare(key, self.whole_trace()) }
    }

    /// Fails the outcome unless its trace is the expected one. `help` says how to accept the new trace.
    pub(crate) fn hold_against(&mut self, history: &History, comparison: &Comparison, help: &str) {
        let fault = match comparison {
            Comparison::Same => return,
            Comparison::Missing => snapshot::missing(&history.folder.to_string_lossy(), self.whole_trace()),
            Comparison::Changed(key, diff) => snapshot::differs(&history.file(key).to_string_lossy(), diff),
        };
        self.verdict.fail(fault.help(help));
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
    pub(crate) fn notes(&self) -> impl Iterator<Item = &Diagnostic> {
        self.verdict.diagnostics.iter().filter(|it| it.severity == Severity::Note || (it.is_a_note() && !self.passed()))
    }

    pub(crate) fn trace_part(&self) -> Part {
        Part::section("trace:", [Part::quote(self.whole_trace())])
    }

    /// All that is known of the run, with these notes.
    pub(crate) fn story(&self, notes: Vec<Part>) -> Vec<Part> {
        let word = match Ending::of(self.passed(), self.verdict.is_inconclusive()) {
            Ending::Held if self.verdict.known_gap.is_some() => "failed, as a known gap,",
            Ending::Held => "passed",
            Ending::Failed => "failed",
            Ending::Incomplete => "not tested",
        };
        let (journal, mut parts) =
            (&self.played.journal, vec![Part::text(format!("{word} on Codex {}", self.release()))]);
        parts.extend(self.verdict.failures().map(Part::notice).chain(notes));
        parts.push(
            self.verdict
                .table
                .as_ref()
                .map_or_else(|| self.trace_part(), |table| guard::part(&[(self.release(), table)])),
        );
        // A breakdown has these among its evidence, and a table's are about its locks.
        if !self.passed() && journal.breakdown.is_none() && journal.table.is_none() {
            parts.push(
                match journal.turns.last().map(|turn| turn.screen.trim_end()).filter(|screen| !screen.is_empty()) {
                    Some(screen) => Part::section("the last screen:", [Part::quote(screen)]),
                    None => Part::section("Codex's stderr:", [Part::quote(self.stderr_tail())]),
                },
            );
        }
        parts.extend(journal.uncontained.clone().map(Part::Text));
        parts.extend(self.kept().map(|folder| Part::text(format!("sandbox: {folder}"))));
        parts.extend(self.rerun.clone().filter(|_| !self.passed()).map(|command| Part::Command("rerun", command)));
        parts
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Style::PIPE.lines(&self.story(self.notes().map(Part::notice).collect())))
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
