//! Waiting for Codex, never for ever.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use crate::domain::journal::Breakdown;

/// A time limit that remembers its length, to name it.
#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    length: Duration,
    at: Instant,
}

impl Deadline {
    pub fn after(length: Duration) -> Self {
        Self { length, at: Instant::now() + length }
    }

    /// Any breakdown then says what was `awaited`.
    pub async fn limit<T>(
        self,
        awaited: &str,
        work: impl Future<Output = Result<T, Breakdown>>,
    ) -> Result<T, Breakdown> {
        let passed = || Breakdown {
            waited: Some(self.length),
            ..Breakdown::new(format!("the deadline of {:?} passed", self.length))
        };
        // A timeout alone would never fire on work that is always ready at once.
        let result = if Instant::now() < self.at {
            timeout_at(self.at, work).await.unwrap_or_else(|_| Err(passed()))
        } else {
            Err(passed())
        };
        result.map_err(|it| Breakdown { what: format!("{}, while hooktrace awaited {awaited}", it.what), ..it })
    }
}
