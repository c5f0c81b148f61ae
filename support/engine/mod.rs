//! Plays a plan on one Codex, from an empty sandbox to a journal.

mod disk;
mod flags;
pub(crate) mod guard;
pub(crate) mod home;
mod install;
mod plugin;
mod session;
mod stage;
mod template;
mod trust;
mod tuning;

use std::time::Duration;

pub(crate) use self::template::make_template;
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
    },
    sandbox::{Sandbox, files},
    scenario::{Plan, Step},
};

pub(crate) const DEFAULT_DEADLINE: Duration = Duration::from_secs(60);

/// How to run, whatever the plan.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Options {
    /// Run Codex with its stock settings, without hooktrace's speed-ups
    #[arg(long, env = "HOOKTRACE_STOCK", value_parser = clap::builder::FalseyValueParser::new())]
    pub stock: bool,
    /// Allow loopback only, or fail saying why that cannot be enforced (Linux)
    #[arg(long)]
    pub no_network: bool,
    /// Do not watch hooks' stdin, output and exit
    #[arg(long)]
    pub no_observe: bool,
    /// Start the plugin's own MCP servers
    #[arg(long)]
    pub plugin_mcp: bool,
    /// How long one turn may take, unless the scenario says [default: 60000]
    #[arg(long, value_name = "MS", value_parser = clap::value_parser!(u32).range(1..))]
    pub deadline_ms: Option<u32>,
    /// Keep every sandbox, and not only those of failures
    #[arg(long)]
    pub keep: bool,
}

impl Options {
    /// For the library and the suite, which have no command line.
    pub(crate) fn from_environment() -> Self {
        let is_on = |value: String| !["", "0", "false", "no", "off"].contains(&&*value.to_lowercase());
        Self { stock: std::env::var("HOOKTRACE_STOCK").is_ok_and(is_on), ..Self::default() }
    }

    /// The flags that give these options.
    pub(crate) fn arguments(&self) -> impl Iterator<Item = String> {
        let switches = [
            (self.stock, "--stock"),
            (self.no_network, "--no-network"),
            (self.no_observe, "--no-observe"),
            (self.plugin_mcp, "--plugin-mcp"),
        ];
        let switches = switches.into_iter().filter(|(on, _)| *on).map(|(_, flag)| flag.to_owned());
        switches.chain(self.deadline_ms.map(|millis| format!("--deadline-ms {millis}")))
    }

    pub(crate) fn deadline_for(&self, plan: &Plan) -> Duration {
        let own = self.deadline_ms.map(|millis| Duration::from_millis(millis.into()));
        plan.settings.deadline.or(own).unwrap_or(DEFAULT_DEADLINE)
    }
}

/// A run that is over. No process of it is left, and its folders last until this is dropped.
pub(crate) struct Played {
    /// Its secrets are hidden.
    pub journal: Journal,
    pub sandbox: Sandbox,
}

impl Played {
    /// Leaves the sandbox in place, with the journal in it. Gives its folder.
    pub fn keep(&self) -> String {
        // A full disk must not hide the verdict.
        if let Ok(journal) = serde_json::to_string_pretty(&self.journal) {
            files::write(&self.sandbox.root.join("journal.json"), journal).ok();
        }
        self.sandbox.keep();
        self.sandbox.root.display().to_string()
    }
}

pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    Ok(runtime.context("cannot start a runtime")?.block_on(work))
}

/// Plays the plan's own steps.
pub(crate) async fn play(plan: &Plan, codex: &Codex, options: &Options) -> Result<Played> {
    conduct(plan, codex, options, |journal| Ok(plan.steps.get(journal.turns.len()).cloned())).await
}

/// Plays the steps that `next` chooses, each from what has been seen so far, until it gives none.
pub(crate) async fn conduct(
    plan: &Plan,
    codex: &Codex,
    options: &Options,
    next: impl FnMut(&Journal) -> Result<Option<Step>>,
) -> Result<Played> {
    let secrets = plan.secrets();
    let hide = |error: Error| Error::new(secrets.hide(&error.to_string()));
    if let Some(reason) = surface::cannot(plan, codex.dialect()) {
        bail!("{reason}");
    }
    fill_cache(plan, codex, options).await.map_err(hide)?;
    let (mut sandbox, listener) = Sandbox::new(options.no_network)?;
    stage::furnish(plan, &mut sandbox, codex).map_err(hide)?;
    let mut journal = Journal { release: codex.version.clone(), surface: plan.settings.surface, ..Journal::default() };
    let played = match Stage::set(plan, codex, &sandbox, listener, options, &mut journal).await {
        Ok(stage) => match plan.settings.surface {
            SurfaceName::AppServer => {
                Session::new(&stage, AppServer::new(stage.launch())).play(&mut journal, next).await
            }
            SurfaceName::Exec => Session::new(&stage, Exec::new(stage.launch())).play(&mut journal, next).await,
            SurfaceName::Tui => Session::new(&stage, Tui::new(stage.launch())).play(&mut journal, next).await,
        },
        Err(halt) => Err(halt),
    };
    match played {
        Ok(()) => {}
        Err(Halt::Breakdown(breakdown)) => journal.breakdown = Some(breakdown),
        Err(Halt::Error(error)) if options.keep => {
            sandbox.keep();
            bail!("{}\nsandbox: {}", hide(error), sandbox.root.display());
        }
        Err(Halt::Error(error)) => return Err(hide(error)),
    }
    journal.placeholders.extend(stage::placeholders(plan, &sandbox));
    Ok(Played { journal: secrets.redact(journal)?, sandbox })
}

/// Does the downloads and the once-a-binary work, outside every deadline and off the caller's runtime.
async fn fill_cache(plan: &Plan, codex: &Codex, options: &Options) -> Result<()> {
    let packages: Vec<String> = plan.install.npm_packages().cloned().collect();
    let (tuned, limit) = ((!options.stock).then(|| codex.clone()), options.deadline_for(plan));
    let filled = tokio::task::spawn_blocking(move || {
        tuned.iter().for_each(|codex| make_template(codex, limit));
        packages.iter().try_for_each(|spec| cache::package(spec).map(drop))
    });
    filled.await.context("cannot fill the cache")?
}
