//! Running a package's installer in the sandbox, as its user would in their project.

use std::{
    ffi::OsString,
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    time::Duration,
};

use crate::{
    domain::error::{Context, Result, bail},
    inventory::package,
    sandbox::{Sandbox, files},
    scenario::Installer,
};

/// The folder in the sandbox that holds the package's programs. Hooks find them on PATH too.
pub(super) const PROGRAMS: &str = "bin";

pub(super) async fn run(
    installer: &Installer,
    sandbox: &Sandbox,
    variables: &[(String, OsString)],
    limit: Duration,
) -> Result<()> {
    let (copy, home) = (sandbox.root.join("package"), sandbox.root.join("home/.codex"));
    files::copy_tree(&installer.package, &copy, |_| true)?;
    symlink(&sandbox.codex_home, &home).context(home.display())?;
    fs::create_dir(sandbox.root.join(PROGRAMS)).context("cannot install the package")?;
    for (name, file) in package::programs(&copy) {
        // As npm does.
        if let Some(file) = file.canonicalize().ok().filter(|file| file.starts_with(&copy)) {
            let link = sandbox.root.join(PROGRAMS).join(name);
            fs::set_permissions(&file, fs::Permissions::from_mode(0o755))
                .and_then(|()| symlink(file, &link))
                .context(link.display())?;
        }
    }
    let file = installer
        .command
        .split_whitespace()
        .find(|word| word.contains('.') && !word.starts_with('/') && copy.join(word).is_file());
    let script = file
        .map_or(installer.command.clone(), |word| installer.command.replacen(word, &format!("\"$PACKAGE\"/{word}"), 1));
    let variables = [variables, &[("PACKAGE".into(), copy.into())]].concat();
    let Err(cause) =
        sandbox.run("/usr/bin/env".as_ref(), &["bash", "-e", "-c", &script].map(String::from), &variables, limit).await
    else {
        return Ok(());
    };
    match &package::missing_dependencies(&installer.package)[..] {
        [] => bail!("the installer failed: {cause}"),
        missing => bail!(
            "the installer failed: {cause}\nThe package's dependencies are not installed ({}). Run `npm install` in a copy of it, and check that folder.",
            missing.join(", ")
        ),
    }
}
