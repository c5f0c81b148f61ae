//! Guard tables.
