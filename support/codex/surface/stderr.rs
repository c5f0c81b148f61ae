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
            last_lines(if cut { text.split_once('\n').unwrap_or_default().1 } else { &text })
        }))
    }

    /// The last lines. It is ready once the run's processes have ended.
    pub async fn text(self) -> String {
        self.0.await.unwrap_or_default()
    }
}

/// As many whole lines from the end as a report shows.
pub(super) fn last_lines(text: &str) -> String {
    let mut room = KEPT_BYTES;
    let fits = |line: &&str| room.checked_sub(line.len()).inspect(|left| room = *left).is_some();
    let mut lines: Vec<_> = text.lines().rev().take(SHOWN_LINES).take_while(fits).collect();
    lines.reverse();
    lines.join("\n")
}
