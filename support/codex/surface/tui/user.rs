//! Playing the user's part in one turn: by the screen, and by what Codex writes down meanwhile.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    time::Duration,
};

use super::{
    Running,
    call_log::{Line, Logged},
    screen::Menu,
};
use crate::{
    codex::surface::{Deadline, Halt, Launch, sessions::Record},
    domain::{
        call::Call,
        error::{Error, Result},
        handler::Inventory,
        journal::TurnLog,
        message::{Fact, Item, Message, TurnEnd},
        status::{Approval, TurnStatus},
    },
    scenario::Step,
    spec::wording,
};

/// Codex's files give no sign when they grow, so they are read after each picture and at least this often.
pub(super) const LOOK_AGAIN: Duration = Duration::from_millis(10);

pub(super) struct User<'a> {
    launch: Launch<'a>,
    codex: &'a mut Running,
    step: &'a Step,
    hooks: &'a Inventory,
    log: &'a mut TurnLog,
    deadline: Deadline,
    end: Option<TurnEnd>,
    error: Option<(String, String)>,
    /// For each thread of this turn, whether it is still at work.
    is_at_work: HashMap<String, bool>,
    /// The calls that have begun and not ended, and that the user was not asked about. Each with its thread.
    open_calls: VecDeque<(String, String)>,
    /// Items from the log of calls. Each counts only if the transcript has none for its call.
    logged_items: Vec<(String, String, Item)>,
    steering: Option<String>,
    wants_to_interrupt: bool,
    has_interrupted: bool,
    /// How often the hook to interrupt had run before this turn.
    earlier_runs: usize,
}

impl<'a> User<'a> {
    pub fn new(
        launch: Launch<'a>,
        codex: &'a mut Running,
        step: &'a Step,
        hooks: &'a Inventory,
        log: &'a mut TurnLog,
    ) -> Self {
        Self {
            is_at_work: HashMap::from([(log.thread.clone(), true)]),
            deadline: Deadline::after(launch.limit),
            launch,
            codex,
            step,
            hooks,
            log,
            end: None,
            error: None,
            open_calls: VecDeque::new(),
            logged_items: Vec::new(),
            steering: None,
            wants_to_interrupt: false,
            has_interrupted: false,
            earlier_runs: 0,
        }
    }

    /// Types `text`, and follows the turn that it starts.
    pub async fn play(mut self, text: &str) -> Result<TurnEnd, Halt> {
        self.earlier_runs = self.runs_to_interrupt();
        self.codex.terminal.submit(text);
        let followed = self.follow().await;
        self.add_logged_items();
        followed?;
        let end = self.end.unwrap_or_default();
        Ok(match self.error {
            Some(error) if end.status == TurnStatus::Completed => {
                TurnEnd { status: TurnStatus::Failed, error: Some(error) }
            }
            _ => end,
        })
    }

    async fn follow(&mut self) -> Result<(), Halt> {
        loop {
            self.read_files();
            if self.awaited().is_none() {
                self.codex.terminal.catch_up(self.deadline).await?;
                self.read_files();
            }
            let Some(awaited) = self.awaited() else { return Ok(()) };
            if self.react().await? {
                continue;
            }
            tokio::select! {
                biased;
                () = self.launch.model.stalled() => self.wants_to_interrupt = true,
                drawn = self.deadline.limit(awaited, self.codex.terminal.next()) => drawn?,
                () = tokio::time::sleep(LOOK_AGAIN) => {}
            }
        }
    }

    /// None once our own turn has ended, and that of each subagent, and the terminal knows it.
    fn awaited(&self) -> Option<&'static str> {
        let terminal = &self.codex.terminal;
        if self.end.is_none() {
            Some("the end of the turn")
        } else if self.is_at_work.values().any(|&is_at_work| is_at_work) {
            Some("the end of a subagent's turn")
        } else {
            (!terminal.has_worked || !terminal.is_idle()).then_some("a terminal that is ready for the next prompt")
        }
    }

    /// Says whether the screen has moved on meanwhile.
    async fn react(&mut self) -> Result<bool, Halt> {
        if let Some(menu) = Menu::blocking(&self.codex.terminal.screen) {
            self.answer(&menu).await?;
            return Ok(true);
        }
        // Until the terminal has heard of the turn, Esc and Enter mean other things.
        if self.codex.terminal.is_idle() {
            return Ok(false);
        }
        if let Some(text) = self.steering.take() {
            self.codex.terminal.submit(&text);
            self.codex.terminal.catch_up(self.deadline).await?;
            self.launch.model.end_steered_command()?;
            return Ok(true);
        }
        if !self.has_interrupted && (self.wants_to_interrupt || self.runs_to_interrupt() > self.earlier_runs) {
            self.has_interrupted = true;
            // Some releases take no Esc while nothing but a hook is at work.
            if self.wants_to_interrupt { self.codex.terminal.escape() } else { self.codex.terminal.control_c() }
        }
        Ok(false)
    }

    async fn answer(&mut self, menu: &Menu) -> Result<(), Halt> {
        // To cancel is the only way to refuse, and the journal says so.
        let answer = if self.step.approval == Approval::Decline { Approval::Cancel } else { self.step.approval };
        let Some(choice) = menu.find(labels(answer)) else {
            return Err(no_such_choice(menu, answer).into());
        };
        // The question is about the call that has waited longest.
        self.read_files();
        let (thread, call) = self.open_calls.pop_front().unzip();
        let thread = thread.unwrap_or_else(|| self.log.thread.clone());
        let fact = Fact::Approval { call, answer, is_retry: wording::is_retry(&menu.question) };
        self.log.messages.push(Message { thread, fact });
        Ok(self.codex.terminal.choose(menu, choice, self.deadline).await?)
    }

    fn runs_to_interrupt(&self) -> usize {
        let (Some(name), Some(observer)) = (&self.step.interrupt_hook, self.launch.observer) else { return 0 };
        let picked: Vec<_> = self.hooks.pick(name).iter().map(|handler| handler.observed_as()).collect();
        observer.begun().iter().filter(|run| picked.contains(&run.key())).count()
    }

    /// Codex writes to the log of calls first, so reading it last misses nothing of a turn that has ended.
    fn read_files(&mut self) {
        for (thread, written) in self.codex.sessions.read() {
            self.take_written(thread, written);
        }
        for line in self.codex.calls.read(&self.log.thread) {
            self.take_logged(line);
        }
    }

    fn take_written(&mut self, thread: String, written: Record) {
        let is_ours = thread == self.log.thread;
        match written {
            Record::TurnBegan(id) => {
                self.log.id = self.log.id.take().or(is_ours.then_some(id));
                self.is_at_work.insert(thread, true);
            }
            Record::TurnEnded(end) => {
                self.end = self.end.take().or(is_ours.then_some(end));
                self.is_at_work.insert(thread, false);
            }
            Record::Fact(fact) => {
                if let Fact::Item { item: Item::Spawned(children), .. } = &fact {
                    children.iter().for_each(|child| self.await_subagent(child));
                }
                self.log.messages.push(Message { thread, fact });
            }
        }
    }

    fn take_logged(&mut self, Line { thread, call, logged }: Line) {
        match logged {
            Logged::CallBegan => self.open_calls.push_back((thread, call)),
            Logged::CallEnded => self.open_calls.retain(|(_, open)| *open != call),
            Logged::CommandBegan(command) => {
                let scripted = if thread == self.log.thread { self.on_command() } else { None };
                let item = command.or(scripted).map(|command| Item::Command { command, declined: false });
                self.logged_items.extend(item.map(|item| (thread, call, item)));
            }
            Logged::Spawned(child) => {
                self.await_subagent(&child);
                self.logged_items.push((thread, call, Item::Spawned(vec![child])));
            }
            Logged::Failed(error) if thread == self.log.thread => self.error = Some(error),
            Logged::Failed(_) => {}
        }
    }

    fn await_subagent(&mut self, thread: &str) {
        self.is_at_work.entry(thread.into()).or_insert(true);
    }

    /// Notes what the script has the user do while a command runs, and gives the command that is interrupted.
    fn on_command(&mut self) -> Option<String> {
        let reply = self.launch.model.latest_reply()?;
        self.wants_to_interrupt |= reply.interrupt;
        match reply.action.calls() {
            [Call::Shell(shell)] if reply.interrupt => return Some(shell.command.clone()),
            calls => {
                self.steering =
                    calls.iter().find_map(|call| if let Call::Steer(text) = call { Some(text.clone()) } else { None });
            }
        }
        None
    }

    fn add_logged_items(&mut self) {
        let id_of = |message: &Message| if let Fact::Item { id, .. } = &message.fact { Some(id.clone()) } else { None };
        let written: HashSet<String> = self.log.messages.iter().filter_map(id_of).collect();
        for (thread, id, item) in self.logged_items.drain(..).filter(|(_, id, _)| !written.contains(id)) {
            let completed = matches!(item, Item::Spawned(_));
            self.log.messages.push(Message { thread, fact: Fact::Item { id, completed, item } });
        }
    }
}

/// How the choices that give `answer` begin: for a command or a patch, and for an MCP tool.
fn labels(answer: Approval) -> &'static [&'static str] {
    match answer {
        Approval::Accept => &["Yes, proceed", "Allow  "],
        Approval::AcceptForSession => &["Yes, and don't ask again for these files", "Allow for this session"],
        Approval::Decline | Approval::Cancel => &["No, and tell Codex", "Cancel"],
    }
}

fn no_such_choice(menu: &Menu, answer: Approval) -> Error {
    Error::new(format!("the terminal asks a question that has no choice for `{answer}`:\n{menu}"))
}
