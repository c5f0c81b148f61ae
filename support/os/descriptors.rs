//! Asking about pipes without reading them, and closing what was inherited.

use std::{
    fs,
    os::fd::{AsFd, AsRawFd, RawFd},
};

use nix::{
    libc,
    poll::{PollFd, PollFlags, poll},
};

/// Closes all but stdin, stdout, stderr and `kept`. Only for a helper that will use none of the others again.
pub(super) fn close_inherited(kept: &[RawFd]) {
    let open: Vec<RawFd> = match fs::read_dir("/dev/fd") {
        Ok(listing) => listing.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect(),
        Err(_) => (0..4096).collect(),
    };
    for descriptor in
        open.into_iter().filter(|descriptor| *descriptor > libc::STDERR_FILENO && !kept.contains(descriptor))
    {
        // SAFETY: nothing in this process owns the descriptor.
        unsafe { libc::close(descriptor) };
    }
}

/// How many bytes wait at the reading end of a pipe.
pub(crate) fn unread_bytes(reader: impl AsFd) -> usize {
    let mut count: libc::c_int = 0;
    // SAFETY: FIONREAD writes one int, which outlives the call.
    unsafe { libc::ioctl(reader.as_fd().as_raw_fd(), libc::FIONREAD, &raw mut count) };
    count.try_into().unwrap_or_default()
}

pub(crate) fn has_no_writer(reader: impl AsFd) -> bool {
    events(reader, PollFlags::POLLIN, 0).contains(PollFlags::POLLHUP)
}

pub(crate) fn has_no_reader(writer: impl AsFd) -> bool {
    events(writer, PollFlags::POLLOUT, 0).intersects(PollFlags::POLLERR | PollFlags::POLLHUP)
}

/// Waits until a read would not block, and says whether that came in time.
pub(crate) fn wait_for_input(reader: impl AsFd, millis: u16) -> bool {
    !events(reader, PollFlags::POLLIN, millis).is_empty()
}

fn events(pipe: impl AsFd, wanted: PollFlags, millis: u16) -> PollFlags {
    let mut watched = [PollFd::new(pipe.as_fd(), wanted)];
    poll(&mut watched, millis).ok().and_then(|_| watched[0].revents()).unwrap_or(PollFlags::empty())
}
