//! Getting a sandbox ready, up to the moment when Codex can start.

use std::{
    ffi::OsString,
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
    time::Duration,
};

use super::{
    Halt, Options, flags, install, plugin,
    record::Record,
    tuning::{self, Shortcuts},
};
use crate::{
    Codex, Scenario,
    error::{Context, Error, Result},
    inventory::{Sources, manifest},
    model::Model,
    observer::{Observer, Shell},
    sandbox::Sandbox,
};

/// Codex reads this folder whatever its home is.
const SYSTEM_CONFIG: &str = "/etc/codex";

type Variables = Vec<(String, OsString)>;

/// All that a session needs, and none of what it changes.
pub(super) struct Stage<'a> {
    pub scenario: &'a Scenario,
    pub codex: &'a Codex,
    pub sandbox: &'a Sandbox,
    pub model: Model,
    pub observer: Option<Observer>,
    pub sources: Sources,
    /// For Codex, beyond the sandbox's own.
    pub variables: Variables,
    /// For `setup` and `before`, beyond the sandbox's own.
    pub script_variables: Variables,
    pub limit: Duration,
    pub stock: bool,
}

pub(super) fn steer_gate(sandbox: &Sandbox) -> PathBuf {
    sandbox.root.join("steered")
}

impl<'a> Stage<'a> {
    pub async fn set(
        scenario: &'a Scenario,
        codex: &'a Codex,
        sandbox: &'a Sandbox,
        listener: TcpListener,
        options: &Options,
        record: &mut Record,
    ) -> Result<Self, Halt> {
        let (dialect, limit) = (codex.dialect(), options.deadline_for(scenario));
        install::lay_out(scenario, sandbox)?;
        let offered = plugin::Offered::of(scenario, sandbox)?;
        let mut script_variables = vec![
            ("CODEX_BIN".to_owned(), codex.path.clone().into()),
            sandbox.path_with(codex.path.parent().unwrap_or(&codex.path)),
        ];
        script_variables.extend(scenario.folder.iter().map(|folder| ("SCENARIO_DIR".to_owned(), folder.into())));
        if let Some(offered) = &offered {
            // Where Codex installs nothing, a script that edits the plugin must not reach the original.
            let root = match offered.install(codex, sandbox, limit).await? {
                Some(root) => root,
                None => offered.copy_into(sandbox)?,
            };
            plugin::add_packages(&scenario.plugin_packages, &root)?;
            script_variables.extend([
                ("PLUGIN_ROOT".to_owned(), root.into()),
                ("PLUGIN_DATA".to_owned(), offered.data_folder(sandbox).into()),
            ]);
        }
        if let Some(setup) = &scenario.setup {
            run_script("setup", setup, sandbox, &script_variables, limit).await?;
        }
        let cwd = sandbox.workspace.join(scenario.cwd.as_deref().unwrap_or(Path::new("")));
        let cwd = cwd.canonicalize().context(format_args!("`cwd` {}", cwd.display()))?;
        let plugin = offered.map(|offered| (offered.id(), offered.folder));
        let mut sources = Sources {
            dialect,
            codex_home: sandbox.codex_home.clone(),
            workspace: sandbox.workspace.clone(),
            cwd,
            flags: Vec::new(),
            plugin,
            hooks_file: scenario.hooks_file.clone(),
            profile: None,
            variables: sandbox.variables().clone(),
            names: scenario
                .hooks
                .iter()
                .map(|hook| {
                    use crate::{inventory::Layer as L, scenario::Source as S};
                    crate::inventory::Naming {
                        name: hook.name.clone(),
                        event: hook.event,
                        command: hook.command.clone(),
                        layer: match hook.source {
                            S::User | S::UserToml => L::User,
                            S::Project | S::ProjectToml => L::Project,
                            S::Flag => L::SessionFlags,
                            S::Plugin => L::Plugin,
                        },
                        in_toml: matches!(hook.source, S::UserToml | S::ProjectToml | S::Flag),
                    }
                })
                .collect(),
        };
        if !options.stock {
            tuning::seed_databases(codex, &sandbox.codex_home)?;
        }
        let model = Model::start(listener, dialect, steer_gate(sandbox)).await;
        sources.flags = flags::all(scenario, options, &sources, &model.url())?;
        let (observer, variables) = observe(scenario, sandbox, options, record)?;

        record.placeholders.push((model.url(), "[model]".into()));
        let plugins = manifest::installed(&sandbox.codex_home);
        record.placeholders.extend(plugins.iter().map(|(_, root)| (root.to_string_lossy().into(), "[plugin]".into())));
        record.notes.extend(system_config_note(SYSTEM_CONFIG.as_ref()));
        Ok(Self {
            scenario,
            codex,
            sandbox,
            model,
            observer,
            sources,
            variables,
            script_variables,
            limit,
            stock: options.stock,
        })
    }
}

/// The observer, if there can be one, and the variables that Codex needs beyond the sandbox's.
fn observe(
    scenario: &Scenario,
    sandbox: &Sandbox,
    options: &Options,
    record: &mut Record,
) -> Result<(Option<Observer>, Variables)> {
    let wanted = scenario.observe.0 && !options.no_observe;
    let shell = if wanted {
        Shell::of_account(|name| scenario.env.contains_key(name))
    } else {
        Err("observing is switched off".into())
    };
    let shell = match shell {
        Ok(shell) => shell,
        Err(reason) => {
            let note = format!(
                "hooks are not observed, because {reason}: their stdin, output, async runs and runs at shutdown do not show"
            );
            record.notes.extend(wanted.then_some(note));
            record.unobserved = Some(reason);
            return Ok((None, Vec::new()));
        }
    };
    // Only the observer can hide these shortcuts from hooks, so there are none without it.
    let mut shortcuts = if options.stock {
        Shortcuts::default()
    } else {
        Shortcuts::new(scenario, sandbox, scenario.plugin_mcp || options.plugin_mcp)?
    };
    let observer = Observer::start(sandbox.root.join("observed"), &shell, &shortcuts.undo)?;
    shortcuts.variables.push(observer.variable.clone());
    Ok((Some(observer), shortcuts.variables))
}

pub(super) async fn run_script(
    key: &str,
    script: &str,
    sandbox: &Sandbox,
    variables: &[(String, OsString)],
    limit: Duration,
) -> Result<()> {
    let arguments = ["bash", "-e", "-c", script].map(String::from);
    sandbox
        .run("/usr/bin/env".as_ref(), &arguments, variables, limit)
        .await
        .map_err(|cause| Error::new(format!("`{key}` failed: {cause}")))
}

fn system_config_note(folder: &Path) -> Option<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).ok()?.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    (!names.is_empty()).then(|| {
        format!(
            "Codex also reads {} ({}), which no sandbox hides, so it may affect this run",
            folder.display(),
            names.join(", ")
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_system_folder_is_noted_once_it_holds_something() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(system_config_note(folder.path()), None);
        fs::write(folder.path().join("hooks.json"), "{}").unwrap();
        assert!(system_config_note(folder.path()).unwrap().contains("(hooks.json)"));
    }
}
