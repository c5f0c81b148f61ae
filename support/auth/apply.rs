//! Acting on the rule for one file.

use std::{path::Path, time::Duration};

use super::{
    Decision, Error, Merge, Precautions,
    file::{self, Contents},
    lock::{self, Lock},
    login::{Defect, Login},
    rule,
};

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
    apply_with(source, destination, options, &Precautions::default()).map(|merge| merge.decision)
}

/// [`apply`], with a dry run or a backup of the destination.
///
/// # Errors
///
/// Those of [`apply`], and a backup that cannot be made. The destination is then as it was.
pub fn apply_with(
    source: impl AsRef<Path>,
    destination: impl AsRef<Path>,
    options: ApplyOptions,
    precautions: &Precautions,
) -> Result<Merge, Error> {
    let source = file::read(source.as_ref());
    // A source that loses needs no lock, and so no right to write beside the destination.
    let first_look = judge(&source, &file::read(destination.as_ref()), options);
    match source {
        Ok(bytes) if first_look.decision.replaces() => {
            install_under_lock(&bytes, destination.as_ref(), options, precautions)
        }
        _ => Ok(first_look),
    }
}

fn install_under_lock(
    bytes: &[u8],
    destination: &Path,
    options: ApplyOptions,
    precautions: &Precautions,
) -> Result<Merge, Error> {
    let unresolved = Error::io("resolve the destination");
    let target = file::follow_links(destination).map_err(&unresolved)?;
    let directory = file::directory_of(&target).canonicalize().map_err(&unresolved)?;
    let beside = |suffix| directory.join(file::name_with_suffix(&target, suffix));
    precautions.keep_backup_out_of(&["", lock::SUFFIX, file::TEMPORARY_SUFFIX].map(beside))?;
    let _lock = precautions.unless_dry(|| Lock::beside(&target, options.lock_wait))?;
    // Whoever held the lock may have saved something newer.
    let old = file::read(&target);
    let merge = judge(&Ok(bytes.to_vec()), &old, options);
    if merge.decision.replaces() {
        precautions.back_up(&old)?;
        precautions.unless_dry(|| file::install(bytes, &target).map_err(Error::io("write the destination")))?;
    }
    Ok(merge)
}

fn judge(source: &Contents, destination: &Contents, options: ApplyOptions) -> Merge {
    let login = Login::classify(source);
    let decision = match Login::classify(destination) {
        Login::Unusable(Defect::Missing) if options.seed_if_dest_absent && rule::can_seed(&login) => Decision::Seed,
        destination => rule::judge(&login, &destination),
    };
    Merge::new(decision, source, destination)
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

        let merge =
            install_under_lock(&refreshed_in(2026), &destination, ApplyOptions::default(), &Precautions::default());

        assert_eq!(merge.unwrap().decision, Decision::SourceOlder);
        assert_eq!(fs::read(&destination).unwrap(), refreshed_in(2027));
    }
}
