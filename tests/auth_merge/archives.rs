//! Made-up archives, and a sandbox to extract them in.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use tar::{EntryType, Header};

use crate::fixture::*;

pub const EXTRACT: &[&str] = &["extract", "sandbox", "home.tar"];
pub const RESTORED: [&str; 3] = ["auth.json", "auth.json.lock", "config.toml"];

/// One tar entry, with its names unchecked so that they can be bad ones.
pub fn entry(kind: EntryType, name: &str, link: &str, contents: &str) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.as_old_mut().linkname[..link.len()].copy_from_slice(link.as_bytes());
    header.set_entry_type(kind);
    header.set_mode(0o555);
    header.set_size(contents.len() as u64);
    header.set_cksum();
    let mut bytes = [header.as_bytes(), contents.as_bytes()].concat();
    bytes.resize(bytes.len().next_multiple_of(512), 0);
    bytes
}

pub fn file(name: &str, contents: &str) -> Vec<u8> {
    entry(EntryType::Regular, name, "", contents)
}

pub fn directory(name: &str) -> Vec<u8> {
    entry(EntryType::Directory, name, "", "")
}

pub fn symlink(name: &str, target: &str) -> Vec<u8> {
    entry(EntryType::Symlink, name, target, "")
}

pub fn hard_link(name: &str, target: &str) -> Vec<u8> {
    entry(EntryType::Link, name, target, "")
}

pub fn header_claiming(size: u64) -> Vec<u8> {
    let mut header = Header::from_byte_slice(&file("huge", "")).clone();
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

pub fn tar(entries: &[Vec<u8>]) -> Vec<u8> {
    [entries.concat(), vec![0; 1024]].concat()
}

pub fn host_archive(login: &str) -> Vec<u8> {
    tar(&[directory("./"), file("./auth.json", login), file("./config.toml", "from the host")])
}

pub fn gzip(bytes: Vec<u8>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(&bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn cut(bytes: Vec<u8>, lost: usize) -> Vec<u8> {
    bytes[..bytes.len() - lost].to_vec()
}

pub fn with_bad_checksum(mut gzipped: Vec<u8>) -> Vec<u8> {
    let checksum = gzipped.len() - 8;
    gzipped[checksum] ^= 1;
    gzipped
}

/// A used sandbox, a bystander in `host`, and the archive.
pub fn homes(sandbox_login: &str, archive: Vec<u8>) -> Homes {
    let homes = Homes::holding(sandbox_login, login(OLD));
    homes.write("sandbox/config.toml", "from the sandbox");
    homes.write("sandbox/sessions/stale.jsonl", "stale");
    homes.write("home.tar", archive);
    homes
}

/// Gzipped in pieces, as `bgzip` does it. The first is empty.
pub fn in_members(bytes: &[u8]) -> Vec<u8> {
    [&[][..]].into_iter().chain(bytes.chunks(700)).flat_map(|piece| gzip(piece.to_vec())).collect()
}
