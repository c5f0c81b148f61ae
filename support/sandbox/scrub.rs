//! Taking logins and tokens out of a sandbox that outlasts its run.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::Path,
};

use crate::domain::secrets::{self, Secrets};

/// A larger file cannot be looked through quickly, so it goes.
const MAX_BYTES: u64 = 64 << 20;

/// Removes the files that exist to hold credentials, and masks those that stand in any other.
pub(super) fn folder(root: &Path, secrets: &Secrets) -> io::Result<()> {
    let mut folders = vec![root.to_owned()];
    while let Some(path) = folders.pop() {
        fs::set_permissions(&path, Permissions::from_mode(path.metadata()?.permissions().mode() | 0o700))?;
        // Published packages are most of a plugin's files, and too many to read.
        let is_in_a_package = path.iter().any(|name| name == "node_modules");
        for entry in fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()? {
            let (kind, path, name) = (entry.file_type()?, entry.path(), entry.file_name());
            if kind.is_dir() {
                folders.push(path);
            } else if holds_credentials(&name.to_string_lossy().to_lowercase()) || has_any(name.as_bytes(), secrets) {
                let target = path.canonicalize().ok().filter(|target| target.starts_with(root) && target.is_file());
                [path].into_iter().chain(target).try_for_each(|file| remove(&file))?;
            } else if kind.is_file() && !is_in_a_package {
                file(&path, secrets).or_else(|_| remove(&path))?;
            }
        }
    }
    Ok(())
}

/// A link may have led to it before.
fn remove(file: &Path) -> io::Result<()> {
    fs::remove_file(file).or_else(|cause| if cause.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(cause) })
}

fn has_any(bytes: &[u8], secrets: &Secrets) -> bool {
    secrets.is_in(bytes) || secrets::has_token(bytes)
}

fn holds_credentials(name: &str) -> bool {
    let is_login = name.starts_with("auth.") && name.contains(".json");
    let is_variables = name.starts_with(".env") || name.ends_with(".env");
    let known =
        [".credentials.json", "credentials.json", "credentials", ".git-credentials", ".netrc", ".npmrc", ".pypirc"];
    is_login || is_variables || known.contains(&name)
}

/// Fails where the file can be neither cleared nor masked.
fn file(path: &Path, secrets: &Secrets) -> io::Result<()> {
    let original = path.metadata()?;
    if original.len() > MAX_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let bytes = fs::read(path)?;
    if !has_any(&bytes, secrets) {
        return Ok(());
    }
    let masked = secrets::without_tokens(&secrets.hide(str::from_utf8(&bytes).map_err(io::Error::other)?));
    // It may be read-only, or have another name outside the sandbox.
    fs::remove_file(path)?;
    fs::write(path, masked)?;
    fs::set_permissions(path, original.permissions())
}
