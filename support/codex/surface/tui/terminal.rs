//! One Codex process on a pseudo-terminal: what it shows, and the keys that it gets.

use std::{collections::VecDeque, ffi::OsString, io, mem, os::fd::AsFd, process::ExitStatus, time::Duration};

use tokio::time::timeout;

use super::{
    emulator::{COLUMNS, Emulator, ROWS, Update},
    screen::{self, Menu},
};
use crate::{
    codex::surface::{Deadline, Launch},
    domain::journal::Breakdown,
    os::pty::Pty,
    sandbox::Process,
};

const ENTER: &str = "\r";
const BACKSPACE: &str = "\x7f";
/// Clears the box if that holds text, and otherwise interrupts.
const CONTROL_C: &str = "\x03";
const DOWN: &str = "\x1b[B";
/// In this form it cannot be taken for the start of another key.
const ESCAPE: &str = "\x1b[27u";
/// Typed and erased, to see that Codex keeps up.
const MARK: &str = "¶";
/// The one choice that its number only marks.
const NEEDS_ENTER: &str = "Open restricted";
const PRESS_AGAIN: Duration = Duration::from_millis(30);
const LATE_TEXT: Duration = Duration::from_secs(3);

pub(super) struct Terminal {
    pty: Pty,
    process: Process,
    emulator: Box<Emulator>,
    /// Kept here so that a wait can be dropped at any point.
    unsent: VecDeque<u8>,
    has_hung_up: bool,
    /// The last whole picture.
    pub screen: String,
    /// Set to tell Codex's state.
    title: String,
    /// Whether the title has told of work since the last [`Self::submit`].
    pub has_worked: bool,
    shown: String,
}

impl Terminal {
    pub fn start(launch: &Launch, arguments: &[String], variables: &[(String, OsString)]) -> io::Result<Self> {
        let (pty, theirs) = Pty::open(ROWS.get(), COLUMNS.get())?;
        let process =
            launch.sandbox.spawn_in(launch.cwd, &launch.codex.path, arguments, variables, [theirs.as_fd(); 3])?;
        Ok(Self {
            pty,
            process,
            emulator: Box::new(Emulator::new()),
            unsent: VecDeque::new(),
            has_hung_up: false,
            screen: String::new(),
            title: String::new(),
            has_worked: false,
            shown: String::new(),
        })
    }

    pub fn is_idle(&self) -> bool {
        self.title == "Ready"
    }

    /// Every line that has appeared since the last call, even for a moment.
    pub fn take_shown(&mut self) -> String {
        mem::take(&mut self.shown)
    }

    /// With whatever Codex printed after its last picture.
    pub fn last_screen(&self) -> String {
        self.emulator.screen()
    }

    /// Pasted, since Codex takes an Enter that follows fast typing for a line break.
    fn paste(&mut self, text: &str) {
        self.press(&format!("\x1b[200~{text}\x1b[201~"));
    }

    fn press(&mut self, keys: &str) {
        self.unsent.extend(keys.bytes());
    }

    /// Sends a prompt or a slash command.
    pub fn submit(&mut self, text: &str) {
        // The space, which Codex trims, keeps a last word such as `@file` from opening a list that takes the Enter.
        self.paste(&format!("{text} "));
        self.press(ENTER);
        self.has_worked = !self.is_idle();
    }

    pub fn control_c(&mut self) {
        self.press(CONTROL_C);
    }

    pub fn escape(&mut self) {
        self.press(ESCAPE);
    }

    /// Picks a choice, and waits until its menu is gone.
    pub async fn choose(&mut self, menu: &Menu, choice: usize, deadline: Deadline) -> Result<(), Breakdown> {
        // Newer releases drop the keys that come just as a menu opens. An arrow shows when they count again.
        while Menu::on(&self.screen).as_ref() == Some(menu) {
            self.press(DOWN);
            let moved =
                self.until(deadline, "a menu that takes keys", |it| Menu::on(&it.screen).as_ref() != Some(menu));
            timeout(PRESS_AGAIN, moved).await.unwrap_or(Ok(()))?;
        }
        self.press(&(choice + 1).to_string());
        if menu.choices[choice].starts_with(NEEDS_ENTER) {
            self.press(ENTER);
        }
        let is_gone = |terminal: &Self| Menu::on(&terminal.screen).is_none_or(|now| now.question != menu.question);
        self.until(deadline, "the end of a question on the screen", is_gone).await
    }

    /// Waits until Codex has dealt with all earlier keys, and drawn all that it knew by then.
    pub async fn catch_up(&mut self, deadline: Deadline) -> Result<(), Breakdown> {
        let shows_mark = |terminal: &Self| screen::typed(&terminal.screen).contains(MARK);
        self.paste(MARK);
        self.until(deadline, "the echo of a key", shows_mark).await?;
        // Some releases put an interrupted prompt back in the box, where it would join the next one.
        self.press(if screen::typed(&self.screen).contains(&format!("› {MARK}")) { BACKSPACE } else { CONTROL_C });
        self.until(deadline, "the echo of a key", |terminal| !shows_mark(terminal)).await
    }

    /// Gives texts that are due, such as the message of an async hook, time to appear. A rule tells of those that do not.
    pub async fn await_texts(&mut self, texts: &[String]) {
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        let has_shown = |terminal: &Self| texts.iter().all(|text| squeezed(&terminal.shown).contains(&squeezed(text)));
        self.until(Deadline::after(LATE_TEXT), "a text", has_shown).await.ok();
    }

    pub async fn until(
        &mut self,
        deadline: Deadline,
        awaited: &str,
        holds: impl Fn(&Self) -> bool,
    ) -> Result<(), Breakdown> {
        while !holds(self) {
            deadline.limit(awaited, self.next()).await?;
        }
        Ok(())
    }

    /// Waits for the next picture or title. The end of Codex is a breakdown, with its exit.
    pub async fn next(&mut self) -> Result<(), Breakdown> {
        let mut output = vec![0; 1 << 14];
        loop {
            if let Some(update) = self.emulator.next_update() {
                self.apply(update);
                return Ok(());
            }
            tokio::select! {
                biased;
                sent = self.pty.write(self.unsent.as_slices().0), if !self.unsent.is_empty() => {
                    // After an error nobody reads the keys, and the wait below tells why.
                    self.unsent.drain(..sent.unwrap_or(self.unsent.len()));
                }
                length = self.pty.read(&mut output), if !self.has_hung_up => {
                    self.has_hung_up = length == 0;
                    self.unsent.extend(self.emulator.print(&output[..length]).bytes());
                }
                exit = self.process.wait() => return Err(exited(exit)),
            }
        }
    }

    fn apply(&mut self, update: Update) {
        match update {
            Update::Title(title) => {
                self.title = title;
                self.has_worked |= !self.is_idle();
            }
            Update::Picture { above, screen } => {
                let lines = screen::new_lines(&self.screen, above.lines().chain(screen.lines()));
                self.shown.extend(lines.into_iter().flat_map(|line| [line, "\n"]));
                self.screen = screen;
            }
        }
    }
}

fn exited(exit: Result<ExitStatus, String>) -> Breakdown {
    match exit {
        Ok(status) => Breakdown { what: format!("Codex ended ({status})"), exit: Some(status.into()), waited: None },
        Err(cause) => Breakdown::new(cause),
    }
}
