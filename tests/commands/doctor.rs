//! `hooktrace doctor`.
