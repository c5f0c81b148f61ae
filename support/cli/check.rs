//! `hooktrace check`.

use std::path::PathBuf;

use clap::Args;

use super::{
    output::{Files, Form},
    shared::{Lines, Preparation, Releases},
};
use crate::{
    domain::{
        axis::ModelName,
        error::{Error, Result},
    },
    engine::Options,
    report::Report,
    rules::Policy,
    scenario::guard::{Guard, Row},
    workflows::{check, options::Axes, pool::Pool, subject::Installable},
};

#[derive(Args)]
pub(super) struct Check {
    /// A plugin, project or marketplace folder, a hooks.json, config.toml or requirements.toml, a .tgz, or npm:NAME@VERSION
    path: PathBuf,
    /// Run the package's installer in the sandbox, and check the hooks that it wrote
    #[arg(long, value_name = "CMD")]
    installer: Option<String>,
    #[command(flatten)]
    lines: Lines,
    /// A call that a hook must refuse. It is never carried out. A shell command, a patch, or '{ mcp = "server/tool" }'
    #[arg(long, value_name = "CMD")]
    must_refuse: Vec<Row>,
    /// A call that the hooks must let through. It is never carried out either
    #[arg(long, value_name = "CMD")]
    must_allow: Vec<Row>,
    /// Send each call to refuse by every way that the model has: code mode, a subagent, typed input and more
    #[arg(long, requires = "must_refuse")]
    routes: bool,
    /// Leave out the rarer sessions, such as a forked thread or a very long input, which take most of the time
    #[arg(long)]
    quick: bool,
    /// Fail on notes too, and on hooks that were idle or not tested
    #[arg(long)]
    strict: bool,
    /// Make a note of this rule or kind of fault, such as `guard-ignored`; `hooktrace explain` lists them
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = Policy::allowable)]
    allow: Vec<String>,
    /// Switch off every hook but this one: an event, or a part of its statusMessage or command
    #[arg(long, value_name = "HOOK")]
    only: Option<String>,
    /// Print each hook's stdin, stdout and stderr
    #[arg(long)]
    show_io: bool,
    /// Print nothing but the JSON that this hook got, to pipe into it
    #[arg(long, value_name = "HOOK", conflicts_with_all = ["only", "json", "show_io", "strict", "junit", "must_refuse", "must_allow"])]
    stdin_of: Option<String>,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    preparation: Preparation,
    #[command(flatten)]
    releases: Releases,
    #[command(flatten)]
    axes: Axes,
    #[command(flatten)]
    pool: Pool,
    #[command(flatten)]
    options: Options,
}

impl Check {
    pub fn run(mut self, form: Form) -> Result<Report> {
        self.files.prepare()?;
        let table = Guard::of_options(&self.must_refuse, &self.must_allow, self.routes).map_err(Error::new)?;
        let mut subject = Installable::of(&self.path, self.installer)?;
        self.options.jobs = self.pool.size();
        self.preparation.apply_to(&mut subject.plan)?;
        subject.plan.settings.only.extend(self.only.or(self.stdin_of.clone()));
        // The paths in that JSON must still be there when it is used.
        self.options.keep |= self.stdin_of.is_some();
        let check = check::Check {
            path: &self.path,
            subject: &subject,
            plans: self.axes.plans(&subject.plan, ModelName::Default),
            releases: self.releases.fetch()?,
            has_usual_releases: self.releases.are_the_default(),
            script: self.lines.script(),
            table,
            allow: self.allow,
            is_quick: self.quick,
            is_strict: self.strict,
            shows_io: self.show_io,
            timelines: self.files.timelines(),
            options: &self.options,
            pool: &self.pool,
        };
        match self.stdin_of {
            Some(_) => check.stdin(),
            None => self.files.write(check.run(|report| self.files.interrupted(report, form))?),
        }
    }
}
