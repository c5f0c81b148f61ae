//! Keeps a Codex login alive when `auth.json` is copied between homes.
//!
//! A refresh token is single-use, so once one copy refreshes, the others are dead. [`decide`] says
//! whether one copy should replace another, [`apply`] does the replacing, and [`extract`] restores
//! a whole home under the same rule.
//!
//! No value that this module returns holds a path or any text from a file, so all are safe to log.
//!
//! ```no_run
//! use hooktrace::auth::{self, ApplyOptions};
//!
//! let decision = auth::apply("sandbox/auth.json", "host/auth.json", ApplyOptions::default())?;
//! println!("copied back: {}, because {decision}", decision.replaces());
//! # Ok::<(), auth::Error>(())
//! ```

mod apply;
mod archive;
mod error;
mod extract;
mod file;
mod lock;
mod login;
mod owner;
mod rule;

pub use apply::{ApplyOptions, apply};
pub use error::Error;
pub use extract::extract;
pub use login::Defect;
pub use rule::{Decision, Side, decide};
