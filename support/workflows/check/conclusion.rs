//! What only all probes together can show: which hooks acted, which were idle, and which were not tested.

use std::collections::HashSet;

use itertools::Itertools;

use super::{
    Row, Survey,
    rarer::ONLY,
    row::{Finding, RowStatus},
};
use crate::{
    domain::status::CallEffect,
    rules::{
        Policy, Severity,
        declaration::will_not_start,
        running::{cannot_start, guard_bypassed, hidden_failure, idle, withheld},
        testing::{no_hook_ran, strict},
    },
};

impl Survey {
    /// Raises what no single probe can show.
    pub fn conclude(&mut self, policy: &Policy) {
        let started: HashSet<_> = self
            .diagnostics
            .iter()
            .filter(|it| it.is_of(&cannot_start::RULE))
            .flat_map(|it| &it.hooks)
            .map(|it| it.id())
            .collect();
        // A later probe has shown the failure that the first could only foresee.
        self.diagnostics.retain_mut(|it| !it.is_of(&will_not_start::RULE) || it.leave_out(&started));
        let bypassed = self.calls.iter().filter_map(|refused| {
            let row = &self.hooks[*self.rows.get(refused.refused_by.as_ref()?)?];
            let other = refused.model.as_ref()?;
            self.calls
                .iter()
                .find(|it| it.call == refused.call && it.model.is_none() && it.effect == CallEffect::Ran)?;
            policy.weigh(guard_bypassed::of(&row.handler, &refused.call, self.model.as_ref()?, other))
        });
        self.add(bypassed.collect_vec());
        self.add_the_silent(policy);
        self.mark_untested();
        self.add_findings();
        if self.hooks.iter().all(|row| row.ran == 0)
            && self.faults().next().is_none()
            && !policy.allows(&no_hook_ran::RULE)
        {
            self.add([no_hook_ran::of(self.hooks.len())]);
        }
    }

    /// Each hook that ran without a fault and changed nothing is idle, unless it was refused what it needs.
    fn add_the_silent(&mut self, policy: &Policy) {
        let is_explained = |row: &Row| {
            let mut failures = self.diagnostics.iter().filter(|it| !it.is_a_note() && it.hits(&row.handler));
            failures.any(|it| it.evidence.iter().all(|(label, _)| *label != ONLY))
        };
        let silent = self.hooks.iter().filter(|row| row.is_silent() && !is_explained(row));
        let found = silent.filter_map(|row| {
            let runs = row.runs.iter().collect_vec();
            let idle = || (!row.has_acted()).then(|| idle::of(&row.handler, &runs));
            policy.weigh(withheld::in_silence(&row.handler, &runs).or_else(idle)?)
        });
        let found = found.collect_vec();
        let untested: HashSet<_> =
            found.iter().filter(|it| !it.is_a_note()).flat_map(|it| &it.hooks).map(|it| it.id()).collect();
        self.diagnostics.retain_mut(|it| !it.is_of(&hidden_failure::RULE) || it.leave_out(&untested));
        self.add(found);
    }

    fn add_findings(&mut self) {
        let faulty: HashSet<_> = self.hit_by(Severity::Fault).into_keys().collect();
        for row in &mut self.hooks {
            let idle = self.diagnostics.iter().find(|it| it.is_of(&idle::RULE) && it.hits(&row.handler));
            row.evidence.extend(idle.iter().flat_map(|it| &it.evidence).map(|(_, line)| line.clone()));
            row.result = match () {
                () if faulty.contains(&row.handler.id()) => Finding::Broken,
                () if row.ran == 0 || row.status == RowStatus::NotTested => Finding::NotTested,
                () if row.has_acted() => Finding::Acted,
                () => Finding::Idle,
            };
        }
    }

    pub fn hold_to_strict(&mut self, policy: &Policy) {
        let unchecked = self.unchecked().map(|row| format!("{} was not triggered", row.handler.title()));
        let elsewhere = self
            .hooks
            .iter()
            .filter_map(|row| Some(format!("{} ran only under {}", row.handler.title(), row.only_under.as_ref()?)));
        let blind = self.unobserved.iter().map(|reason| format!("hooks were not observed, because {reason}"));
        let mild = self
            .diagnostics
            .iter()
            .filter(|it| it.severity != Severity::Fault && !(it.is_a_note() && policy.allows(it.rule)));
        let lines = unchecked
            .chain(elsewhere)
            .chain(blind)
            .chain(mild.map(|it| format!("{}: {}", it.label(), it.in_one_line())));
        self.add(strict::of(&lines.collect_vec()));
    }

    /// A fault of the hook's own says more than that it was not wholly tested, and so does work in its other runs.
    fn mark_untested(&mut self) {
        let faulty = self.hit_by(Severity::Fault);
        let untested = self.hit_by(Severity::NotTested).into_iter().filter(|(id, _)| !faulty.contains_key(id));
        for (index, reason) in
            untested.filter_map(|(id, its)| Some((*self.rows.get(&id)?, its[0].reason()))).collect_vec()
        {
            let row = &mut self.hooks[index];
            row.reason = Some(reason);
            if !(row.has_acted_soundly && row.failed > 0) {
                row.status = RowStatus::NotTested;
                row.effects.clear();
            }
        }
    }
}
