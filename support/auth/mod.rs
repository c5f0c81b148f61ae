//! Keeps a Codex login alive when `auth.json` is copied between homes.
//!
//! A refresh token is single-use, so once one copy refreshes, the others are dead. [`decide`] says
//! whether one copy should replace another, [`apply`] does the replacing, and [`extract`] restores
//! a whole home under the same rule. [`apply_with`] and [`extract_with`] add a dry run and a backup.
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
mod layout;
mod loader;
mod lock;
mod login;
mod owner;
mod precautions;
mod rule;
mod stream;

pub use apply::{ApplyOptions, apply, apply_with};
pub use error::Error;
pub use extract::{extract, extract_with};
pub use login::Defect;
pub use precautions::{Merge, Precautions};
pub use rule::{Decision, Side, decide};
