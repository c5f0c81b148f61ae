//! What a run may touch beyond its own folder and its own loopback.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Codex reads an administrator's config from this folder, whatever its home is.
pub(crate) const MANAGED_FOLDER: &str = "/etc/codex";

/// The default opens nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Access {
    /// Writes to these folders last.
    pub writable: Vec<PathBuf>,
    /// Writes to these folders work, and are thrown away with the run.
    pub shadowed: Vec<PathBuf>,
    /// On the host's loopback.
    pub ports: Vec<u16>,
    /// The host's whole network.
    pub network: bool,
}
