//! Which rules fail each command, and which are notes.

use super::{
    Diagnostic, Level, Rule, Severity,
    declaration::{event_too_new, load_warning, matcher_too_new, opt_in_tool},
    running::json_as_context,
};
use crate::domain::{
    error::{Result, bail},
    fault::Fault,
};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Command {
    /// A scenario, which states its own point. `drive` plays one too.
    #[default]
    Run,
    /// Its scripts are guesses, which a hook that blocks may rightly upset.
    Check,
    Doctor,
    /// What fails it must not be written down as right.
    Init,
}

#[derive(Clone, Default)]
pub(crate) struct Policy {
    pub command: Command,
    /// The rules and the kinds of fault that the user has made notes of.
    pub allow: Vec<String>,
    /// The user did not ask for this old release, so an event or a source that it lacks is no fault of the hooks.
    pub excuses_what_is_too_new: bool,
}

impl Policy {
    pub fn of(command: Command) -> Self {
        Self { command, ..Self::default() }
    }

    /// A name for `allow`, as the user typed it.
    pub fn allowable(name: &str) -> Result<String> {
        let is_fixed = |rule: &&Rule| rule.category.is_some_and(|fault| !Fault::ALLOWABLE.contains(&fault));
        if super::find(name)?.iter().any(is_fixed) {
            bail!("`{name}` says that the test itself did not hold, so it cannot be allowed");
        }
        Ok(super::rule::plain(name))
    }

    pub fn allows(&self, rule: &Rule) -> bool {
        self.allow.iter().any(|name| rule.is_named(name))
    }

    /// None for a rule that the command does not tell of.
    pub fn severity(&self, rule: &Rule) -> Option<Severity> {
        let is = |other: &Rule| rule.id == other.id;
        Some(match (rule.level, self.command) {
            (Level::Test, Command::Run) => Severity::Fault,
            (Level::Test, _) => return None,
            (Level::Withheld, _) => Severity::NotTested,
            _ if self.allows(rule) => Severity::Note,
            _ if self.excuses_what_is_too_new && (is(&event_too_new::RULE) || is(&matcher_too_new::RULE)) => {
                Severity::Note
            }
            (_, Command::Doctor) if is(&load_warning::RULE) => Severity::Note,
            (_, Command::Doctor) if is(&opt_in_tool::RULE) => Severity::Fault,
            (_, Command::Init) if is(&json_as_context::RULE) => Severity::Fault,
            (Level::Hint, Command::Run) => Severity::Hint,
            (Level::Suspect, Command::Run) | (Level::Note | Level::Hint, _) => Severity::Note,
            (Level::Error | Level::Suspect, _) => Severity::Fault,
        })
    }

    /// `diagnostic` as this command weighs it.
    pub fn weigh(&self, diagnostic: Diagnostic) -> Option<Diagnostic> {
        Some(Diagnostic { severity: self.severity(diagnostic.rule)?, ..diagnostic })
    }
}
