//! The plans that `check` plays to trigger each event and matcher.

use itertools::Itertools;

use super::Survey;
use crate::{
    codex::{Codex, surface},
    domain::{
        axis::ModelName,
        error::Result,
        event::Event,
        handler::{Handler, State},
    },
    engine::{self, Options},
    rules::{Policy, declaration::subagent_tool_name, testing::probe_left_out},
    scenario::{
        Expectations, Plan,
        guard::Guard,
        triggers::{Script, Trigger},
    },
    spec::{self, Occasion},
    workflows::{guard, outcome::Outcome, pool::Pool, timeline::Timelines},
};

/// How the hooks of one subject are tried on one release.
pub(crate) struct Prober<'a> {
    pub subject: &'a Plan,
    pub codex: &'a Codex,
    pub script: &'a Script,
    pub table: Option<&'a Guard>,
    pub is_quick: bool,
    pub policy: &'a Policy,
    pub options: &'a Options,
    pub pool: &'a Pool,
}

struct Probe {
    plan: Plan,
    /// In the probe of the rarer sessions, what each turn stands for, as in "in a forked thread".
    sessions: Vec<String>,
}

impl Prober<'_> {
    pub fn survey(&self, timelines: Option<&Timelines>) -> Result<Survey> {
        let (mut survey, mut played) = (Survey::new(self.subject.settings.model.to_string()), Vec::new());
        let first =
            self.take(vec![self.probe(&[self.script.ordinary()])], &mut survey, &mut played, timelines)?.remove(0);
        let (journal, trace) = (&first.played.journal, &first.verdict.trace);
        let mut active =
            journal.handlers().filter(|handler| handler.state == State::Active).map(AsRef::as_ref).collect_vec();
        // Each further probe would lose the plugin's trust again, and show nothing more.
        let has_lost_all = trace.lost.len() >= active.len() && trace.runs().any(|(run, _)| !run.was_started());
        active.retain(|_| journal.breakdown.is_none() && !has_lost_all);

        let mut further = self.further(&active, &mut survey);
        if !self.is_quick {
            // The longest starts first.
            further.splice(..0, self.rarer(&active, &survey));
        }
        self.take(further, &mut survey, &mut played, timelines)?;
        let classic = spec::settings::classic_model(self.codex.as_release());
        if self.subject.settings.model == ModelName::Default && journal.model.as_deref() != Some(classic) {
            self.take(self.under_the_classic_model(&active, &survey), &mut survey, &mut played, timelines)?;
        }
        if let Some(table) = self.table {
            self.send(table, &mut survey)?;
        }
        self.look_again(&played, &mut survey)?;
        survey.conclude(self.policy);
        Ok(survey)
    }

    fn probe(&self, triggers: &[Trigger]) -> Probe {
        let mut plan = self.subject.clone();
        triggers.iter().for_each(|trigger| trigger.add_to(&mut plan));
        Probe { plan, sessions: Vec::new() }
    }

    /// Beyond those of the ordinary turn.
    fn triggers<'h>(&self, handlers: impl Iterator<Item = &'h &'h Handler>) -> Vec<Trigger> {
        let all = handlers.flat_map(|handler| self.script.triggers(handler, self.codex.as_release()));
        all.filter(|trigger| !trigger.is_ordinary).collect()
    }

    fn further(&self, active: &[&Handler], survey: &mut Survey) -> Vec<Probe> {
        // A matcher that has fitted one name can have other alternatives.
        let due = self.triggers(active.iter().filter(|handler| !handler.matches_all() || !survey.has_run(handler)));
        let mut probes = in_groups(due).iter().map(|triggers| self.probe(triggers)).collect_vec();
        probes.retain(|probe| {
            let reason = surface::cannot(&probe.plan, self.codex.as_release());
            survey.add(reason.iter().filter_map(|reason| self.policy.weigh(probe_left_out::of(reason))));
            reason.is_none()
        });
        probes
    }

    fn rarer(&self, active: &[&Handler], survey: &Survey) -> Option<Probe> {
        let sound = active.iter().filter(|handler| !survey.faults().any(|fault| fault.hits(handler)));
        let has_a_part = |handler: &&&Handler| survey.has_run(handler) || handler.is_for(Event::SessionEnd);
        let events = sound.filter(has_a_part).filter_map(|handler| handler.known_event()).collect_vec();
        let mut triggers = self.script.rarer_sessions(&events);
        triggers.retain(|it| {
            surface::cannot(&self.probe(std::slice::from_ref(it)).plan, self.codex.as_release()).is_none()
        });
        let sessions = triggers.iter().flat_map(|it| vec![it.when.clone(); it.turns.len()]).collect();
        (!triggers.is_empty()).then(|| Probe { sessions, ..self.probe(&triggers) })
    }

    /// Some of Codex's own tools have other names, or none, under the newer models.
    fn under_the_classic_model(&self, active: &[&Handler], survey: &Survey) -> Vec<Probe> {
        let mut left =
            self.triggers(active.iter().filter(|it| !survey.has_run(it) || subagent_tool_name::of(it).is_some()));
        left.retain(|trigger| trigger.occasion == Occasion::Call && !trigger.keys.contains_key("mcp_tool"));
        let mut probes = in_groups(left).iter().map(|triggers| self.probe(triggers)).collect_vec();
        probes.iter_mut().for_each(|probe| probe.plan.settings.model = ModelName::Classic);
        probes
    }

    fn play(&self, plans: &[Plan]) -> Result<Vec<Outcome>> {
        let play = |plan: &Plan| {
            let played = engine::block_on(engine::play(plan, self.codex, self.options))??;
            Ok(Outcome::judged(played, self.policy, &Expectations::default()))
        };
        // Runs that can reach the same things outside themselves could get in each other's way.
        let at_once = if self.options.opens_anything_to(self.subject) { 1 } else { plans.len().max(1) };
        plans.chunks(at_once).flat_map(|plans| self.pool.side_by_side(plans, play)).collect()
    }

    /// Plays `probes`, and adds their plans to those that were `played`.
    fn take(
        &self,
        probes: Vec<Probe>,
        survey: &mut Survey,
        played: &mut Vec<Plan>,
        timelines: Option<&Timelines>,
    ) -> Result<Vec<Outcome>> {
        let outcomes = self.play(&probes.iter().map(|probe| probe.plan.clone()).collect_vec())?;
        // The rarer sessions are told only where they differ from all others.
        for (outcome, probe) in outcomes.iter().zip(probes).sorted_by_key(|(_, probe)| !probe.sessions.is_empty()) {
            let (journal, verdict) = (&outcome.played.journal, &outcome.verdict);
            let has_a_new_fault = match &probe.sessions[..] {
                [] => survey.absorb(journal, verdict),
                sessions => survey.absorb_rarer(journal, verdict, sessions, self.policy),
            };
            played.push(probe.plan);
            let title = format!("Codex {}, probe {}", survey.title(), played.len());
            survey.timelines.extend(timelines.map(|all| all.of(title, outcome, &Default::default())));
            if has_a_new_fault || self.options.keep {
                survey.sandboxes.push(outcome.keep().into());
            }
        }
        Ok(outcomes)
    }

    fn send(&self, table: &Guard, survey: &mut Survey) -> Result<()> {
        let played = engine::block_on(guard::send(table, self.subject, self.codex, self.options))??;
        let expectations =
            Expectations { guard: Some(table.redacted(&self.subject.secrets())), ..Expectations::default() };
        let outcome = Outcome::judged(played, self.policy, &expectations);
        if survey.absorb_table(&outcome.verdict) || self.options.keep {
            survey.sandboxes.push(outcome.keep().into());
        }
        Ok(())
    }

    /// Plays once more, with instruments, each probe in which a hook failed or showed nothing.
    fn look_again(&self, played: &[Plan], survey: &mut Survey) -> Result<()> {
        let due = survey.hooks.iter().flat_map(|row| row.probes_to_look_at()).sorted().dedup().collect_vec();
        let mut plans = due.iter().map(|&index| played[index].clone()).collect_vec();
        plans.iter_mut().for_each(|plan| plan.settings.inspects = true);
        self.play(&plans)?
            .iter()
            .zip(due)
            .for_each(|(outcome, probe)| survey.absorb_second_look(probe, &outcome.verdict));
        Ok(())
    }
}

/// Each trigger once. Those that can share a thread share a run, to save Codex's start.
fn in_groups(triggers: Vec<Trigger>) -> Vec<Vec<Trigger>> {
    let mut groups: Vec<Vec<Trigger>> = Vec::new();
    for trigger in triggers {
        let can_share = matches!(trigger.occasion, Occasion::Call | Occasion::Approval | Occasion::Compaction);
        match groups
            .iter_mut()
            .find(|group| group.contains(&trigger) || (can_share && group[0].occasion == trigger.occasion))
        {
            Some(group) if group.contains(&trigger) => {}
            Some(group) => group.push(trigger),
            None => groups.push(vec![trigger]),
        }
    }
    groups
}
