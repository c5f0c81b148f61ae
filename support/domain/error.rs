//! The one error type: a test that could not be run.

use std::fmt::{self, Display};

/// Why a test could not be run: a bad scenario, a missing Codex, a full disk.
///
/// A hook or a Codex that misbehaves is no error. It is a fault in the [`Outcome`](crate::Outcome).
pub struct Error(String);

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(message: impl Display) -> Self {
        Self(super::text::for_a_log(&message.to_string()))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

// `unwrap` and a test that returns `Err` print with `Debug`, and should read as well as the command.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Puts the action that failed before its cause.
pub(crate) trait Context<T> {
    fn context(self, action: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn context(self, action: impl Display) -> Result<T> {
        self.map_err(|cause| Error::new(format!("{action}: {cause}")))
    }
}

macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::domain::error::Error::new(format!($($message)*))) };
}
pub(crate) use bail;
