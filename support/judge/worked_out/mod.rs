//! What Codex made of hooks, on a surface that does not report them.

use std::borrow::Cow;

use crate::domain::journal::Journal;

/// The journal with the reports that its surface left out.
pub(super) fn complete(journal: &Journal) -> Cow<'_, Journal> {
    Cow::Borrowed(journal)
}
