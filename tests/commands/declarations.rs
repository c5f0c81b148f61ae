//! What the user wrote and Codex ignores.
