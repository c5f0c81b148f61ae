//! Proves what Codex hooks really do.
