//! `replay`: play recorded sessions against hooks, and carry nothing out.

mod report;
mod save;
mod sessions;
mod tally;

use std::{
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use itertools::Itertools;
use serde_json::Value;

pub(crate) use self::sessions::Sessions;
use self::tally::Tally;
use super::{outcome::Outcome, pool::Pool, subject::Installable, timeline::Timelines};
use crate::{
    codex::{
        Codex,
        surface::{self, sessions::Recording},
    },
    domain::{
        call::{Action, Call},
        error::{Error, Result, bail},
        matcher::mcp_part,
        secrets::{Secrets, in_options, named_strings},
        text,
    },
    engine::{self, Options},
    report::Report,
    rules::Policy,
    scenario::{Expectations, McpTool, Plan},
};

pub(crate) struct Replay<'a> {
    /// As the user named the hooks.
    pub path: &'a Path,
    pub subject: &'a Installable,
    pub sessions: Sessions,
    pub releases: Vec<Codex>,
    /// The one prompt to play, counted from 1.
    pub turn: Option<usize>,
    /// The file to write that turn to.
    pub save: Option<PathBuf>,
    pub policy: Policy,
    /// A refusal fails.
    pub is_strict: bool,
    pub shows_io: bool,
    pub timelines: Option<Timelines>,
    pub options: &'a Options,
}

impl Replay<'_> {
    pub fn run(&self, pool: &Pool, interrupted: impl FnOnce(Report) + Send) -> Result<Report> {
        let plan = self.plan(&mut Recording::default());
        if let Some(reason) = self.releases.iter().find_map(|codex| surface::cannot(&plan, codex.as_release())) {
            bail!("{reason}");
        }
        if self.turn.is_some() && self.sessions.files.len() > 1 {
            bail!("--turn takes one session, and there are {}; name its file", self.sessions.files.len());
        }
        let saved = self.save.as_ref().map(|file| save::turn(self, file)).transpose()?;

        let tallies = Mutex::new(self.releases.iter().map(|codex| Tally::new(&codex.version)).collect_vec());
        let locked = || tallies.lock().unwrap_or_else(PoisonError::into_inner);
        // The longest start first.
        let by_size = (0..self.sessions.files.len())
            .sorted_by_key(|it| self.sessions.files[*it].metadata().map(|it| it.len()).ok());
        let jobs = by_size.rev().cartesian_product(0..self.releases.len()).collect_vec();
        let play = |job: usize| {
            let (session, release) = jobs[job];
            match self.play(&self.sessions.files[session], &self.releases[release]) {
                Ok((recording, outcome)) => locked()[release].absorb(self, session, &recording, outcome),
                Err(error) => locked()[release].errors.push((session, error.to_string())),
            }
        };
        pool.each(jobs.len(), play, || interrupted(report::of(self, std::mem::take(&mut locked()), None)));
        let tallies = std::mem::take(&mut *locked());
        if tallies.iter().all(|tally| tally.turns == 0 && tally.survey.diagnostics.is_empty()) {
            let errors = tallies.iter().flat_map(|tally| &tally.errors).map(|(_, error)| error).unique().join("\n");
            bail!(
                "{}",
                if errors.is_empty() { "no session holds a turn, so there is nothing to replay" } else { &errors }
            );
        }
        Ok(report::of(self, tallies, saved))
    }

    fn read(&self, file: &Path) -> Result<Recording> {
        let recording = Recording::read(file)?;
        let Some(number) = self.turn else { return Ok(recording) };
        let turns = text::count(recording.turns.iter().filter(|turn| turn.step.prompt.is_some()).count(), "turn");
        let error = || Error::new(format!("{} has {turns} of its own, so there is no turn {number}", file.display()));
        recording.only_turn(number).ok_or_else(error)
    }

    /// There is no outcome of a session that has no turn.
    fn play(&self, file: &Path, codex: &Codex) -> Result<(Recording, Option<Outcome>)> {
        let mut recording = self.read(file)?;
        if recording.turns.is_empty() {
            return Ok((recording, None));
        }
        let played = engine::block_on(engine::play(&self.plan(&mut recording), codex, self.options))??;
        Ok((recording, Some(Outcome::judged(played, &self.policy, &Expectations::default()))))
    }

    /// Takes the MCP calls out of `recording` if a real server might get one.
    fn plan(&self, recording: &mut Recording) -> Plan {
        let mut plan = self.options.applied_to(&self.subject.plan);
        let settings = &mut plan.settings;
        let has_real_servers = settings.starts_plugin_mcp
            || settings.starts_project_mcp
            || settings.starts_home_programs
            || settings.flags.iter().any(|flag| flag.contains("mcp_servers"));
        if has_real_servers {
            recording.leave_out_mcp_calls("MCP calls, which a server that you started might carry out");
        }
        let steps = recording.turns.iter().map(|turn| turn.step.clone()).collect_vec();
        let mut plan = Plan { steps, ..self.subject.plan.clone() };
        plan.install.mcp_tools = stand_ins(&plan);
        plan.settings.secrets = secrets_in(&plan);
        plan.settings.has_a_stand_in = true;
        // Under `never`, Codex itself rejects some commands, and asks no PermissionRequest hook.
        plan.settings.approval_policy = Some("on-request".into());
        plan.settings.sandbox = Some("workspace-write".into());
        plan
    }
}

fn stand_ins(plan: &Plan) -> Vec<McpTool> {
    let tools = plan.calls().into_iter().filter_map(|call| match call {
        Call::Mcp { server, tool, .. } => {
            Some(McpTool { server: server.clone(), name: tool.clone(), ..McpTool::default() })
        }
        _ => None,
    });
    tools.unique_by(|tool| (mcp_part(&tool.server), mcp_part(&tool.name))).collect()
}

/// Hooks get them as they were. No report, journal or saved turn does.
fn secrets_in(plan: &Plan) -> Secrets {
    let replies = plan.steps.iter().flat_map(|step| &step.replies);
    let outputs = replies.clone().filter_map(|reply| Some(&*reply.returns.as_ref()?.output));
    let said = replies.filter_map(|reply| if let Action::Say(text) = &reply.action { Some(&**text) } else { None });
    let inputs = plan.calls().into_iter().map(|call| call.command().unwrap_or(call.to_string())).collect_vec();
    let prompts = plan.steps.iter().filter_map(|step| step.prompt.as_deref());
    // An MCP call has its texts within JSON.
    let results = outputs.clone().filter_map(|output| serde_json::from_str(output).ok());
    let arguments = plan
        .calls()
        .into_iter()
        .filter_map(|call| if let Call::Mcp { args, .. } = call { Some(args.clone()) } else { None });
    let documents: Vec<Value> = results.chain(arguments).collect();
    let within = documents.iter().flat_map(|document| named_strings("", document)).map(|(_, text)| text);
    let options = inputs.iter().flat_map(|command| in_options(command)).map(|value| (value, Secrets::STAND_IN.into()));
    Secrets::in_texts(outputs.chain(said).chain(prompts).chain(within).chain(inputs.iter().map(String::as_str)))
        .with(options)
}
