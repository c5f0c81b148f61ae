//! Running a scenario, and what comes of it.

use std::{fmt, path::Path, sync::OnceLock};

use crate::{
    Codex, Fault, Scenario,
    codex::dialect::Dialect,
    error::{Error, Result},
    run::{self, Options, record::Record},
    sandbox::Sandbox,
    snapshot::{Comparison, History},
    text,
    trace::{Masks, Trace},
    verdict::{Evidence, Finding, Verdict},
};

/// What a scenario did on one Codex. Its `Display` is the full report.
///
/// No process of the run is left. The sandbox's folders last until this is dropped, and beyond that
/// if the thread is panicking.
#[must_use = "call `assert_passed`, and snapshot `trace`"]
pub struct Outcome {
    pub(crate) release: String,
    pub(crate) text: String,
    pub(crate) verdict: Verdict,
    pub(crate) trace: Trace,
    pub(crate) record: Record,
    pub(crate) masks: Masks,
    /// The command that runs it again.
    pub(crate) rerun: Option<String>,
    dialect: Dialect,
    sandbox: Sandbox,
    kept: OnceLock<()>,
}

impl Scenario {
    /// Runs the scenario on `codex`, in a sandbox of its own. It needs a tokio runtime.
    ///
    /// `since` and `until` are not looked at: the caller has chosen the release.
    ///
    /// # Errors
    /// If the test could not be run. What hooks or Codex did wrong is in the [`Outcome`].
    pub async fn run(&self, codex: &Codex) -> Result<Outcome> {
        let mut outcome = self.run_with(codex, &Options::from_environment()).await?;
        // Rust's test harness names each thread after its test.
        let test = std::thread::current().name().filter(|name| *name != "main").map(text::shell_word);
        outcome.rerun = test.map(|test| format!("cargo nextest run -- --exact {test}"));
        Ok(outcome)
    }

    pub(crate) async fn run_with(&self, codex: &Codex, options: &Options) -> Result<Outcome> {
        let executed = run::execute(self, codex, options).await;
        let (record, sandbox) = executed.map_err(|error| Error::new(self.secrets().hide(&error.to_string())))?;
        let (trace, masks, dialect) = (Trace::of(self, &record), Masks::of(self, &record), codex.dialect());
        let verdict = Verdict::on(Evidence { scenario: self, record: &record, trace: &trace, masks: &masks, dialect });
        let (release, text) = (codex.version(), trace.text(self, &record, &masks));
        Ok(Outcome {
            release,
            text,
            verdict,
            trace,
            record,
            masks,
            rerun: None,
            dialect,
            sandbox,
            kept: OnceLock::new(),
        })
    }

    pub(crate) fn run_blocking(&self, codex: &Codex, options: &Options) -> Result<Outcome> {
        run::block_on(self.run_with(codex, options))?
    }
}

impl Outcome {
    /// The ordered hook trace, ready for a snapshot: no ids, times, ports or temporary paths.
    pub fn trace(&self) -> &str {
        &self.text
    }

    /// The kinds of fault that fail the scenario, each once. Empty when it passed.
    pub fn faults(&self) -> Vec<Fault> {
        let mut faults: Vec<_> = self.verdict.findings.iter().map(|finding| finding.fault).collect();
        faults.sort();
        faults.dedup();
        faults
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
        &self.sandbox.codex_home
    }

    /// The folder in which the model's commands ran.
    pub fn workspace(&self) -> &Path {
        &self.sandbox.workspace
    }

    pub(crate) fn passed(&self) -> bool {
        self.verdict.findings.is_empty()
    }

    /// Fails the outcome unless its trace is the expected one.
    pub(crate) fn add_comparison(&mut self, history: &History, comparison: Comparison, advice: &str) {
        let (summary, detail) = match comparison {
            Comparison::Same => return,
            Comparison::Missing => (format!("{} has none for this release", history.folder.display()), String::new()),
            Comparison::Changed(release, diff) => {
                (format!("the trace differs from {}", history.file(&release).display()), diff)
            }
        };
        self.verdict.findings.push(Finding::new(Fault::Snapshot, format!("{summary}; {advice}"), detail));
    }

    pub(crate) fn keep(&self) {
        self.kept.get_or_init(|| self.sandbox.keep());
    }

    pub(crate) fn kept(&self) -> Option<&Path> {
        self.kept.get().map(|()| &*self.sandbox.root)
    }

    pub(crate) fn evidence<'a>(&'a self, scenario: &'a Scenario) -> Evidence<'a> {
        Evidence { scenario, record: &self.record, trace: &self.trace, masks: &self.masks, dialect: self.dialect }
    }

    pub(crate) fn stderr_tail(&self) -> String {
        let tail = self.masks.secrets.hide(&text::without_colours(&self.record.stderr_tail));
        tail.lines().map(|line| text::one_line(line, 500)).collect::<Vec<_>>().join("\n")
    }

    /// What is worth knowing, and fails nothing.
    pub(crate) fn notes(&self) -> Vec<String> {
        let guards = self.verdict.ignored_guards.iter().map(ToString::to_string);
        guards.chain(self.verdict.notes.iter().cloned()).collect()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = vec![format!("{} on Codex {}", if self.passed() { "passed" } else { "failed" }, self.release)];
        parts.extend(self.verdict.findings.iter().map(ToString::to_string));
        parts.extend(self.notes().iter().map(|note| format!("note: {note}")));
        parts.push(format!("trace:\n{}", text::indent(&self.text, 4)));
        if !self.passed() {
            let tail = Some(self.stderr_tail()).filter(|tail| !tail.is_empty());
            parts.push(tail.map_or("Codex's stderr: (empty)".into(), |tail| {
                format!("Codex's stderr:\n{}", text::indent(&tail, 4))
            }));
        }
        parts.extend(self.kept().map(|folder| format!("sandbox: {}", folder.display())));
        parts.extend(self.rerun.iter().filter(|_| !self.passed()).map(|command| format!("rerun: {command}")));
        f.write_str(&text::printable(&parts.join("\n")))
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
