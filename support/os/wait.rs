//! Waiting for a child. nix's `waitpid` would lose a death by a real-time signal.

use std::{os::unix::process::ExitStatusExt, process::ExitStatus};

use nix::{errno::Errno, libc, unistd::Pid};

/// Which child ended, and how. None if `options` say not to wait and none has.
pub(crate) fn for_child(child: Pid, options: libc::c_int) -> nix::Result<Option<(Pid, ExitStatus)>> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let ended = Errno::result(unsafe { libc::waitpid(child.as_raw(), &raw mut status, options) })?;
    Ok((ended != 0).then(|| (Pid::from_raw(ended), ExitStatus::from_raw(status))))
}
