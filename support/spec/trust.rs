//! Where Codex keeps what it knows of trust, beside `hooks.state`.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

/// The file that pins a plugin's content, for trust from before [`PluginContentTrust`]. Where it is missing, Codex pins
/// whatever it finds. `config` holds that trust.
///
/// [`PluginContentTrust`]: super::Feature::PluginContentTrust
pub(crate) fn pin_file(config: &Path, plugin: &str) -> PathBuf {
    let with_length = |part: &[u8]| [&(part.len() as u64).to_le_bytes(), part].concat();
    let digest = Sha256::digest([config.as_os_str().as_encoded_bytes(), plugin.as_bytes()].map(with_length).concat());
    config.with_file_name(".hook-trust").join(digest.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}
