//! Every `unsafe` block and all that differs between systems.

pub(crate) mod containment;
pub(crate) mod descriptors;
pub(crate) mod helper;
pub(crate) mod inside;
pub(crate) mod keeper;
pub(crate) mod keeper_process;
pub(crate) mod process;
pub(crate) mod pty;
mod strays;
pub(crate) mod tracer;
pub(crate) mod wire;

/// The shells that Codex tries, in order, when it does not know the account's.
pub(crate) const FALLBACK_SHELLS: [&str; 2] = if cfg!(target_os = "macos") { ["zsh", "bash"] } else { ["bash", "zsh"] };

/// Whether to use what only Linux offers. Tests set `HOOKTRACE_PORTABLE` to try what other systems get.
fn uses_linux_calls() -> bool {
    cfg!(target_os = "linux") && std::env::var_os("HOOKTRACE_PORTABLE").is_none_or(|value| value.is_empty())
}
