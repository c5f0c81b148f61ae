//! One scenario on one Codex, from an empty sandbox to a record of what happened.

mod flags;
mod install;
mod plugin;
pub(crate) mod record;
mod session;
mod stage;
mod tuning;
mod turn;

use std::time::Duration;

pub(crate) use self::tuning::make_template;
use self::{record::Record, session::Session, stage::Stage};
use crate::{
    Codex, Scenario,
    app_server::Breakdown,
    codex::cache,
    error::{Context, Error, Result},
    observer::Collected,
    sandbox::Sandbox,
};

pub(crate) const DEFAULT_DEADLINE: Duration = Duration::from_secs(60);

/// How to run, whatever the scenario.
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
}

impl Options {
    /// For the library and the suite, which have no command line.
    pub(crate) fn from_environment() -> Self {
        let is_on = |name| {
            std::env::var(name).is_ok_and(|value| !["", "0", "false", "no", "off"].contains(&&*value.to_lowercase()))
        };
        Self { stock: is_on("HOOKTRACE_STOCK"), ..Self::default() }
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

    fn deadline_for(&self, scenario: &Scenario) -> Duration {
        let of_scenario = scenario.deadline.map(|seconds| Duration::from_secs(seconds.into()));
        of_scenario.or(self.deadline_ms.map(|millis| Duration::from_millis(millis.into()))).unwrap_or(DEFAULT_DEADLINE)
    }
}

/// Why a run ended early: Codex's doing, which is a result, or ours, which is not.
enum Halt {
    Breakdown(Breakdown),
    Error(Error),
}

impl From<Breakdown> for Halt {
    fn from(breakdown: Breakdown) -> Self {
        Self::Breakdown(breakdown)
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    Ok(tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context("cannot start a runtime")?
        .block_on(work))
}

/// Does the downloads and the once-a-binary work, outside every deadline and off the caller's runtime.
async fn fill_cache(scenario: &Scenario, codex: &Codex, options: &Options) -> Result<()> {
    let packages: Vec<String> = scenario.npm_packages().cloned().collect();
    let untemplated =
        codex.template.as_ref().filter(|template| !options.stock && !template.is_dir()).map(|_| codex.clone());
    if packages.is_empty() && untemplated.is_none() {
        return Ok(());
    }
    let limit = options.deadline_for(scenario);
    let filled = tokio::task::spawn_blocking(move || {
        untemplated.iter().for_each(|codex| make_template(codex, limit));
        packages.iter().try_for_each(|spec| cache::package(spec).map(drop))
    });
    filled.await.context("cannot fill the cache")?
}

/// When this returns, no process of the run is left. The sandbox lives on, for a failure to keep.
pub(crate) async fn execute(scenario: &Scenario, codex: &Codex, options: &Options) -> Result<(Record, Sandbox)> {
    scenario.validated()?;
    fill_cache(scenario, codex, options).await?;
    let (mut sandbox, listener) = Sandbox::new(options.no_network)?;
    if let Some(folder) = &scenario.workspace {
        sandbox.workspace = folder.canonicalize().context(folder.display())?;
    }
    scenario.variables().for_each(|(name, value)| sandbox.set(name, value));
    let mut record = Record::default();
    match play(scenario, codex, &sandbox, listener, options, &mut record).await {
        Ok(()) => {}
        Err(Halt::Breakdown(breakdown)) => record.breakdown = Some(breakdown),
        Err(Halt::Error(error)) => return Err(error),
    }
    let folders = ["codex-home", "home", "tmp"].map(|name| (sandbox.root.join(name), name)).into_iter();
    let folders = folders.chain([(sandbox.workspace.clone(), "workspace"), (sandbox.root.clone(), "sandbox")]);
    let folders = folders.chain(
        scenario
            .folder
            .iter()
            .filter(|folder| folder.components().count() > 2)
            .map(|folder| (folder.clone(), "scenario")),
    );
    record.placeholders.extend(folders.map(|(folder, name)| (folder.to_string_lossy().into(), format!("[{name}]"))));
    Ok((record, sandbox))
}

async fn play(
    scenario: &Scenario,
    codex: &Codex,
    sandbox: &Sandbox,
    listener: std::net::TcpListener,
    options: &Options,
    record: &mut Record,
) -> Result<(), Halt> {
    let stage = Stage::set(scenario, codex, sandbox, listener, options, record).await?;
    let mut session = Session::new(&stage);
    let played = session.play(record).await;
    let mut strays = sandbox.sweep();
    if played.is_ok() && !strays.is_empty() {
        strays.sort();
        record.notes.push(format!("ended what the run left running: {}", strays.join(", ")));
    }
    // Only what the keeper could not end, such as a setuid program, can make these wait.
    let leftovers = async {
        if let (Err(_), Some(observer), Some(step)) = (&played, &stage.observer, record.steps.last_mut()) {
            let earlier = step.observations.len();
            observer.collect(&mut step.observations).await;
            step.observations[earlier..].iter_mut().for_each(|seen| seen.collected = Collected::AfterSweep);
        }
        if let Some(stderr) = session.stderr.take() {
            record.stderr_tail = stderr.text().await;
        }
    };
    tokio::time::timeout(Duration::from_secs(5), leftovers).await.ok();
    played
}
