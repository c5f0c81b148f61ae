//! `hooktrace replay`.

use std::{num::NonZeroUsize, path::PathBuf};

use clap::Args;

use super::{
    output::{Files, Form},
    shared::{Preparation, Releases, variable},
};
use crate::{
    domain::{
        error::{Result, bail},
        text,
    },
    engine::Options,
    report::Report,
    rules::{Command, Policy},
    workflows::{
        pool::Pool,
        replay::{self, Sessions},
        subject::Installable,
    },
};

#[derive(Args)]
pub(super) struct Replay {
    /// The hooks: anything that `check` takes
    path: PathBuf,
    /// Session files, or folders of them [default: your five most recent]
    #[arg(value_name = "SESSION")]
    sessions: Vec<PathBuf>,
    /// Take the N most recent of your sessions, or of each folder
    #[arg(long, value_name = "N")]
    last: Option<NonZeroUsize>,
    /// Play only the session's Nth prompt
    #[arg(long, value_name = "N")]
    turn: Option<NonZeroUsize>,
    /// Write that turn as a scenario
    #[arg(long, value_name = "FILE", requires = "turn")]
    save: Option<PathBuf>,
    /// Fail if a hook would have refused anything
    #[arg(long)]
    strict: bool,
    /// Make a note of this rule or kind of fault; `hooktrace explain` lists them
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = Policy::allowable)]
    allow: Vec<String>,
    /// Switch off every hook but this one: an event, or a part of its statusMessage or command
    #[arg(long, value_name = "HOOK")]
    only: Option<String>,
    /// Print the stdin, stdout and stderr of each hook's first run, and of its first refusal and failure
    #[arg(long)]
    show_io: bool,
    /// Run the package's installer in the sandbox, and take the hooks that it wrote
    #[arg(long, value_name = "CMD")]
    installer: Option<String>,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    preparation: Preparation,
    #[command(flatten)]
    releases: Releases,
    #[command(flatten)]
    pool: Pool,
    #[command(flatten)]
    options: Options,
}

impl Replay {
    pub fn run(self, form: Form) -> Result<Report> {
        if self.save.is_some() && !self.options.with.is_empty() {
            bail!("`--save` writes a scenario for one plugin; add others to its `plugin` afterwards");
        }
        self.files.prepare()?;
        let mut subject = Installable::of(&self.path, self.installer)?;
        self.preparation.apply_to(&mut subject.plan)?;
        subject.plan.settings.only.extend(self.only);
        let home = variable("CODEX_HOME").map_or(text::with_home("~/.codex"), PathBuf::from);
        let sessions = Sessions::of(&self.sessions, self.last.map(NonZeroUsize::get), &home)?;
        let mut targets = self.releases.targets()?;
        // A replay takes long enough on one release.
        if self.releases.are_the_default() {
            targets.drain(..targets.len() - 1);
        }
        let replay = replay::Replay {
            path: &self.path,
            subject: &subject,
            sessions,
            releases: targets.iter().map(|target| target.fetch()).collect::<Result<_>>()?,
            turn: self.turn.map(NonZeroUsize::get),
            save: self.save.map(text::with_home),
            policy: Policy { allow: self.allow, ..Policy::of(Command::Check) },
            is_strict: self.strict,
            shows_io: self.show_io,
            timelines: self.files.timelines(),
            options: &self.options,
        };
        self.files.write(replay.run(&self.pool, |report| self.files.interrupted(report, form))?)
    }
}
