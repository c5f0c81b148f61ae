//! The end of what Codex wrote to stderr.

use tokio::{io::AsyncReadExt, net::unix::pipe, task::JoinHandle};

const KEPT_BYTES: usize = 16 << 10;
const SHOWN_LINES: usize = 20;

/// Reads for as long as Codex writes, so that a flood neither blocks Codex nor fills memory.
pub(crate) struct StderrTail(JoinHandle<String>);

impl StderrTail {
    pub(super) fn follow(mut pipe: pipe::Receiver) -> Self {
        Self(tokio::spawn(async move {
            let (mut kept, mut chunk, mut cut) = (Vec::new(), vec![0; KEPT_BYTES], false);
            while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
                kept.extend(&chunk[..length]);
                cut |= kept.drain(..kept.len().saturating_sub(KEPT_BYTES)).len() > 0;
            }
            let text = String::from_utf8_lossy(&kept);
            // Half a line could begin with half a credential, which no mask would match.
            let lines: Vec<&str> = text.lines().skip(cut.into()).collect();
            lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n")
        }))
    }

    /// The last lines. It is ready once the run's processes have ended.
    pub async fn text(self) -> String {
        self.0.await.unwrap_or_default()
    }
}
