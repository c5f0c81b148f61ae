//! Which hooks of a user's own set-up will run, and why not.
