//! How to run, whatever the plan.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use clap::builder::FalseyValueParser;

use super::plugin::FurtherPlugin;
use crate::{
    domain::{
        access::MANAGED_FOLDER,
        error::{Result, bail},
        text,
    },
    sandbox::{Level, Managed, Terms},
    scenario::{Plan, Plugin, Source},
};

const DEFAULT_DEADLINE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Options {
    /// Install this plugin too: a folder, or npm:NAME@VERSION
    #[arg(long, value_name = "PATH", value_parser = FurtherPlugin::at)]
    pub with: Vec<FurtherPlugin>,
    /// Run Codex with its stock settings, without hooktrace's speed-ups
    #[arg(long, env = "HOOKTRACE_STOCK", value_parser = FalseyValueParser::new())]
    pub stock: bool,
    /// Do not watch hooks' stdin, output and exit
    #[arg(long)]
    pub no_observe: bool,
    /// Do not follow what hooks write, start and reach; for a hook that uses a debugger itself
    #[arg(long)]
    pub no_witness: bool,
    /// How long one turn may take, unless the scenario says [default: 60000]
    #[arg(long, value_name = "MS", value_parser = clap::value_parser!(u32).range(1..))]
    pub deadline_ms: Option<u32>,
    /// Keep every sandbox whole, and not only those of failures without their secrets
    #[arg(long)]
    pub keep: bool,
    /// How many runs may share the rows of a large guard table.
    #[arg(skip)]
    pub jobs: usize,
    #[command(flatten)]
    pub containment: Containment,
}

/// What a run may start, change and reach.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Containment {
    /// Let the run write to this folder
    #[arg(long, value_name = "DIR", help_heading = HEADING)]
    pub allow_write: Vec<PathBuf>,
    /// Let the run reach this port on the host's loopback
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = clap::value_parser!(u16).range(1..), help_heading = HEADING)]
    pub allow_port: Vec<u16>,
    /// Give the run the host's network
    #[arg(long, conflicts_with = "no_network", help_heading = HEADING)]
    pub allow_network: bool,
    /// Fail unless the run can be kept wholly off the network, whatever a scenario asks for
    #[arg(long, help_heading = HEADING)]
    pub no_network: bool,
    /// Contain nothing: hooks and commands can change and reach all that you can
    #[arg(long, env = "HOOKTRACE_UNCONTAINED", value_parser = FalseyValueParser::new(), help_heading = HEADING)]
    pub uncontained: bool,
    /// Give the run this folder, or this requirements.toml, as its /etc/codex
    #[arg(long, value_name = "PATH", help_heading = HEADING)]
    pub managed: Option<PathBuf>,
    /// Start the plugin's own MCP servers
    #[arg(long, help_heading = HEADING)]
    pub plugin_mcp: bool,
    /// Start the project's own MCP servers
    #[arg(long, help_heading = HEADING)]
    pub project_mcp: bool,
    /// Start the MCP servers and notify program of a Codex home, a config.toml or a managed config
    #[arg(long, help_heading = HEADING)]
    pub home_programs: bool,
}

const HEADING: &str = "Containment";

impl Options {
    /// For the library and the suite, which have no command line.
    pub(crate) fn from_environment() -> Self {
        let is_on = |name: &str| {
            std::env::var(name).is_ok_and(|value| !["", "0", "false", "no", "off"].contains(&&*value.to_lowercase()))
        };
        let containment = Containment { uncontained: is_on("HOOKTRACE_UNCONTAINED"), ..Containment::default() };
        Self { stock: is_on("HOOKTRACE_STOCK"), containment, ..Self::default() }
    }

    /// The flags that give these options.
    pub(crate) fn arguments(&self) -> Vec<String> {
        let containment = &self.containment;
        let switches = [
            (self.stock, "--stock"),
            (self.no_observe, "--no-observe"),
            (self.no_witness, "--no-witness"),
            (containment.allow_network, "--allow-network"),
            (containment.no_network, "--no-network"),
            (containment.uncontained, "--uncontained"),
            (containment.plugin_mcp, "--plugin-mcp"),
            (containment.project_mcp, "--project-mcp"),
            (containment.home_programs, "--home-programs"),
        ];
        let mut flags: Vec<_> = switches.into_iter().filter(|(on, _)| *on).map(|(_, flag)| flag.to_owned()).collect();
        let word = |path: &PathBuf| text::shell_word(&path.to_string_lossy());
        flags.extend(self.with.iter().map(|plugin| format!("--with {}", word(&plugin.given))));
        flags.extend(containment.allow_write.iter().map(|folder| format!("--allow-write {}", word(folder))));
        flags.extend(containment.allow_port.iter().map(|port| format!("--allow-port {port}")));
        flags.extend(containment.managed.iter().map(|path| format!("--managed {}", word(path))));
        flags.extend(self.deadline_ms.map(|millis| format!("--deadline-ms {millis}")));
        flags
    }

    pub(crate) fn deadline_for(&self, plan: &Plan) -> Duration {
        let own = self.deadline_ms.map(|millis| Duration::from_millis(millis.into()));
        plan.settings.deadline.or(own).unwrap_or(DEFAULT_DEADLINE)
    }

    pub(crate) fn opens_anything_to(&self, plan: &Plan) -> bool {
        let access = self.applied_to(plan).settings.access;
        self.containment.uncontained || access.network || !access.writable.is_empty() || !access.ports.is_empty()
    }

    /// `plan`, with all that the command line opens to it.
    pub(crate) fn applied_to(&self, plan: &Plan) -> Plan {
        let (mut plan, given) = (plan.clone(), &self.containment);
        let (install, settings) = (&mut plan.install, &mut plan.settings);
        install.plugins.extend(self.with.iter().map(|plugin| Plugin::Folder(plugin.folder.clone())));
        install.managed = given.managed.as_ref().map(text::with_home).or(install.managed.take());
        settings.access.writable.extend(given.allow_write.iter().map(text::with_home).chain(install.workspace.clone()));
        settings.access.ports.extend(&given.allow_port);
        settings.access.network |= given.allow_network;
        settings.starts_plugin_mcp |= given.plugin_mcp;
        settings.starts_project_mcp |= given.project_mcp;
        settings.starts_home_programs |= given.home_programs;
        plan
    }
}

impl Containment {
    pub(crate) fn level(&self) -> Level {
        match (self.no_network, self.uncontained) {
            (true, _) => Level::Full,
            (false, true) => Level::Off,
            (false, false) => Level::Best,
        }
    }

    /// For a plan that these options have been applied to.
    pub(super) fn terms(&self, plan: &Plan) -> Result<Terms> {
        if self.no_network && plan.settings.access.network {
            bail!("the scenario has `allow_network = true`, and --no-network forbids that");
        }
        let managed = match &plan.install.managed {
            _ if plan.install.hooks.iter().any(|hook| hook.source == Source::Managed) => Managed::Own,
            Some(path) if path == Path::new(MANAGED_FOLDER) => Managed::Machines,
            Some(_) => Managed::Own,
            None => Managed::Empty,
        };
        Ok(Terms { level: self.level(), access: plan.settings.access.clone(), managed })
    }
}
