//! Each rule of the judge, on a small journal.
