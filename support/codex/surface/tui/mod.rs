//! The terminal program, on a pseudo-terminal. It gets keys as from a user, and is followed by what it shows.
//!
//! It shows hook runs only in part, so the trace works them out from the observer's. Turns and calls come
//! from the files that Codex writes as it goes.

mod call_log;
mod emulator;
mod limits;
mod screen;

mod terminal;

mod user;

use std::collections::BTreeMap;

use serde_json::json;
use tokio::time::timeout;

use self::{
    call_log::CallLog,
    screen::Menu,
    terminal::Terminal,
    user::{LOOK_AGAIN, User},
};
use super::{Deadline, Halt, Launch, Registry, Review, Surface, sessions::Sessions};
use crate::{
    codex,
    domain::{
        error::{Context, Error, Result},
        handler::Inventory,
        journal::{Breakdown, Move, Sight, Thread, TurnLog},
        message::{Fact, Message, Topic, TurnEnd},
        observation::Exit,
    },
    scenario::{Plan, Step, Trust},
    spec::{Feature, Release, wording},
};

/// These change what the terminal draws, and nothing that a hook sees.
const SETTINGS: [&str; 7] = [
    // The title tells whether a turn is at work, and the status line which thread is open.
    r#"tui.terminal_title=["status"]"#,
    r#"tui.status_line=["session-id"]"#,
    "tui.animations=false",
    "tui.show_tooltips=false",
    // Newer releases fold a turn away as it ends, which can be before it was drawn.
    "tui.collapse_turn_details=false",
    "tui.vim_mode_default=false",
    "check_for_update_on_startup=false",
];

/// The choices that get past a question at start-up and leave hooks, trust and model as they are.
const CHANGE_NOTHING: [&str; 3] = ["Continue without trusting", "Use existing model", "Open restricted"];
const TRUST_FOLDER: [&str; 2] = ["Yes, continue", "Trust and continue"];

pub(crate) struct Tui<'a> {
    launch: Launch<'a>,
    /// The terminal cannot list hooks in full, so an app-server beside it does.
    registry: Registry<'a>,
    running: Option<Running>,
    distrusts_folder: bool,
    /// The screen of a breakdown outside any turn.
    last_words: String,
}

/// A Codex process, and the files that it writes.
struct Running {
    terminal: Terminal,
    sessions: Sessions,
    calls: CallLog,
}

impl<'a> Tui<'a> {
    pub fn new(launch: Launch<'a>) -> Self {
        Self {
            launch,
            registry: Registry::of(launch),
            running: None,
            distrusts_folder: false,
            last_words: String::new(),
        }
    }
}

impl Surface for Tui<'_> {
    fn cannot(plan: &Plan, release: Release) -> Option<String> {
        limits::cannot(plan, release)
    }

    fn blind(&self) -> BTreeMap<Sight, String> {
        BTreeMap::from([
            (Sight::HookReports, "the terminal shows only some hook runs, and names no handler".into()),
            (Sight::Warnings, "the terminal keeps no record of its warnings".into()),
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
            return Err(Error::new("the terminal does not report its hooks, and they cannot be observed here").into());
        }
        let deadline = Deadline::after(self.launch.limit);
        loop {
            let (running, left) = match self.running.take() {
                Some(mut running) => {
                    running.terminal.submit(match how {
                        Thread::Clear => "/clear",
                        Thread::Fork => "/fork",
                        Thread::New | Thread::Resume | Thread::Ephemeral => "/new",
                    });
                    (running, current)
                }
                None => (start(&self.launch, how, current, self.distrusts_folder)?, ""),
            };
            let terminal = &mut self.running.insert(running).terminal;
            match await_thread(terminal, left, deadline)
                .await
                .inspect_err(|_| self.last_words = terminal.last_screen())?
            {
                Opened::Thread(thread) => return Ok(thread),
                Opened::FolderQuestion if self.distrusts_folder => {
                    return Err(Error::new("the terminal does not start unless the folder is trusted").into());
                }
                // The user can only trust it or leave. So the next Codex is told that it is not trusted.
                Opened::FolderQuestion => (self.running, self.distrusts_folder) = (None, true),
            }
        }
    }

    async fn play(&mut self, step: &Step, hooks: &Inventory, log: &mut TurnLog) -> Result<TurnEnd, Halt> {
        let (launch, deadline) = (self.launch, Deadline::after(self.launch.limit));
        let running =
            self.running.as_mut().ok_or_else(|| Error::new("the terminal has ended, so the turn needs a `thread`"))?;
        let played = match step.action {
            Move::Prompt => {
                User::new(launch, running, step, hooks, log).play(step.prompt.as_deref().unwrap_or_default()).await
            }
            Move::Compact => User::new(launch, running, step, hooks, log).play("/compact").await,
            Move::Archive => archive(running, &log.thread, deadline).await.map(|()| TurnEnd::default()),
            Move::Quit => quit(&mut running.terminal, deadline).await.map(|()| TurnEnd::default()),
        };
        if played.is_ok() && matches!(step.action, Move::Prompt | Move::Compact) {
            running.terminal.await_texts(&step.awaits_on_screen).await;
        }
        log.messages.extend(self.registry.notices());
        (log.shown, log.screen) = (running.terminal.take_shown(), running.terminal.last_screen());
        // Without a list of hooks, only the screen tells what Codex could not load.
        if !launch.codex.as_release().has(Feature::HooksList) {
            let texts = screen::warnings(&log.shown).into_iter().filter(|text| wording::is_load_warning(false, text));
            let facts = texts.map(|text| Fact::Warning { text, about: Topic::Loading });
            log.messages.extend(facts.map(|fact| Message { thread: String::new(), fact }));
        }
        self.running.take_if(|_| matches!(step.action, Move::Archive | Move::Quit));
        played
    }

    async fn close(&mut self) -> Result<(), Halt> {
        let Some(mut running) = self.running.take() else { return Ok(()) };
        let ended = quit(&mut running.terminal, Deadline::after(self.launch.limit)).await;
        ended.inspect_err(|_| self.last_words = running.terminal.last_screen())
    }

    async fn stderr(self) -> String {
        if self.last_words.is_empty() { self.registry.stderr().await } else { self.last_words }
    }
}

fn start(launch: &Launch, how: Thread, current: &str, distrusts_folder: bool) -> Result<Running, Error> {
    let (settings, sandbox) = (&launch.plan.settings, launch.sandbox);
    let mut flags: Vec<String> = launch.flags.iter().cloned().chain(SETTINGS.map(String::from)).collect();
    for (key, value) in [("approval_policy", &settings.approval_policy), ("sandbox_mode", &settings.sandbox)] {
        flags.extend(value.iter().map(|value| format!("{key}={}", json!(value))));
    }
    if distrusts_folder {
        flags.push(format!(r#"projects={{{}={{trust_level="untrusted"}}}}"#, json!(launch.cwd)));
    }
    let mut command = match how {
        Thread::Resume => vec!["resume", current],
        Thread::Fork => vec!["fork", current],
        Thread::New | Thread::Clear | Thread::Ephemeral => vec![],
    };
    let profile = settings.profile.as_ref().map(|name| format!("--profile={name}"));
    command.extend(profile.as_deref());
    command.extend((settings.trust == Trust::Bypassed).then_some("--dangerously-bypass-hook-trust"));

    let calls_folder = sandbox.root.join("calls");
    let mut variables = launch.variables.to_vec();
    variables.push((call_log::VARIABLE.into(), calls_folder.clone().into()));
    variables.extend((!settings.env.contains_key("TERM")).then(|| ("TERM".into(), "xterm-256color".into())));
    let (mut sessions, mut calls) = (Sessions::of(&sandbox.codex_home), CallLog::in_folder(calls_folder));
    // What an earlier process wrote is no news.
    drop((sessions.read(), calls.read(current)));
    let terminal =
        Terminal::start(launch, &codex::arguments(&flags, &command), &variables).context("cannot start Codex")?;
    Ok(Running { terminal, sessions, calls })
}

enum Opened {
    Thread(String),
    FolderQuestion,
}

/// Waits until the terminal is ready for a prompt, in another thread than the one it `left`.
async fn await_thread(terminal: &mut Terminal, left: &str, deadline: Deadline) -> Result<Opened, Halt> {
    loop {
        if let Some(menu) = Menu::blocking(&terminal.screen) {
            if menu.find(&TRUST_FOLDER).is_some() {
                return Ok(Opened::FolderQuestion);
            }
            let unknown = || Error::new(format!("the terminal asks a question that a scenario cannot answer:\n{menu}"));
            terminal.choose(&menu, menu.find(&CHANGE_NOTHING).ok_or_else(unknown)?, deadline).await?;
        } else if let Some(thread) = screen::thread(&terminal.screen).filter(|&it| it != left && terminal.is_idle()) {
            return Ok(Opened::Thread(thread.into()));
        } else {
            deadline.limit("a terminal that is ready for a prompt", terminal.next()).await?;
        }
    }
}

/// Ends Codex too.
async fn archive(running: &mut Running, thread: &str, deadline: Deadline) -> Result<(), Halt> {
    let Running { terminal, sessions, .. } = running;
    terminal.submit("/archive");
    let (menu, choice) = loop {
        if let Some(menu) = Menu::on(&terminal.screen)
            && let Some(choice) = menu.find(&["Yes, archive"])
        {
            break (menu, choice);
        }
        deadline.limit("the question whether to archive", terminal.next()).await?;
    };
    // Older releases then exit. Newer ones show other threads at once, and move the transcript once its hooks have run.
    let archived = async {
        terminal.choose(&menu, choice, deadline).await?;
        while sessions.has(thread) {
            timeout(LOOK_AGAIN, deadline.limit("the end of the thread", terminal.next())).await.unwrap_or(Ok(()))?;
        }
        Ok(())
    };
    Ok(archived.await.or_else(unless_clean)?)
}

async fn quit(terminal: &mut Terminal, deadline: Deadline) -> Result<(), Halt> {
    terminal.submit("/quit");
    Ok(terminal.until(deadline, "a clean exit", |_| false).await.or_else(unless_clean)?)
}

fn unless_clean(breakdown: Breakdown) -> Result<(), Breakdown> {
    if breakdown.exit == Some(Exit::Code(0)) { Ok(()) } else { Err(breakdown) }
}
