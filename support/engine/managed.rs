//! The run's own /etc/codex, and living with what an administrator requires.

use std::{
    fs,
    path::{Path, PathBuf},
};

use nix::unistd::{AccessFlags, access};
use serde_json::Value;

use super::{guard, install, programs::Programs};
use crate::{
    domain::{
        access::MANAGED_FOLDER,
        error::{Context, Result, bail},
    },
    inventory::Sources,
    sandbox::{Sandbox, files},
    scenario::{Plan, Source},
};

const REQUIREMENTS: &str = "requirements.toml";
/// It outranks every `-c` override.
const MANAGED_CONFIG: &str = "managed_config.toml";
/// A lone file of any other name is taken for a requirements.toml.
const OTHER_FILES: [&str; 3] = [MANAGED_CONFIG, "config.toml", "hooks.json"];

/// The machine's own folder, if it has one.
pub(crate) fn of_the_machine() -> Option<PathBuf> {
    Some(PathBuf::from(MANAGED_FOLDER)).filter(|folder| folder.is_dir())
}

/// Puts the plan's managed files in place, byte for byte.
pub(super) fn copy(plan: &Plan, sandbox: &Sandbox) -> Result<()> {
    let Some(original) = &plan.install.managed else { return Ok(()) };
    if original.is_dir() {
        // What the user cannot read, the user's Codex cannot either.
        return files::copy_tree(original, &sandbox.managed(), |path| {
            access(&original.join(path), AccessFlags::R_OK).is_ok()
        });
    }
    let name = OTHER_FILES.into_iter().find(|name| original.ends_with(name)).unwrap_or(REQUIREMENTS);
    files::write(&sandbox.managed().join(name), fs::read(original).context(original.display())?)
}

/// As [`copy`], for a run with turns: with the scenario's own managed hooks, and without what would undo the test.
pub(super) fn install(plan: &Plan, sandbox: &Sandbox, programs: &mut Programs) -> Result<()> {
    copy(plan, sandbox)?;
    let folder = sandbox.managed();
    install::append_config(&folder.join(REQUIREMENTS), "", &install::events(&plan.install, Source::Managed))?;
    for name in [REQUIREMENTS, MANAGED_CONFIG, "config.toml"] {
        files::edit_toml(&folder.join(name), |config| {
            // The model is the mock, whoever the company's provider is.
            config.remove("model_provider");
            if name != REQUIREMENTS {
                programs.switch_off_in(config, plan);
            }
            if plan.settings.is_locked {
                guard::make_room_for_locks(config);
            }
        })?;
    }
    Ok(())
}

/// Where the machine's own files cannot be replaced, they can still put a real model in the mock's place.
pub(super) fn check_provider(sources: &Sources) -> Result<()> {
    for name in [REQUIREMENTS, MANAGED_CONFIG] {
        if sources.managed_file(name).get("model_provider").is_some() {
            bail!(
                "{} sets `model_provider`, which would take the mock model's place, and without namespaces the run \
                 cannot have a copy of its own",
                Path::new(MANAGED_FOLDER).join(name).display()
            );
        }
    }
    Ok(())
}

/// Whether `requirements` let a run have one of hooktrace's own defaults. `value` is TOML.
pub(super) fn permits(requirements: &Value, key: &str, value: &str) -> bool {
    let lists = |list: &str| {
        requirements[list].as_array().is_none_or(|allowed| allowed.iter().any(|it| it == value.trim_matches('"')))
    };
    let has_profiles =
        ["default_permissions", "allowed_permission_profiles"].iter().any(|it| !requirements[it].is_null());
    match key.strip_prefix("features.") {
        Some(feature) => requirements["features"][feature].is_null(),
        None if key == "sandbox_mode" => lists("allowed_sandbox_modes") && !has_profiles,
        None if key == "approval_policy" => lists("allowed_approval_policies"),
        None => requirements[key].is_null(),
    }
}
