//! `codex exec`: a process for each turn, which resumes the thread of the turn before.
//!
//! It tells next to nothing of hooks, so the trace works their runs out. Nor can it list hooks or store
//! their trust, which an app-server beside it does.

mod limits;
mod printed;
mod process;

use std::collections::BTreeMap;

use self::{printed::Printed, process::Running};
use super::{
    Deadline, Halt, Launch, Registry, Review, Surface,
    sessions::{Record, Sessions},
    stderr,
};
use crate::{
    domain::{
        error::{Context, Error, Result},
        handler::Inventory,
        journal::{Breakdown, Move, Sight, Thread, TurnLog},
        message::{Message, TurnEnd},
        observation::Exit,
    },
    scenario::{Plan, Step, Trust},
    spec::{Feature, Release},
};

pub(crate) struct Exec<'a> {
    launch: Launch<'a>,
    registry: Registry<'a>,
    /// The thread that the next turn forks.
    original: Option<String>,
    sessions: Sessions,
    /// The end of the last process's stderr.
    stderr: Option<String>,
}

impl<'a> Exec<'a> {
    pub fn new(launch: Launch<'a>) -> Self {
        Self {
            launch,
            registry: Registry::of(launch),
            original: None,
            sessions: Sessions::of(&launch.sandbox.codex_home),
            stderr: None,
        }
    }
}

impl Surface for Exec<'_> {
    const RESUMES_EACH_TURN: bool = true;

    fn cannot(plan: &Plan, release: Release) -> Option<String> {
        limits::cannot(plan, release).map(|what| format!("`codex exec` {what}"))
    }

    fn blind(&self) -> BTreeMap<Sight, String> {
        BTreeMap::from([
            (Sight::HookReports, "`codex exec` does not say which hook ran, or what it answered".into()),
            (Sight::Screen, "`codex exec` has no screen".into()),
        ])
    }

    async fn hooks(&mut self) -> Result<Option<Inventory>, Halt> {
        self.registry.hooks(self.launch.cwd).await
    }

    async fn review(&mut self, reviews: &[Review]) -> Result<(), Halt> {
        self.registry.review(reviews).await
    }

    async fn open(&mut self, how: Thread, current: &str) -> Result<String, Halt> {
        if self.launch.observer.is_none() {
            let why = "`codex exec` does not report its hooks, and they cannot be observed on this system";
            return Err(Error::new(why).into());
        }
        self.original = (how == Thread::Fork).then(|| current.into());
        Ok(if how == Thread::Resume { current.into() } else { String::new() })
    }

    async fn play(&mut self, step: &Step, hooks: &Inventory, log: &mut TurnLog) -> Result<TurnEnd, Halt> {
        if step.action == Move::Quit {
            return Ok(TurnEnd::default());
        }

        let (arguments, prompt) = (self.arguments(&log.thread), step.prompt.as_deref().unwrap_or_default());
        let mut running = Running::start(self.launch, &arguments, prompt).context("cannot start Codex")?;
        let exit =
            Deadline::after(self.launch.limit).limit("the exit of `codex exec`", running.follow(step, hooks)).await;

        let text = running.printed();
        let printed = Printed(&text);
        self.stderr = Some(stderr::last_lines(&printed.unstyled()));
        printed.thread().iter().for_each(|&thread| log.thread = thread.into());
        log.messages.extend(printed.facts().into_iter().map(|fact| Message { thread: log.thread.clone(), fact }));
        // It prints its warnings about config as it prints any other. Only app-server tells them apart.
        log.messages.extend(self.registry.notices());
        for (thread, record) in self.sessions.read() {
            match record {
                Record::TurnBegan(id) if thread == log.thread => log.id = Some(id),
                Record::Fact(fact) => log.messages.push(Message { thread, fact }),
                Record::TurnBegan(_) | Record::TurnEnded(_) => {}
            }
        }
        let exit = exit?;
        let end = if let Exit::Code(code) = exit { printed.end(code) } else { None };
        Ok(end.ok_or_else(|| Breakdown {
            what: format!("`codex exec` ended with {exit} before its turn did"),
            exit: Some(exit),
            waited: None,
        })?)
    }

    /// Each turn's process has exited by itself.
    async fn close(&mut self) -> Result<(), Halt> {
        Ok(())
    }

    async fn stderr(self) -> String {
        match self.stderr {
            Some(stderr) => stderr,
            None => self.registry.stderr().await,
        }
    }
}

impl Exec<'_> {
    /// `thread` is empty unless the turn resumes it.
    fn arguments(&self, thread: &str) -> Vec<String> {
        let (launch, settings) = (self.launch, &self.launch.plan.settings);
        // Unlike app-server, it sends analytics unless it is told not to.
        let mut flags = vec!["analytics.enabled=false".to_owned()];
        flags.extend_from_slice(launch.flags);
        for (key, value) in [("approval_policy", &settings.approval_policy), ("sandbox_mode", &settings.sandbox)] {
            flags.extend(value.iter().map(|value| format!("{key}={}", toml_edit::Value::from(value))));
        }
        let cwd = launch.cwd.to_string_lossy();
        let profile = settings.profile.as_ref().map(|name| format!("--profile={name}"));
        let mut words = vec!["exec", "--skip-git-repo-check", "--color", "always", "--cd", &cwd];
        words.extend(profile.as_deref());
        words.extend(
            (settings.trust == Trust::Bypassed && launch.codex.as_release().has(Feature::Trust))
                .then_some("--dangerously-bypass-hook-trust"),
        );
        match &self.original {
            Some(original) => words.extend(["fork", original]),
            None if !thread.is_empty() => words.extend(["resume", thread]),
            None => {}
        }
        // The prompt goes on stdin, where it can have any length and start with a dash.
        words.push("-");
        crate::codex::arguments(&flags, &words)
    }
}
