//! Hooks under `codex exec`.
