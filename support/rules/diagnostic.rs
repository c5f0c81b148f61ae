//! One thing to tell the user: what is wrong, which hooks it hit, the evidence, and the next step.

use std::{collections::HashSet, fmt, sync::Arc};

use indexmap::{IndexMap, map::Entry};
use itertools::Itertools;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{Cause, Level, Rule};
use crate::domain::{
    error::Result,
    fault::Fault,
    handler::{Handler, HookId},
    observation::Moment,
    text,
};

#[derive(Clone)]
pub(crate) struct Diagnostic {
    pub rule: &'static Rule,
    /// A policy sets it.
    pub severity: Severity,
    /// A whole sentence, or what follows the name of a hook. Empty where the cause says it all.
    pub message: String,
    pub hooks: Vec<Arc<Handler>>,
    /// The hook to point at, where the diagnostic is not about that hook as such.
    pub(super) pointed: Option<Arc<Handler>>,
    /// When the run began that it shows.
    pub run: Option<Moment>,
    /// Each with its label.
    pub evidence: Vec<(&'static str, String)>,
    /// Only what was checked.
    pub cause: Option<String>,
    pub help: Option<String>,
    /// Diagnostics of one rule with equal keys are one diagnostic.
    pub key: String,
    /// The key of another diagnostic, which says all that this one does.
    pub(super) follows_from: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Severity {
    Fault,
    NotTested,
    Note,
    /// A note that a scenario which passed leaves out.
    #[serde(rename = "note")]
    Hint,
}

impl Rule {
    /// A diagnostic about no single hook.
    pub fn says(&'static self, message: impl Into<String>) -> Diagnostic {
        let message = message.into();
        Diagnostic {
            rule: self,
            severity: Severity::Fault,
            key: message.clone(),
            message,
            hooks: Vec::new(),
            pointed: None,
            run: None,
            evidence: Vec::new(),
            cause: None,
            help: None,
            follows_from: None,
        }
    }

    /// `message` follows the hook's name.
    pub fn about(&'static self, handler: &Arc<Handler>, message: impl Into<String>) -> Diagnostic {
        let diagnostic = self.says(message);
        let key = format!("{:?} {}", handler.id(), diagnostic.message);
        Diagnostic { hooks: vec![Arc::clone(handler)], key, ..diagnostic }
    }

    /// The hooks that have this same cause share one diagnostic.
    pub fn caused(&'static self, handler: &Arc<Handler>, message: &str, cause: Cause) -> Diagnostic {
        self.about(handler, message).keyed(format!("{message} {cause}")).because(cause)
    }
}

impl Diagnostic {
    pub fn because(self, cause: impl Into<Option<Cause>>) -> Self {
        match cause.into() {
            Some(cause) => Self { cause: Some(cause.text), help: cause.help.or(self.help), ..self },
            None => self,
        }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Nothing is added for an empty text.
    pub fn showing(mut self, label: &'static str, text: impl Into<String>) -> Self {
        self.evidence.extend(Some((label, text.into())).filter(|(_, text)| !text.is_empty()));
        self
    }

    pub fn keyed(self, key: impl Into<String>) -> Self {
        Self { key: key.into(), ..self }
    }

    pub(super) fn following_from(self, key: Option<String>) -> Self {
        Self { follows_from: key, ..self }
    }

    /// The hook whose declaration a report shows.
    pub fn hook(&self) -> Option<&Arc<Handler>> {
        self.hooks.first().or(self.pointed.as_ref())
    }

    pub fn is_of(&self, rule: &Rule) -> bool {
        self.rule.id == rule.id
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.is_of(other.rule) && self.key == other.key
    }

    pub fn hits(&self, handler: &Handler) -> bool {
        self.hooks.iter().any(|hook| hook.id() == handler.id())
    }

    /// Says whether it still hits any hook.
    pub fn leave_out(&mut self, hooks: &HashSet<HookId>) -> bool {
        self.hooks.retain(|hook| !hooks.contains(&hook.id()));
        !self.hooks.is_empty()
    }

    pub fn is_a_note(&self) -> bool {
        self.severity >= Severity::Note
    }

    /// What stands where rustc has `error` or `warning`.
    pub fn kind(&self) -> String {
        match (self.severity, self.rule.category) {
            (Severity::Fault, Some(category)) => category.to_string(),
            (Severity::Fault, None) => "fault".into(),
            (Severity::NotTested, _) => "not tested".into(),
            (Severity::Note | Severity::Hint, _) => "note".into(),
        }
    }

    /// Such as `hook-failed[cannot-start]`.
    pub fn label(&self) -> String {
        let kind = self.kind();
        if kind == self.rule.id { kind } else { format!("{kind}[{}]", self.rule.id) }
    }

    pub fn summary(&self) -> String {
        match &self.hooks[..] {
            [] => self.message.clone(),
            [hook] => format!("{} {}", hook.title(), self.message).trim_end().into(),
            several if self.message.is_empty() => names(several).join(", "),
            several => format!("{} hooks: each {}", several.len(), self.message),
        }
    }

    pub fn next_step(&self) -> &str {
        self.help.as_deref().unwrap_or(self.rule.help)
    }

    /// All that stands below the summary, each part with its label. The next step comes last.
    pub fn details(&self) -> Vec<(&'static str, String)> {
        let mut details = self.evidence.clone();
        if self.hooks.len() > 1 && !self.message.is_empty() {
            details.push(("hooks", names(&self.hooks).join("\n")));
        }
        details.extend(self.cause.clone().map(|cause| ("cause", cause)));
        details.push(("help", self.next_step().into()));
        details
    }

    pub fn detail(&self) -> String {
        self.details().iter().map(|(label, text)| format!("{label}: {}", text.replace('\n', "\n    "))).join("\n")
    }

    /// Its cause, or else its message, with the step that is its own.
    pub fn reason(&self) -> String {
        let cause = self.cause.as_ref().unwrap_or(&self.message);
        [cause].into_iter().chain(&self.help).join("; ")
    }

    /// As the lists of notes in JSON have it.
    pub fn as_a_note(&self) -> String {
        let category = self.rule.category.filter(|_| !matches!(self.rule.level, Level::Note | Level::Hint));
        category.map(|category| format!("{category}: ")).unwrap_or_default() + &self.in_one_line()
    }

    /// How a note is told.
    pub fn in_one_line(&self) -> String {
        let what = format!("{} {}", names(&self.hooks).join(", "), self.message);
        let told = [what.trim()].into_iter().chain(self.cause.as_deref()).join(": ");
        [&told].into_iter().chain(&self.help).join("; ")
    }
}

fn names(hooks: &[Arc<Handler>]) -> Vec<String> {
    const NAMED: usize = 4;
    let mut names = hooks.iter().take(NAMED).map(|hook| hook.title()).collect_vec();
    if hooks.len() > NAMED {
        names.push(format!("and {} more", hooks.len() - NAMED));
    }
    names
}

/// Folds the diagnostics that share a cause, and drops those that follow from another.
pub(crate) fn told_once(diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let keys: HashSet<_> = diagnostics.iter().map(|it| (it.key.clone(), it.is_a_note())).collect();
    let (mut told, mut hit) = (IndexMap::<_, Diagnostic>::new(), HashSet::new());
    for mut diagnostic in diagnostics {
        // To allow a failure is not to allow that a guard is passed by.
        let yields_to_notes = diagnostic.is_a_note() || diagnostic.rule.category != Some(Fault::GuardIgnored);
        let is_explained =
            |key: &String| [false, yields_to_notes].iter().any(|&is_a_note| keys.contains(&(key.clone(), is_a_note)));
        if diagnostic.follows_from.as_ref().is_some_and(is_explained) {
            continue;
        }
        let key = (diagnostic.rule.id, diagnostic.key.clone());
        diagnostic.hooks.retain(|handler| hit.insert((key.clone(), handler.id())));
        match told.entry(key) {
            Entry::Occupied(first) => first.into_mut().hooks.append(&mut diagnostic.hooks),
            Entry::Vacant(place) => _ = place.insert(diagnostic),
        }
    }
    let mut told = told.into_values().collect_vec();
    show_each_run_once(&mut told);
    told
}

/// Several expectations can fail over one run of a hook. The later ones do not repeat what the first showed of it.
fn show_each_run_once(diagnostics: &mut [Diagnostic]) {
    let mut shown = HashSet::new();
    for diagnostic in diagnostics.iter_mut().filter(|it| !it.is_a_note()) {
        let Some(run) = diagnostic.run else { continue };
        let is_a_test = diagnostic.rule.level == Level::Test;
        diagnostic.evidence.retain(|line| shown.insert((run, line.clone())) || !is_a_test);
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}\n{}", self.label(), self.summary(), text::indent(&self.detail(), 4))
    }
}

impl Serialize for Diagnostic {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let hook = self.hook();
        let fields = json!({
            "fault": self.rule.category,
            "rule": self.rule.id,
            "severity": self.severity,
            "summary": self.summary(),
            "detail": self.detail(),
            "cause": self.cause,
            "help": self.next_step(),
            "hooks": self.hooks.iter().map(|hook| format!("{} ({})", hook.title(), hook.origin)).collect_vec(),
            "declared": hook.map(|hook| &hook.origin),
            "line": hook.and_then(|hook| hook.line),
        });
        fields.serialize(serializer)
    }
}
