//! Proves what Codex hooks really do: runs them on the real Codex, against a scripted model, in a
//! sandbox, and gives a verdict and a trace to snapshot.
//!
//! ```no_run,test_harness
//! use hooktrace::{Codex, Event, Hook, Reply, Scenario, Status, Turn};
//!
//! #[rstest::rstest]
//! #[tokio::test]
//! async fn the_guard_refuses(#[values("0.139.0", "0.177.3")] release: &str) -> Result<(), hooktrace::Error> {
//!     let guard = Hook::new("guard", Event::PreToolUse, "cat >/dev/null; echo 'not here' >&2; exit 2");
//!     let turn = Turn::new("Clean up.")
//!         .model([Reply::shell("touch ran"), Reply::say("I was stopped.")])
//!         .expect_hook("guard", Status::Blocked)
//!         .expect_file("ran", false);
//!     let scenario = Scenario::new("A guard that exits 2 stops the command.").hook(guard).turn(turn);
//!     let outcome = scenario.run(&Codex::release(release)?).await?;
//!     outcome.assert_passed();
//!     insta::assert_snapshot!(format!("guard@{release}"), outcome.whole_trace());
//!     Ok(())
//! }
//! ```
//!
//! It needs `rstest`, `insta`, and `tokio` with its `macros` feature beside `hooktrace` in
//! `[dev-dependencies]`, and npm on `PATH` the first time that a release is used.
//! [`Scenario::from_file`] reads the same scenario from TOML, with every key of `docs/scenarios.md`.
//!
//! [`auth`] stands apart: it merges `auth.json` between Codex homes.

// Each folder imports only from those above it.
mod domain;

mod spec;

mod os;

mod scenario;

mod inventory;

mod model;

mod sandbox;

mod observer;

mod codex;

mod trace;

mod engine;

mod rules;

mod report;

mod workflows;

mod cli;

pub mod auth;

/// For this package's own binaries and tests. It can change in any release.
#[doc(hidden)]
pub use crate::cli::internal;
pub use crate::{
    codex::Codex,
    domain::{call::Reply, error::Error, event::Event, fault::Fault, status::Status},
    scenario::{Hook, Scenario, Turn},
    workflows::outcome::Outcome,
};
