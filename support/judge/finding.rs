//! One thing that went wrong, with its cause and the hooks that it hit.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    sync::Arc,
};

use serde::{Serialize, Serializer};
use serde_json::json;

use crate::domain::{fault::Fault, handler::Handler, text};

/// A hook that fails in a new way each time has one thing wrong with it.
const MAX_WAYS_OF_ONE_HOOK: usize = 5;
const NAMED_HOOKS: usize = 8;

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub fault: Fault,
    /// A whole sentence, or what follows the name of a hook.
    what: String,
    evidence: String,
    /// Findings of one kind with equal causes are one finding. It holds nothing that differs between sandboxes.
    pub cause: String,
    /// Each with its name.
    pub hooks: Vec<(String, Arc<Handler>)>,
    /// The cause of another finding, which says all that this one does.
    follows_from: Option<String>,
}

impl Finding {
    pub fn new(fault: Fault, what: impl Into<String>, evidence: impl Into<String>) -> Self {
        let what = what.into();
        Self { fault, cause: what.clone(), what, evidence: evidence.into(), hooks: Vec::new(), follows_from: None }
    }

    /// Makes it a finding about a hook, whose name goes before `what`.
    pub fn about(mut self, name: String, handler: &Arc<Handler>) -> Self {
        self.cause = format!("{:?} {}", handler.identity(), self.what);
        self.hooks.push((name, Arc::clone(handler)));
        self
    }

    pub fn caused_by(self, cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), ..self }
    }

    pub(super) fn following_from(self, cause: Option<String>) -> Self {
        Self { follows_from: cause, ..self }
    }

    pub fn summary(&self) -> String {
        match &self.hooks[..] {
            [] => self.what.clone(),
            [(name, _)] => format!("{name} {}", self.what),
            several => format!("{} hooks: each {}", several.len(), self.what),
        }
    }

    pub fn detail(&self) -> String {
        if self.hooks.len() < 2 {
            return self.evidence.clone();
        }
        let mut names: Vec<_> = self.hooks.iter().take(NAMED_HOOKS).map(|(name, _)| name.clone()).collect();
        names.extend((self.hooks.len() > NAMED_HOOKS).then(|| format!("and {} more", self.hooks.len() - NAMED_HOOKS)));
        format!("{}\nhooks:   {}", self.evidence, names.join("\n         ")).trim_start().into()
    }

    /// As its `Display`, where it hit all the hooks that there are, so that a long list of them would tell nothing.
    pub fn of_every_hook(&self) -> String {
        if self.hooks.len() <= NAMED_HOOKS {
            return self.to_string();
        }
        format!("{}: all {}\n{}", self.fault, self.summary(), text::indent(&self.evidence, 4)).trim_end().into()
    }

    pub fn is_like(&self, other: &Self) -> bool {
        (self.fault, &self.cause) == (other.fault, &other.cause)
    }
}

/// Folds the findings that share a cause, and drops those that follow from another.
pub(crate) fn told_once(findings: Vec<Finding>) -> Vec<Finding> {
    let causes: HashSet<_> = findings.iter().map(|finding| finding.cause.clone()).collect();
    let (mut told, mut places) = (Vec::<Finding>::new(), HashMap::<_, usize>::new());
    let (mut hit, mut ways) = (HashSet::new(), HashMap::<_, usize>::new());
    for mut finding in findings {
        if finding.follows_from.as_ref().is_some_and(|cause| causes.contains(cause)) {
            continue;
        }
        let key = (finding.fault, finding.cause.clone());
        finding.hooks.retain(|(_, handler)| hit.insert((key.clone(), handler.identity())));
        if let Some(&place) = places.get(&key) {
            told[place].hooks.append(&mut finding.hooks);
            continue;
        }
        if let [(_, handler)] = &finding.hooks[..] {
            let count = ways.entry((finding.fault, handler.identity())).or_default();
            *count += 1;
            if *count > MAX_WAYS_OF_ONE_HOOK {
                continue;
            }
        }
        places.insert(key, told.len());
        told.push(finding);
    }
    told
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{}: {}\n{}", self.fault, self.summary(), text::indent(&self.detail(), 4)).trim_end())
    }
}

impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let hooks: Vec<_> = self.hooks.iter().map(|(name, _)| name).collect();
        json!({ "fault": self.fault, "summary": self.summary(), "detail": self.detail(), "hooks": hooks })
            .serialize(serializer)
    }
}
