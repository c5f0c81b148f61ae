//! What a command has to say, as one model, and a writer for each format. Nothing here runs or decides anything.

pub(crate) mod github;
pub(crate) mod html;
pub(crate) mod junit;
pub(crate) mod markdown;
mod part;
pub(crate) mod snapshot;
pub(crate) mod text;

use std::path::PathBuf;

use serde_json::Value;

pub(crate) use self::part::{Grid, Notice, Part, Tone};
use crate::{rules::Diagnostic, trace::Cost};

#[derive(Default)]
pub(crate) struct Report {
    pub ending: Ending,
    /// For people.
    pub parts: Vec<Part>,
    /// Its last lines.
    pub verdict: Vec<String>,
    pub json: Value,
    pub tests: Vec<Test>,
    pub annotations: Vec<Annotation>,
    /// The lines that ran, where those were measured.
    pub lcov: String,
    /// What was tested. Only a page shows it, and the two below.
    pub subject: String,
    /// Each with its release.
    pub costs: Vec<(String, Cost)>,
    /// Sections within sections, down to each hook's run.
    pub timelines: Vec<Part>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ending {
    #[default]
    Held,
    Failed,
    /// Some of it could not be run.
    Incomplete,
}

/// One line of a test runner's results.
#[derive(Default)]
pub(crate) struct Test {
    pub name: String,
    pub group: String,
    pub seconds: Option<f64>,
    pub status: TestStatus,
    pub output: String,
}

#[derive(Default)]
pub(crate) enum TestStatus {
    #[default]
    Passed,
    Skipped(String),
    Failed {
        kind: String,
        message: String,
        detail: String,
    },
    Error(String),
}

/// A fault, for a CI to show beside the code.
pub(crate) struct Annotation {
    pub diagnostic: Diagnostic,
    /// The release or the scenario that it was found on.
    pub scope: String,
    /// The folder from which the files of its hooks are counted.
    pub root: Option<PathBuf>,
    /// The file to show it in, if no hook's is in the checkout.
    pub file: Option<PathBuf>,
}

impl Ending {
    pub fn of(held: bool, is_incomplete: bool) -> Self {
        match (held, is_incomplete) {
            (_, true) => Self::Incomplete,
            (true, _) => Self::Held,
            (false, _) => Self::Failed,
        }
    }
}

impl Report {
    /// For a command that tests nothing.
    pub fn of(part: Part, json: Value) -> Self {
        Self { parts: vec![part], json, ..Self::default() }
    }

    /// Marks it as what had finished, which is no verdict on the rest.
    pub fn interrupted(mut self) -> Self {
        self.verdict.push("Interrupted: this is only what had finished.".into());
        (self.json["ok"], self.json["interrupted"]) = (false.into(), true.into());
        Self { ending: Ending::Incomplete, ..self }
    }
}

impl TestStatus {
    pub fn failed(first: &Diagnostic, detail: String) -> Self {
        Self::Failed { kind: first.kind(), message: first.summary(), detail }
    }
}
