//! What a rule is, and the manual that their doc comments make.

use itertools::Itertools;

use super::{Diagnostic, Evidence, declaration, running, testing};
use crate::domain::{
    error::{Result, bail},
    fault::Fault,
    text,
};

pub(crate) struct Rule {
    pub id: &'static str,
    pub level: Level,
    /// What its diagnostics count as where they fail a command.
    pub category: Option<Fault>,
    /// The next step, where a diagnostic knows no better one.
    pub help: &'static str,
    pub(super) docs: &'static str,
    /// None where the evidence is beyond one journal, so that a workflow must raise it.
    pub(super) check: Option<fn(&Evidence) -> Vec<Diagnostic>>,
}

/// How grave a rule's findings are. A command's [`Policy`](super::Policy) says what follows from that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    /// The hooks or Codex misbehaved.
    Error,
    /// Most likely a mistake, and yet some scenarios are about just this.
    Suspect,
    /// hooktrace's own doing kept a hook from its work.
    Withheld,
    /// The test did not go as it was written.
    Test,
    /// Worth telling even of a scenario that passed.
    Note,
    /// Worth telling to someone who is looking into the hooks.
    Hint,
}

/// Declares the `RULE` of a file. Its doc comment is its entry in the manual, and starts with one whole sentence.
macro_rules! rule {
    (
        $(#[doc = $doc:literal])+
        id: $id:literal,
        level: $level:ident $(($category:ident))?,
        help: $help:literal,
        $(check: $check:expr,)?
    ) => {
        $(#[doc = $doc])+
        pub(crate) static RULE: $crate::rules::Rule = $crate::rules::Rule {
            id: $id,
            level: $crate::rules::Level::$level,
            category: rule!(@option $($crate::domain::fault::Fault::$category)?),
            help: $help,
            docs: concat!($($doc, "\n"),+),
            check: rule!(@option $($check)?),
        };
    };
    (@option) => { None };
    (@option $value:expr) => { Some($value) };
}

const GROUPS: [(&str, &[&Rule]); 3] =
    [("What is declared", declaration::RULES), ("How hooks ran", running::RULES), ("The test itself", testing::RULES)];

/// In the order in which a report tells them.
pub(crate) fn all() -> impl Iterator<Item = &'static Rule> {
    GROUPS.into_iter().flat_map(|(_, rules)| rules.iter().copied())
}

/// A report writes `hook-failed[cannot-start]`, and users paste that.
pub(super) fn plain(name: &str) -> String {
    name.trim().trim_end_matches([']', ':']).rsplit('[').next().unwrap_or_default().to_lowercase()
}

/// The rule with this id, and those of this category.
pub(crate) fn find(name: &str) -> Result<Vec<&'static Rule>> {
    let name = plain(name);
    let found = all().filter(|rule| rule.is_named(&name)).collect_vec();
    if found.is_empty() {
        let names =
            all().flat_map(|rule| [rule.id.to_owned()].into_iter().chain(rule.category.map(|it| it.to_string())));
        let nearest = text::suggestion(text::nearest(&name, names.collect_vec().iter().map(String::as_str)));
        bail!("no rule or fault is named `{name}`{nearest}\n`hooktrace explain` lists them");
    }
    Ok(found)
}

impl Rule {
    pub fn is_named(&self, name: &str) -> bool {
        self.id == name || self.category.is_some_and(|category| category.to_string() == name)
    }

    /// Its doc comment, with each paragraph on one line.
    fn paragraphs(&self) -> Vec<String> {
        self.docs.split("\n\n").map(|paragraph| paragraph.split_whitespace().join(" ")).collect()
    }

    pub fn summary(&self) -> String {
        self.paragraphs().swap_remove(0)
    }

    /// Its entry in the manual.
    pub fn explanation(&self) -> Vec<String> {
        let category = self.category.map(|category| category.to_string()).unwrap_or_default();
        let weight = match self.level {
            Level::Error => format!("It fails, as `{category}`."),
            Level::Suspect => format!("It fails `check` and `doctor`, as `{category}`. Elsewhere it is a note."),
            Level::Withheld => "The hook counts as not tested.".into(),
            Level::Test => format!("It fails a scenario, as `{category}`."),
            Level::Note | Level::Hint => "It is a note.".into(),
        };
        self.paragraphs().into_iter().chain([format!("{weight} Next step: {}.", self.help)]).collect()
    }
}

/// `docs/rules.md`.
pub fn manual() -> String {
    let mut parts = vec![
        "# Rules".to_owned(),
        "<!-- Made from the doc comments in support/rules: `UPDATE_DOCS=1 cargo nextest run --test source`. -->".into(),
        "Each diagnostic starts with its [kind of fault](scenarios.md#faults), or `note`, and its rule, as in \
         `hook-failed[cannot-start]`. `hooktrace explain RULE` prints the entry below, and `check --allow RULE` makes a \
         note of a fault."
            .into(),
    ];
    for (heading, rules) in GROUPS {
        parts.push(format!("## {heading}"));
        parts.extend(rules.iter().flat_map(|rule| [format!("### {}", rule.id)].into_iter().chain(rule.explanation())));
    }
    parts.iter().map(|part| textwrap::fill(part, 120) + "\n").join("\n")
}
