//! Hooks in the terminal program.
