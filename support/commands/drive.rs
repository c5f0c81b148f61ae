//! `hooktrace drive`.

use std::{env, num::NonZeroU32, path::PathBuf};

use clap::Args;
use serde_json::{Value, json};

use super::{
    Answer,
    shared::{self, Preparation, Releases},
};
use crate::{
    Codex, Event, Fault, Outcome, Reply, Scenario, Turn,
    error::{Context, Result},
    report::drive as report,
    run::Options,
    verdict::{Causes, Finding},
};

#[derive(Args)]
pub(super) struct Drive {
    /// Install this plugin folder
    #[arg(long, value_name = "DIR")]
    plugin: Option<PathBuf>,
    /// Install this file as the user's hooks.json
    #[arg(long, value_name = "FILE")]
    hooks: Option<PathBuf>,
    /// Start from a copy of this CODEX_HOME, which keeps its own trust
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,
    /// Test Codex and the mock model alone; the default without hooks
    #[arg(long, conflicts_with_all = ["plugin", "hooks", "home"])]
    self_test: bool,
    /// What the user says [default: PROMPT, or "say hello"]
    #[arg(long, value_name = "TEXT")]
    prompt: Option<String>,
    /// Events that must each have a completed run [default: EXPECT_HOOK]
    #[arg(long, value_name = "EVENT,EVENT")]
    expect: Option<String>,
    /// Have the model run this command first
    #[arg(long, value_name = "COMMAND")]
    shell: Vec<String>,
    /// What the model answers [default: MOCK_TEXT, or "Hello from the mock model."]
    #[arg(long, value_name = "TEXT")]
    say: Option<String>,
    /// Work in this folder itself [default: QA_CWD, or an empty one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Keep the sandbox, even if all held
    #[arg(long)]
    keep: bool,
    #[command(flatten)]
    preparation: Preparation,
    #[command(flatten)]
    releases: Releases,
    #[command(flatten)]
    options: Options,
}

/// A script that exports a variable as empty means the default.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

impl Drive {
    pub fn answer(mut self) -> Result<Answer> {
        if let (None, Some(millis)) = (self.options.deadline_ms, variable("DEADLINE_MS")) {
            self.options.deadline_ms = Some(millis.trim().parse::<NonZeroU32>().context("DEADLINE_MS")?.get());
        }
        let expected = self.expect.clone().or_else(|| variable("EXPECT_HOOK")).unwrap_or_default();
        let expected = expected.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::parse);
        let expected = expected.collect::<Result<Vec<Event>>>()?;
        let said = self.say.clone().or_else(|| variable("MOCK_TEXT")).unwrap_or("Hello from the mock model.".into());
        let scenario = self.scenario(&said, &expected)?;
        scenario.validated()?;

        let (mut texts, mut summaries) = (Vec::new(), Vec::new());
        let targets = self.releases.targets()?;
        // A list in the caller's environment must not change the shape of the summary.
        for target in &targets[if self.releases.codex.is_some() { 0 } else { targets.len() - 1 }..] {
            let outcome = self.drive(&scenario, &target.fetch()?, &said, &expected)?;
            texts.push(outcome.to_string());
            summaries.push(report::summary(&outcome, &expected));
        }
        let held = summaries.iter().all(|summary| summary["ok"] == true);
        let json = <[Value; 1]>::try_from(summaries)
            .map_or_else(|several| json!({ "ok": held, "releases": several }), |[one]| one);
        Ok(Answer::new(held, texts.join("\n\n"), json))
    }

    fn has_hooks(&self) -> bool {
        self.plugin.is_some() || self.hooks.is_some() || self.home.is_some()
    }

    fn scenario(&self, said: &str, expected: &[Event]) -> Result<Scenario> {
        let prompt = self.prompt.clone().or_else(|| variable("PROMPT")).unwrap_or("say hello".into());
        let turn = Turn::new(prompt).model(self.shell.iter().map(Reply::shell).chain([Reply::say(said).repeat()]));
        let mut scenario = Scenario {
            hooks_file: self.hooks.clone(),
            home: self.home.clone(),
            workspace: self.cwd.clone().or_else(|| variable("QA_CWD").map(Into::into)),
            allow: Vec::from_iter((!self.has_hooks()).then_some(Fault::NoHooks)),
            turns: vec![Turn { awaits: expected.iter().map(Event::to_string).collect(), ..turn }],
            ..Scenario::default()
        };
        if let Some(plugin) = &self.plugin {
            scenario = scenario.plugin(plugin);
        }
        self.preparation.apply_to(scenario)
    }

    fn drive(&self, scenario: &Scenario, codex: &Codex, said: &str, expected: &[Event]) -> Result<Outcome> {
        let mut outcome = scenario.run_blocking(codex, &self.options)?;
        let mut unmet = Vec::new();
        if outcome.record.breakdown.is_none() {
            let causes = Causes::new(outcome.evidence(scenario));
            unmet.extend(
                report::missing(&outcome, expected).into_iter().map(|event| missing_event(event, &outcome, &causes)),
            );
            let is_self_test = outcome.record.handlers().next().is_none();
            if is_self_test && report::assistant_text(&outcome).map(str::trim) != Some(said.trim()) {
                unmet.push(Finding::new(Fault::Expectation, "the mock model's message did not come through Codex", ""));
            }
        }
        outcome.verdict.findings.extend(unmet);
        if self.keep || !outcome.passed() {
            outcome.keep();
        }
        outcome.rerun = Some(shared::rerun_command(&outcome.masks.secrets));
        Ok(outcome)
    }
}

fn missing_event(event: Event, outcome: &Outcome, causes: &Causes) -> Finding {
    let handlers: Vec<_> = outcome.record.handlers().filter(|handler| handler.known_event() == Some(event)).collect();
    let detail = match outcome.trace.runs().find(|(run, _)| run.is(event)) {
        Some((run, _)) => format!("{} ended {}", causes.name(&run.handler), run.status),
        None if handlers.is_empty() => "none is declared".into(),
        None => causes.none_ran(&handlers),
    };
    Finding::new(Fault::Expectation, format!("no {event} hook completed"), outcome.masks.secrets.hide(&detail))
}
