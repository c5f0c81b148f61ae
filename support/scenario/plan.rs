//! What to install, how Codex runs, and what the user and the model do. A plan holds no expectation.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    time::Duration,
};

use super::{Expectations, Hook, HookExpectation, McpTool, Plugin, Scenario, Trust, Turn};
use crate::domain::{
    access::Access,
    axis::{Axis, ModelName, SurfaceName},
    call::{Call, Reply, Uses},
    event::Event,
    journal::{Move, Thread},
    rows::Batch,
    secrets::{Secrets, is_credential},
    status::{Approval, TurnStatus},
};

/// Under a stand-in, the folder in which threads start has this name in a prompt and in a reply.
pub(crate) const WORKSPACE: &str = "{{workspace}}";

#[derive(Clone, Default)]
pub(crate) struct Plan {
    pub install: Install,
    pub settings: Settings,
    pub steps: Vec<Step>,
}

/// What is put in the sandbox.
#[derive(Clone, Default)]
pub(crate) struct Install {
    pub hooks: Vec<Hook>,
    pub hooks_file: Option<PathBuf>,
    /// The first is the one under test.
    pub plugins: Vec<Plugin>,
    pub plugin_packages: Vec<String>,
    pub project: Option<PathBuf>,
    /// The workspace starts as a small git repository.
    pub repository: bool,
    pub installer: Option<Installer>,
    /// A `CODEX_HOME` to start from a copy of.
    pub home: Option<PathBuf>,
    /// A config.toml of the user's, to stand in for a home.
    pub config_file: Option<PathBuf>,
    /// A folder to copy as /etc/codex, or a requirements.toml to put there.
    pub managed: Option<PathBuf>,
    /// An existing folder that serves as the workspace, uncopied.
    pub workspace: Option<PathBuf>,
    pub write: BTreeMap<PathBuf, String>,
    pub config: String,
    pub mcp_tools: Vec<McpTool>,
    pub setup: Option<String>,
    /// The folder of the scenario's file.
    pub folder: Option<PathBuf>,
    /// That file, as it was given.
    pub file: Option<PathBuf>,
}

/// A command that wires a package's hooks.
#[derive(Clone)]
pub(crate) struct Installer {
    pub package: PathBuf,
    pub command: String,
}

/// How Codex runs.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub model: ModelName,
    pub surface: SurfaceName,
    pub profile: Option<String>,
    pub cwd: Option<PathBuf>,
    pub flags: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The variables that hold the caller's own values, which are secret whatever their names.
    pub passed_on: BTreeSet<String>,
    pub path: Vec<PathBuf>,
    pub access: Access,
    pub approval_policy: Option<String>,
    pub sandbox: Option<String>,
    pub trust: Trust,
    /// The hooks and projects of [`Install::home`] have the trust that it stores, and get no more.
    pub keeps_home_trust: bool,
    pub trusts_project: bool,
    pub distrust: Vec<String>,
    pub disable: Vec<String>,
    /// Every hook but those of these names is switched off, if there is a name.
    pub only: Vec<String>,
    pub starts_plugin_mcp: bool,
    pub starts_project_mcp: bool,
    /// The MCP servers and the notify program of the home and of the managed config are left on.
    pub starts_home_programs: bool,
    /// No call may be carried out. The calls of a turn come one by one, and each has the whole deadline.
    pub is_locked: bool,
    /// Commands and patches go to a stand-in, which answers as each reply says, and carries nothing out.
    pub has_a_stand_in: bool,
    /// Beyond those of the variables.
    pub secrets: Secrets,
    pub observes: bool,
    /// Hooks run with the instruments of the second look.
    pub inspects: bool,
    /// The journal names each hook's command without its arguments, for any of them could be a secret.
    pub hides_arguments: bool,
    /// The credentials in the installed files are hidden too.
    pub hides_secrets_of_files: bool,
    pub deadline: Option<Duration>,
}

/// One turn.
#[derive(Clone, Debug, Default)]
pub(crate) struct Step {
    pub action: Move,
    pub prompt: Option<String>,
    pub opens: Option<Thread>,
    pub write: BTreeMap<PathBuf, String>,
    pub before: Option<String>,
    pub replies: Vec<Reply>,
    pub approval: Approval,
    pub interrupt_hook: Option<String>,
    /// Codex does not say when an async hook starts, so the turn waits for so many runs of those that each name picks.
    pub awaits: Vec<(String, usize)>,
    /// Texts that the terminal is due to show.
    pub awaits_on_screen: Vec<String>,
    /// The turn is about a question to the user, which not every surface can put.
    pub awaits_approval: bool,
    /// Workspace files to look at afterwards, and whether to read them.
    pub watches: BTreeMap<PathBuf, bool>,
    /// What its calls stand for, in a guard table.
    pub batch: Option<Batch>,
}

impl Plan {
    pub fn secrets(&self) -> Secrets {
        let variables = self.settings.env.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        Secrets::of(
            variables.filter(|(name, value)| self.settings.passed_on.contains(*name) || is_credential(name, value)),
        )
        .and(&self.settings.secrets)
    }

    /// Every scripted call, those of subagents too.
    pub fn calls(&self) -> Vec<&Call> {
        fn gather<'a>(replies: &'a [Reply], calls: &mut Vec<&'a Call>) {
            for call in replies.iter().flat_map(|reply| reply.action.calls()) {
                calls.push(call);
                if let Call::Spawn { child, .. } = call {
                    gather(child, calls);
                }
            }
        }
        let mut calls = Vec::new();
        self.steps.iter().for_each(|step| gather(&step.replies, &mut calls));
        calls
    }
}

impl Install {
    pub fn npm_packages(&self) -> impl Iterator<Item = &String> {
        let plugins = self.plugins.iter().filter_map(|plugin| match plugin {
            Plugin::Npm(plugin) => Some(&plugin.npm),
            Plugin::Folder(_) => None,
        });
        plugins.chain(&self.plugin_packages)
    }
}

impl Step {
    /// After `calls`, the model answers for as long as it is asked.
    pub fn prompt(prompt: &str, calls: impl IntoIterator<Item = Reply>) -> Self {
        let replies = calls.into_iter().chain([Reply::say("Done.").repeat()]).collect();
        Self { prompt: Some(prompt.into()), replies, ..Self::default() }
    }

    pub fn change_texts(&mut self, change: &impl Fn(&str) -> String) {
        self.prompt = self.prompt.as_deref().map(change);
        self.replies.iter_mut().for_each(|reply| reply.change_texts(change));
    }

    pub fn awaiting(self, events: &[Event]) -> Self {
        Self { awaits: events.iter().map(|event| (event.to_string(), 1)).collect(), ..self }
    }

    pub(super) fn of(turn: &Turn) -> Self {
        let (expect, mut replies) = (&turn.expect, turn.model.clone().unwrap_or_default());
        let ends_in_a_call = replies.last().is_some_and(|reply| !reply.action.calls().is_empty());
        if turn.model.is_none() || (ends_in_a_call && expect.status != TurnStatus::Unfinished) {
            replies.push(Reply { uses: Uses::AtMostOnce, ..Reply::say("Done.") });
        }
        // `never` waits for a run too: it must not hold only because the hook was slow to start.
        let runs_due = |name: &String| match expect.hooks.get(name) {
            Some(HookExpectation::Runs(runs)) => runs.len().max(1),
            _ => 1,
        };
        let is_read: BTreeSet<_> = expect.paths_to_read().collect();
        Self {
            action: turn.action,
            prompt: turn.prompt.clone(),
            opens: turn.thread,
            write: turn.write.clone(),
            before: turn.before.clone(),
            replies,
            approval: turn.approval,
            interrupt_hook: turn.interrupt_hook.clone(),
            awaits: expect.hook_names().into_iter().map(|(_, name)| (name.clone(), runs_due(name))).collect(),
            awaits_on_screen: expect.screen_shows.clone(),
            awaits_approval: expect.approvals.is_some_and(|count| count > 0),
            watches: expect.paths().map(|path| (path.clone(), is_read.contains(path))).collect(),
            batch: None,
        }
    }
}

impl Scenario {
    pub(crate) fn plan(&self, axis: &Axis) -> Plan {
        let settings = Settings {
            model: axis.model.clone().or_else(|| self.model_name.clone()).unwrap_or_default(),
            surface: self.surface_on(axis),
            profile: self.profile.clone(),
            cwd: self.cwd.clone(),
            flags: self.flags.clone(),
            env: self.variables().map(|(name, value)| (name.into(), value.into())).collect(),
            path: self.path.clone(),
            access: Access {
                writable: self.allow_write.clone(),
                ports: self.allow_ports.iter().map(|port| port.get()).collect(),
                network: self.allow_network,
                ..Access::default()
            },
            approval_policy: self.approval_policy.clone(),
            sandbox: self.sandbox.clone(),
            trust: self.trust,
            trusts_project: self.trust_project.0,
            distrust: self.distrust.clone(),
            disable: self.disable.clone(),
            only: self.only.clone(),
            starts_plugin_mcp: self.plugin_mcp,
            starts_project_mcp: self.project_mcp,
            has_a_stand_in: self.has_a_stand_in(),
            observes: self.observe.0,
            deadline: self.deadline.map(|seconds| Duration::from_secs(seconds.into())),
            ..Settings::default()
        };
        Plan { install: self.install(), settings, steps: self.turns.iter().map(Step::of).collect() }
    }

    pub(super) fn has_a_stand_in(&self) -> bool {
        self.turns.iter().flat_map(|turn| turn.model.iter().flatten()).any(|reply| reply.returns.is_some())
    }

    pub(crate) fn install(&self) -> Install {
        Install {
            hooks: self.hooks.clone(),
            hooks_file: self.hooks_file.clone(),
            plugins: self.plugins.clone(),
            plugin_packages: self.plugin_packages.clone(),
            project: self.project.clone(),
            repository: self.repository,
            managed: self.managed.clone(),
            write: self.write.clone(),
            config: self.config.clone(),
            mcp_tools: self.mcp_tools.clone(),
            setup: self.setup.clone(),
            folder: self.folder.clone(),
            file: self.file.clone(),
            ..Install::default()
        }
    }

    pub(crate) fn expectations(&self, secrets: &Secrets) -> Expectations {
        Expectations {
            turns: self.turns.iter().map(|turn| turn.expect.clone().redacted(secrets)).collect(),
            allow: self.allow.clone(),
            hides_hook_text: !self.hook_text.0,
            shows_stdin: self.show_stdin,
            guard: self.guard.as_ref().map(|guard| guard.redacted(secrets)),
            known_gap: self.known_gap.as_ref().map(|reason| secrets.hide(reason)),
            ..Expectations::default()
        }
    }

    pub(crate) fn surface_on(&self, axis: &Axis) -> SurfaceName {
        axis.surface.unwrap_or(self.own_surface())
    }

    /// The surface whose snapshots the others inherit.
    fn own_surface(&self) -> SurfaceName {
        self.surfaces.iter().copied().min().unwrap_or(SurfaceName::usual(self.profile.is_some()))
    }

    /// Each pairing of these models and surfaces. An empty list stands for the scenario's own, and a
    /// scenario that names its model runs on no other.
    pub(crate) fn axes(&self, models: &[ModelName], surfaces: &[SurfaceName]) -> Vec<Axis> {
        let other_model =
            |model: &ModelName| (self.model_name.is_none() && *model != ModelName::Classic).then(|| model.clone());
        let mut models: BTreeSet<_> = models.iter().map(other_model).collect();
        // A guard table has only the one surface.
        let surfaces = if surfaces.is_empty() || self.guard.is_some() { &self.surfaces } else { surfaces };
        let mut surfaces: BTreeSet<_> = surfaces.iter().map(|&it| (it != self.own_surface()).then_some(it)).collect();
        models.extend(models.is_empty().then_some(None));
        surfaces.extend(surfaces.is_empty().then_some(None));
        models.iter().flat_map(|model| surfaces.iter().map(|&surface| Axis { model: model.clone(), surface })).collect()
    }
}
