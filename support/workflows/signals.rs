//! Putting off Ctrl-C and SIGTERM until a command has had its last word, or has written all its files.

use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicBool, Ordering},
};

use signal_hook::{
    consts::{SIGINT, SIGTERM},
    flag,
    iterator::Signals,
    low_level,
};

const CAUGHT: [i32; 2] = [SIGINT, SIGTERM];

/// A signal that was once caught has no default action any more. While this is set, it gets that back.
static ARE_FATAL: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let are_fatal = Arc::new(AtomicBool::new(true));
    for signal in CAUGHT {
        flag::register_conditional_default(signal, Arc::clone(&are_fatal)).expect("these signals can be caught");
    }
    are_fatal
});

/// A signal that `work` has not taken ends the process once `work` is over.
pub(super) fn deferred<T>(work: impl FnOnce(&mut Signals) -> T) -> T {
    let mut signals = Signals::new(CAUGHT).expect("these signals can be caught");
    ARE_FATAL.store(false, Ordering::SeqCst);
    let result = work(&mut signals);
    ARE_FATAL.store(true, Ordering::SeqCst);
    signals.pending().for_each(end_by);
    result
}

pub(super) fn end_by(signal: i32) {
    low_level::emulate_default_handler(signal).ok();
}
