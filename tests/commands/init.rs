//! `hooktrace init`.
