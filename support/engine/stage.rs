//! Getting a sandbox ready, up to the moment when Codex can start.

use std::{
    ffi::OsString,
    net::TcpListener,
    path::{Path, PathBuf},
    time::Duration,
};

use super::{
    Options, flags, install, installer, managed, plugin,
    programs::{self, Programs},
    repository, stand_in, template,
    tuning::Shortcuts,
};
use crate::{
    codex::{
        Codex,
        surface::{self, Halt, Launch},
    },
    domain::{
        error::{Context, Error, Result},
        journal::{Journal, Sight},
        rows::TableLog,
    },
    inventory::{Naming, Sources, manifest},
    model::Model,
    observer::Observer,
    sandbox::{Sandbox, files},
    scenario::{Hook, Plan},
};

type Variables = Vec<(String, OsString)>;

/// All that a session needs, and none of what it changes.
pub(super) struct Stage<'a> {
    pub plan: &'a Plan,
    codex: &'a Codex,
    pub sandbox: &'a Sandbox,
    pub model: Model,
    pub observer: Option<Observer>,
    pub sources: Sources,
    pub programs: Programs,
    /// Each with the variable by which an expectation names it.
    pub folders: Vec<(&'static str, PathBuf)>,
    /// For Codex, beyond the sandbox's own.
    variables: Variables,
    /// For `setup` and `before`, beyond the sandbox's own.
    script_variables: Variables,
    pub limit: Duration,
    pub stock: bool,
}

/// Gives the sandbox its workspace and its environment.
pub(super) fn furnish(plan: &Plan, sandbox: &mut Sandbox, codex: &Codex) -> Result<()> {
    if let Some(folder) = &plan.install.workspace {
        sandbox.workspace = folder.canonicalize().context(folder.display())?;
    }
    if plan.install.home.is_some() {
        // Codex updates a home's marketplaces with git, and ssh goes past the sandbox's proxy.
        sandbox.set("GIT_ALLOW_PROTOCOL", "file");
    }
    plan.settings.env.iter().for_each(|(name, value)| sandbox.set(name, value));
    if plan.install.installer.is_some() {
        let (name, path) = sandbox.path_with(&sandbox.root.join(installer::PROGRAMS));
        sandbox.set(&name, path);
    }
    for folder in plan.settings.path.iter().cloned().chain(codex.bundled_programs()).rev() {
        let folder = folder.canonicalize().context(folder.display())?;
        if folder.to_string_lossy().contains(':') {
            return Err(Error::new(format!("{} cannot stand on PATH, for it holds a colon", folder.display())));
        }
        let (name, path) = sandbox.path_with(&folder);
        sandbox.set(&name, path);
    }
    Ok(())
}

/// The run's folders, and the tokens that stand for them in a trace.
pub(super) fn placeholders(plan: &Plan, sandbox: &Sandbox) -> Vec<(String, String)> {
    let mut folders = ["codex-home", "home", "tmp"].map(|name| (sandbox.root.join(name), name)).to_vec();
    folders.extend([(sandbox.workspace.clone(), "workspace"), (sandbox.root.clone(), "sandbox")]);
    // A folder such as /tmp is a part of too many paths.
    let own = plan.install.folder.iter().filter(|folder| folder.components().count() > 2);
    folders.extend(own.map(|folder| (folder.clone(), "scenario")));
    folders.into_iter().map(|(folder, name)| (folder.to_string_lossy().into(), format!("[{name}]"))).collect()
}

impl<'a> Stage<'a> {
    pub async fn set(
        plan: &'a Plan,
        codex: &'a Codex,
        sandbox: &'a Sandbox,
        listener: TcpListener,
        options: &Options,
        journal: &mut Journal,
    ) -> Result<Self, Halt> {
        let (release, limit) = (codex.as_release(), options.deadline_for(plan));
        let mut programs = Programs::default();
        install::lay_out(plan, sandbox, &mut programs)?;
        if plan.install.repository {
            repository::make(sandbox, limit).await?;
        }
        let offered = plugin::offered(&plan.install, sandbox)?;
        let mut script_variables = vec![
            ("CODEX_BIN".to_owned(), codex.path.clone().into()),
            sandbox.path_with(codex.path.parent().unwrap_or(&codex.path)),
        ];
        script_variables.extend(plan.install.folder.iter().map(|folder| ("SCENARIO_DIR".to_owned(), folder.into())));
        journal.left_out.extend(offered.iter().flat_map(|plugin| plugin.build_output.clone()));
        let roots = plugin::install_all(&offered, codex, sandbox, limit).await?;
        let mut folders = vec![("CODEX_HOME", sandbox.codex_home.clone()), ("TMPDIR", sandbox.root.join("tmp"))];
        if let Some((first, root)) = offered.first().zip(roots.first()) {
            plugin::add_packages(&plan.install.plugin_packages, root)?;
            let its = [("PLUGIN_ROOT", root.clone()), ("PLUGIN_DATA", first.data_folder(sandbox))];
            script_variables.extend(its.iter().map(|(name, folder)| (name.to_string(), folder.into())));
            folders.extend(its);
        }
        if let Some(installer) = &plan.install.installer {
            installer::run(installer, sandbox, &script_variables, limit).await?;
            files::edit_toml(&sandbox.codex_home.join("config.toml"), |config| programs.switch_off_in(config, plan))?;
        }
        programs::make_room_for_stand_ins(plan, sandbox)?;
        if let Some(setup) = &plan.install.setup {
            run_script("setup", setup, sandbox, &script_variables, limit).await?;
        }
        // Some plugins find their own files under ~/.codex, which is where their users have them.
        if plan.install.repository && !offered.is_empty() {
            files::link_around(&sandbox.codex_home, &sandbox.root.join("home/.codex"))?;
        }
        let cwd = sandbox.workspace.join(plan.settings.cwd.as_deref().unwrap_or(Path::new("")));
        journal.placeholders.extend(offered.iter().map(|offered| offered.placeholder(sandbox)));
        let mut sources = Sources {
            release,
            view: sandbox.view(),
            codex_home: sandbox.codex_home.clone(),
            workspace: sandbox.workspace.clone(),
            cwd: cwd.canonicalize().context(format_args!("`cwd` {}", cwd.display()))?,
            flags: Vec::new(),
            plugins: offered.into_iter().map(|offered| (offered.id(), offered.folder)).collect(),
            bystanders: options.with.iter().map(|plugin| plugin.folder.clone()).collect(),
            hooks_file: plan.install.hooks_file.clone(),
            config_file: plan.install.config_file.clone(),
            profile: plan.settings.profile.clone(),
            variables: sandbox.variables().clone(),
            names: plan.install.hooks.iter().map(naming).collect(),
            scenario_file: plan.install.file.clone(),
            hides_arguments: plan.settings.hides_arguments,
        };
        if !options.stock {
            template::seed(codex, &sandbox.codex_home)?;
        }
        let model = Model::start(listener, release, &sandbox.root).await;
        programs.switch_off_plugins(plan, &sources)?;
        sources.flags = flags::all(plan, options, &sources, sandbox, &model.url())?;
        sources.flags.extend(programs.switch_off_the_rest(plan, &sources));
        sources.flags.extend(plan.settings.flags.iter().cloned());
        managed::check_provider(&sources)?;
        if plan.settings.is_locked {
            journal.table = Some(TableLog { closed: super::guard::closed_routes(&sources), ..TableLog::default() });
            sources.flags.extend(super::guard::lock(plan, &sources)?);
        }
        let (mut observer, mut variables) = observe(plan, sandbox, options, journal).await?;
        if let Some(observer) = observer.as_mut().filter(|_| sources.names_plugins()) {
            observer.plugin_roots = roots;
        }
        if plan.settings.has_a_stand_in {
            sources.flags.extend(stand_in::install(plan, sandbox)?);
            variables.push(stand_in::shell(sandbox)?);
        }

        journal.placeholders.push((model.url(), "[model]".into()));
        let plugins = manifest::installed(&sandbox.codex_home);
        journal.placeholders.extend(plugins.iter().map(|(_, root)| (root.to_string_lossy().into(), "[plugin]".into())));
        Ok(Self {
            plan,
            codex,
            sandbox,
            model,
            observer,
            sources,
            programs,
            folders,
            variables,
            script_variables,
            limit,
            stock: options.stock,
        })
    }

    pub fn launch(&self) -> Launch<'_> {
        Launch {
            plan: self.plan,
            codex: self.codex,
            sandbox: self.sandbox,
            model: &self.model,
            observer: self.observer.as_ref(),
            cwd: &self.sources.cwd,
            flags: &self.sources.flags,
            variables: &self.variables,
            limit: self.limit,
        }
    }

    pub async fn run_before(&self, script: &str, thread: &str) -> Result<()> {
        let variables = [&self.script_variables[..], &[("THREAD_ID".to_owned(), thread.into())]].concat();
        run_script("before", script, self.sandbox, &variables, self.limit).await
    }
}

fn naming(hook: &Hook) -> Naming {
    let (name, command) = (hook.name.clone(), hook.command.clone());
    Naming { name, event: hook.event, command, layer: hook.source.layer(), in_toml: hook.source.is_toml() }
}

/// The observer, if there can be one, and the variables that Codex needs beyond the sandbox's.
async fn observe(
    plan: &Plan,
    sandbox: &Sandbox,
    options: &Options,
    journal: &mut Journal,
) -> Result<(Option<Observer>, Variables)> {
    // Only the observer can hide these shortcuts from hooks, so there are none without it.
    let settings = &plan.settings;
    let needs_tls = settings.starts_plugin_mcp || settings.starts_project_mcp || settings.starts_home_programs;
    let mut shortcuts = if options.stock { Shortcuts::default() } else { Shortcuts::new(sandbox, needs_tls)? };
    shortcuts.undo +=
        &surface::own_variables(plan.settings.surface).iter().map(|name| format!("\nunset {name}")).collect::<String>();
    if settings.has_a_stand_in {
        shortcuts.undo += &stand_in::undo(sandbox);
    }
    let is_wanted = plan.settings.observes && !options.no_observe;
    let watching = match is_wanted {
        true => Observer::watch(sandbox, &shortcuts.undo, options.deadline_for(plan)).await,
        false => Err(Sight::SWITCHED_OFF.into()),
    };
    match watching {
        Ok(observer) => {
            if options.no_witness {
                observer.switch_off_the_witness()?;
            }
            if settings.inspects {
                observer.inspect()?;
            }
            let variables = [shortcuts.variables, observer.variables.clone()].concat();
            Ok((Some(observer), variables))
        }
        Err(reason) => {
            journal.blind.insert(Sight::HookProcesses, reason);
            Ok((None, Vec::new()))
        }
    }
}

async fn run_script(key: &str, script: &str, sandbox: &Sandbox, variables: &Variables, limit: Duration) -> Result<()> {
    let arguments = ["bash", "-e", "-c", script].map(String::from);
    let ended = sandbox.run("/usr/bin/env".as_ref(), &arguments, variables, limit).await;
    ended.map_err(|cause| Error::new(format!("`{key}` failed: {cause}")))
}
