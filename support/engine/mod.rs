//! Plays a plan on one Codex, from an empty sandbox to a journal.

mod disk;
mod examine;
mod flags;
pub(crate) mod guard;
mod home;
mod install;
mod installer;
mod managed;
mod options;
mod plugin;
mod prerequisites;
mod programs;
mod repository;
mod session;
mod stage;
mod stand_in;
mod template;
mod trust;
mod tuning;
mod watched;
mod withheld;

pub(crate) use self::{
    examine::{SetUp, examine},
    managed::of_the_machine as managed_of_the_machine,
    options::{Containment, Options},
    template::make_template,
};
use self::{session::Session, stage::Stage};
use crate::{
    codex::{
        Codex, cache,
        surface::{self, AppServer, Exec, Halt, Tui},
    },
    domain::{
        axis::SurfaceName,
        error::{Context, Error, Result, bail},
        journal::Journal,
        secrets::Secrets,
    },
    sandbox::{Sandbox, files},
    scenario::{Plan, Step},
};

/// A run that is over. No process of it is left, and its folders last until this is dropped.
pub(crate) struct Played {
    /// Its secrets are hidden.
    pub journal: Journal,
    pub sandbox: Sandbox,
    /// What a kept sandbox may not hold. None where the user has asked for it whole.
    unkept: Option<Secrets>,
}

impl Played {
    /// Leaves the sandbox in place, with the journal in it. Gives its folder.
    pub fn keep(&self) -> String {
        // A full disk must not hide the verdict.
        if let Ok(journal) = serde_json::to_string_pretty(&self.journal) {
            files::write(&self.sandbox.root.join("journal.json"), journal).ok();
        }
        match self.unkept.as_ref().map_or(Ok(()), |secrets| self.sandbox.scrub(secrets)) {
            Ok(()) => {
                self.sandbox.keep();
                self.sandbox.root.display().to_string()
            }
            Err(cause) => format!("not kept, for its secrets could not be taken out: {cause}"),
        }
    }
}

pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    Ok(runtime.context("cannot start a runtime")?.block_on(work))
}

/// Plays the plan's own steps.
pub(crate) async fn play(plan: &Plan, codex: &Codex, options: &Options) -> Result<Played> {
    let next = |journal: &Journal| Ok(plan.steps.get(journal.turns.len()).cloned());
    let played = conduct(plan, codex, options, next).await?;
    if !withheld::may_be_too_slow_for_the_witness(&played.journal) {
        return Ok(played);
    }
    drop(played);
    conduct(plan, codex, &Options { no_witness: true, ..options.clone() }, next).await
}

/// Plays the steps that `next` chooses, each from what has been seen so far, until it gives none.
pub(crate) async fn conduct(
    plan: &Plan,
    codex: &Codex,
    options: &Options,
    next: impl FnMut(&Journal) -> Result<Option<Step>>,
) -> Result<Played> {
    let (plan, secrets) = (&options.applied_to(plan), plan.secrets());
    let hide = |error| hidden(&secrets, &error);
    if let Some(reason) = surface::cannot(plan, codex.as_release()) {
        bail!("{reason}");
    }
    fill_cache(plan, codex, options).await.map_err(hide)?;
    let (mut sandbox, listener) = Sandbox::new(&options.containment.terms(plan)?)?;
    stage::furnish(plan, &mut sandbox, codex).map_err(hide)?;
    let mut journal = Journal {
        release: codex.version.clone(),
        surface: plan.settings.surface,
        uncontained: sandbox.uncontained.clone(),
        ..Journal::default()
    };
    let (mut secrets, mut in_files) = (secrets, Secrets::default());
    let played = match Stage::set(plan, codex, &sandbox, listener, options, &mut journal).await {
        Ok(stage) => {
            let played = perform(&stage, &mut journal, next).await;
            in_files = stage.sources.secrets();
            // A scenario may expect the text of its own files, and a hidden text would pass `model_never_sees`.
            if plan.settings.hides_secrets_of_files || plan.install.home.is_some() {
                secrets = secrets.and(&in_files);
            }
            if plan.settings.hides_arguments {
                secrets = secrets.with(stage.sources.stand_ins(journal.handlers().map(AsRef::as_ref)));
            }
            played
        }
        Err(halt) => Err(halt),
    };
    let hide = |error| hidden(&secrets, &error);
    match played {
        Ok(()) => {}
        Err(Halt::Breakdown(breakdown)) => journal.breakdown = Some(breakdown),
        Err(Halt::Error(error)) if options.keep => {
            sandbox.keep();
            bail!("{}\nsandbox: {}", hide(error), sandbox.root.display());
        }
        Err(Halt::Error(error)) => return Err(hide(error)),
    }
    withheld::check_codex_sandbox(&journal, &sandbox)?;
    journal.placeholders.extend(stage::placeholders(plan, &sandbox));
    let unkept = (!options.keep).then(|| secrets.clone().and(&in_files));
    Ok(Played { journal: secrets.redact(journal)?, sandbox, unkept })
}

async fn perform(
    stage: &Stage<'_>,
    journal: &mut Journal,
    next: impl FnMut(&Journal) -> Result<Option<Step>>,
) -> Result<(), Halt> {
    match stage.plan.settings.surface {
        SurfaceName::AppServer => Session::new(stage, AppServer::new(stage.launch())).play(journal, next).await,
        SurfaceName::Exec => Session::new(stage, Exec::new(stage.launch())).play(journal, next).await,
        SurfaceName::Tui => Session::new(stage, Tui::new(stage.launch())).play(journal, next).await,
    }
}

fn hidden(secrets: &Secrets, error: &Error) -> Error {
    Error::new(secrets.hide(&error.to_string()))
}

/// Does the downloads and the once-a-binary work, outside every deadline and off the caller's runtime.
async fn fill_cache(plan: &Plan, codex: &Codex, options: &Options) -> Result<()> {
    let packages: Vec<String> = plan.install.npm_packages().cloned().collect();
    let (tuned, options) = ((!options.stock).then(|| codex.clone()), options.clone());
    let filled = tokio::task::spawn_blocking(move || {
        tuned.iter().for_each(|codex| make_template(codex, &options));
        packages.iter().try_for_each(|spec| cache::package(spec).map(drop))
    });
    filled.await.context("cannot fill the cache")?
}
