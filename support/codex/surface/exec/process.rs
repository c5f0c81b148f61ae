//! One `codex exec` process, and the user's only part in its turn: Ctrl-C.

use std::{
    fs::File,
    io::{self, Seek, Write},
    os::fd::AsFd,
};

use tokio::{io::AsyncReadExt, net::unix::pipe};

use super::printed::Printed;
use crate::{
    codex::surface::Launch,
    domain::{
        call::Call,
        handler::Inventory,
        journal::Breakdown,
        observation::{Exit, Moment},
    },
    sandbox::Process,
    scenario::Step,
    spec::wording,
};

const MAX_PRINTED: usize = 64 << 20;
const CHUNK: usize = 64 << 10;

pub(super) struct Running<'a> {
    launch: Launch<'a>,
    process: Process,
    began: Moment,
    stderr: pipe::Receiver,
    printed: Vec<u8>,
}

impl<'a> Running<'a> {
    pub fn start(launch: Launch<'a>, arguments: &[String], prompt: &str) -> io::Result<Self> {
        let mut stdin = tempfile::tempfile_in(&launch.sandbox.root)?;
        stdin.write_all(prompt.as_bytes())?;
        stdin.rewind()?;
        // stdout only repeats the last message.
        let (stdout, (stderr, their_stderr), began) = (File::create("/dev/null")?, io::pipe()?, Moment::now());
        let stdio = [stdin.as_fd(), stdout.as_fd(), their_stderr.as_fd()];
        let process = launch.sandbox.spawn(&launch.codex.path, arguments, launch.variables, stdio)?;
        Ok(Self { launch, process, began, stderr: pipe::Receiver::from_owned_fd(stderr.into())?, printed: Vec::new() })
    }

    /// Waits for its exit, and interrupts it where the step says so.
    pub async fn follow(&mut self, step: &Step, hooks: &Inventory) -> Result<Exit, Breakdown> {
        let (mut is_open, mut has_interrupted, mut chunk) = (true, false, vec![0; CHUNK]);
        loop {
            let interrupts = tokio::select! {
                exit = self.process.wait() => return exit.map(Exit::from).map_err(Breakdown::new),
                read = self.stderr.read(&mut chunk), if is_open => {
                    let length = read.unwrap_or_default();
                    is_open = length > 0;
                    self.printed.extend(&chunk[..length]);
                    !has_interrupted && self.runs_the_command_to_interrupt(step)
                }
                () = self.launch.model.stalled() => true,
                () = hook_to_interrupt(self.launch, step, hooks, self.began) => true,
            };
            if self.printed.len() > MAX_PRINTED {
                return Err(Breakdown::new(format!("Codex printed more than {} MiB in one turn", MAX_PRINTED >> 20)));
            }
            if interrupts && !std::mem::replace(&mut has_interrupted, true) {
                self.process.interrupt().map_err(|cause| Breakdown::new(format!("cannot interrupt Codex: {cause}")))?;
            }
        }
    }

    /// Codex can print a command after the model has given the next one, and a hook can rewrite it.
    /// So it is the last one printed, unless the script has that for another reply.
    fn runs_the_command_to_interrupt(&self, step: &Step) -> bool {
        if !self.launch.model.latest_reply().is_some_and(|reply| reply.interrupt) {
            return false;
        }
        let text = String::from_utf8_lossy(&self.printed);
        let Some(shown) = Printed(&text).commands().last() else { return false };
        let is_scripted = |interrupted: bool| {
            let calls = step.replies.iter().filter(|it| it.interrupt == interrupted).flat_map(|it| it.action.calls());
            calls.filter_map(Call::command).any(|command| wording::shows_command(&shown, &command))
        };
        is_scripted(true) || !is_scripted(false)
    }

    /// All of its stderr so far. It does not wait for the pipe's end, which a child of Codex could hold off.
    pub fn printed(mut self) -> String {
        let mut chunk = vec![0; CHUNK];
        while let Ok(length @ 1..) = nix::unistd::read(&self.stderr, &mut chunk)
            && self.printed.len() <= MAX_PRINTED
        {
            self.printed.extend(&chunk[..length]);
        }
        String::from_utf8_lossy(&self.printed).into()
    }
}

/// Waits until the hook that the step interrupts has started. Those from before `since` are an earlier turn's.
async fn hook_to_interrupt(launch: Launch<'_>, step: &Step, hooks: &Inventory, since: Moment) {
    let Some((observer, name)) = launch.observer.zip(step.interrupt_hook.as_ref()) else {
        return std::future::pending().await;
    };
    loop {
        let seen = observer.next_start().await;
        if seen.began >= since && hooks.pick(name).iter().any(|handler| handler.observed_as() == seen.key()) {
            return;
        }
    }
}
