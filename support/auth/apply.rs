//! Acting on the rule for one file.

use std::path::Path;
use std::time::Duration;

use super::lock::{self, Lock};
use super::login::{Defect, Login};
use super::{Decision, Error, file, rule};

/// How [`apply`] behaves. By default it does not seed, and waits five seconds for the lock.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct ApplyOptions {
    seed_if_dest_absent: bool,
    lock_wait: Duration,
}

impl Default for ApplyOptions {
    fn default() -> Self {
        Self { seed_if_dest_absent: false, lock_wait: lock::DEFAULT_WAIT }
    }
}

impl ApplyOptions {
    /// Lets a usable source fill a destination that does not exist. Its directory must.
    pub fn seed_if_dest_absent(mut self, seed: bool) -> Self {
        self.seed_if_dest_absent = seed;
        self
    }

    /// Sets how long to wait for the lock before giving up with [`Error::LockBusy`].
    pub fn lock_wait(mut self, wait: Duration) -> Self {
        self.lock_wait = wait;
        self
    }
}

/// Replaces `destination` with `source` if the rule says so, and returns what it decided.
///
/// The bytes that were judged are installed at mode 0600 by an atomic rename, under the lock that
/// Codex uses. A symlinked destination stays a link, and its target is replaced.
///
/// # Errors
///
/// A failure to lock or write, after which the destination is as it was.
pub fn apply(
    source: impl AsRef<Path>,
    destination: impl AsRef<Path>,
    options: ApplyOptions,
) -> Result<Decision, Error> {
    let contents = file::read(source.as_ref());
    let login = Login::classify(&contents);
    // A source that loses needs no lock, and so no right to write beside the destination.
    let first_look = judge(&login, destination.as_ref(), options);
    match contents {
        Ok(bytes) if first_look.replaces() => install_under_lock(&bytes, &login, destination.as_ref(), options),
        _ => Ok(first_look),
    }
}

fn install_under_lock(
    bytes: &[u8],
    login: &Login,
    destination: &Path,
    options: ApplyOptions,
) -> Result<Decision, Error> {
    let target = file::follow_links(destination).map_err(Error::io("resolve the destination"))?;
    let _lock = Lock::beside(&target, options.lock_wait)?;
    // Whoever held the lock may have saved something newer.
    let decision = judge(login, &target, options);
    if decision.replaces() {
        file::install(bytes, &target).map_err(Error::io("write the destination"))?;
    }
    Ok(decision)
}

fn judge(source: &Login, destination: &Path, options: ApplyOptions) -> Decision {
    match Login::classify(&file::read(destination)) {
        Login::Unusable(Defect::Missing) if options.seed_if_dest_absent && rule::can_seed(source) => Decision::Seed,
        destination => rule::judge(source, &destination),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn refreshed_in(year: u16) -> Vec<u8> {
        serde_json::json!({
            "tokens": { "account_id": "account", "refresh_token": "made-up" },
            "last_refresh": format!("{year}-01-01T00:00:00Z"),
        })
        .to_string()
        .into_bytes()
    }

    #[test]
    fn a_login_saved_after_the_first_look_is_kept() {
        let home = tempfile::tempdir().unwrap();
        let destination = home.path().join("auth.json");
        fs::write(&destination, refreshed_in(2027)).unwrap();
        let source = refreshed_in(2026);
        let login = Login::classify(&Ok(source.clone()));

        let decision = install_under_lock(&source, &login, &destination, ApplyOptions::default());

        assert_eq!(decision.unwrap(), Decision::SourceOlder);
        assert_eq!(fs::read(&destination).unwrap(), refreshed_in(2027));
    }
}
