//! The user's cache of Codex releases and npm packages.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    time::Instant,
};

use semver::Version;
use walkdir::WalkDir;

use super::npm::{self, Refusal};
use crate::{
    domain::{
        error::{Context, Error, Result, bail},
        text,
    },
    sandbox::limit,
    scenario::is_pinned_package,
};

pub(crate) fn root() -> Result<PathBuf> {
    let chosen = env::var_os("HOOKTRACE_CACHE").filter(|folder| !folder.is_empty()).map(text::with_home);
    let Some(root) = chosen.or_else(|| Some(dirs::cache_dir()?.join("hooktrace"))) else {
        bail!("this account has no cache folder; set HOOKTRACE_CACHE to one");
    };
    std::path::absolute(root).context("cannot find the cache")
}

/// The suffix of Codex's npm packages for this machine.
fn platform() -> String {
    let system = if env::consts::OS == "macos" { "darwin" } else { env::consts::OS };
    let processor = match env::consts::ARCH {
        "x86_64" => "x64",
        "aarch64" => "arm64",
        other => other,
    };
    format!("{system}-{processor}")
}

fn beside(folder: &Path, suffix: &str) -> PathBuf {
    let mut name = folder.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// The system releases the lock when its holder dies, so none goes stale.
fn lock(folder: &Path) -> Result<File> {
    let parent = folder.parent().unwrap_or(folder);
    let locked = fs::create_dir_all(parent)
        .and_then(|()| File::create(beside(folder, ".lock")))
        .and_then(|file| file.lock().map(|()| file));
    locked.context(format_args!(
        "cannot write to the cache at {} (HOOKTRACE_CACHE picks another folder)",
        parent.display()
    ))
}

/// Makes `folder` unless it is sound, once, however many processes ask. `fill` makes `package` in
/// the scratch folder that it is given, and `folder` appears whole or not at all.
pub(crate) fn ensure<E: From<Error>>(
    folder: &Path,
    is_sound: fn(&Path) -> bool,
    fill: impl FnOnce(&Path) -> Result<(), E>,
) -> Result<(), E> {
    if is_sound(folder) {
        return Ok(());
    }
    let _lock = lock(folder)?;
    if is_sound(folder) {
        return Ok(());
    }
    let scratch = beside(folder, ".partial");
    // What is damaged, and what a killed download left.
    fs::remove_dir_all(folder).or_else(|_| fs::remove_file(folder)).ok();
    fs::remove_dir_all(&scratch).ok();
    fs::create_dir(&scratch).context(scratch.display())?;
    let made = fill(&scratch).and_then(|()| Ok(fs::rename(scratch.join("package"), folder).context(folder.display())?));
    fs::remove_dir_all(&scratch).ok();
    made
}

fn download(spec: &str, folder: &Path, unpack: fn(&Path, &Path) -> Result<()>) -> Result<(), Refusal> {
    ensure(folder, Path::is_dir, |scratch| {
        eprintln!("fetching {spec} …");
        let began = Instant::now();
        unpack(&npm::pack(spec, scratch)?, &scratch.join("package"))?;
        eprintln!("fetched {spec}: {} MB in {:.0?}", size_of(&scratch.join("package")) / 1_000_000, began.elapsed());
        Ok(())
    })
}

/// The unpacked npm package of a Codex release.
pub(super) fn release(version: &Version) -> Result<PathBuf> {
    let platform = platform();
    let folder = root()?.join("codex").join(format!("{version}-{platform}"));
    match download(&format!("@openai/codex@{version}-{platform}"), &folder, npm::untar) {
        Ok(()) => Ok(folder),
        Err(Refusal::NoSuchVersion(_)) if npm::has_codex(version)? => {
            bail!(
                "Codex {version} has no package for {platform}; pick another release, or set CODEX_BIN to a build of it"
            )
        }
        Err(Refusal::NoSuchVersion(_)) => {
            bail!(
                "npm has no Codex {version}; `hooktrace releases` lists the pinned releases, and `latest` picks the newest"
            )
        }
        Err(Refusal::Other(error)) => bail!("cannot fetch Codex {version}: {error}"),
    }
}

/// The unpacked npm package `name@version`.
pub(crate) fn package(spec: &str) -> Result<PathBuf> {
    let folder = root()?.join("npm").join(spec.replace('/', "+"));
    match download(spec, &folder, |tarball, into| {
        limit::check_tarball(tarball).and_then(|()| npm::untar(tarball, into))
    }) {
        Ok(()) => Ok(folder),
        Err(Refusal::NoSuchVersion(_)) => bail!("npm has no package {spec}"),
        Err(Refusal::Other(error)) => bail!("cannot fetch {spec}: {error}"),
    }
}

/// `name@version`, with a tag or a missing version looked up.
pub(crate) fn pinned_package(spec: &str) -> Result<String> {
    let name = spec.rsplit_once('@').map(|(name, _)| name).filter(|name| !name.is_empty()).unwrap_or(spec);
    if is_pinned_package(spec) {
        return Ok(spec.into());
    }
    // Anything else could be an option, a path or a URL to npm.
    if !is_pinned_package(&format!("{name}@0.0.0")) || spec.contains(':') {
        bail!("`{spec}` is no npm package; write `npm:name@1.2.3`");
    }
    match npm::view_version(spec)? {
        Some(version) => Ok(format!("{name}@{version}")),
        None => bail!("npm has no package {spec}"),
    }
}

/// Unpacks a package's tarball as `npm install` would, into the new folder `into`.
pub(crate) fn unpack_tarball(tarball: &Path, into: &Path) -> Result<PathBuf> {
    limit::check_tarball(tarball)?;
    npm::untar_less(0, tarball, into)?;
    // npm puts all in one folder. An archive that was made inside a plugin has none.
    let entries: Vec<_> = fs::read_dir(into).context(into.display())?.flatten().collect();
    Ok(match &entries[..] {
        [top]
            if top.file_type().is_ok_and(|kind| kind.is_dir())
                && !top.file_name().to_string_lossy().starts_with('.')
                && top.file_name() != "hooks" =>
        {
            top.path()
        }
        _ => into.into(),
    })
}

/// One folder of the cache.
pub(crate) struct Entry {
    pub folder: PathBuf,
    pub content: Content,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Content {
    Release(Version),
    Package(String),
    /// What was learnt from one binary, which is made again on demand.
    Template(Option<Version>),
    Unfinished,
}

pub(crate) fn entries() -> Result<Vec<Entry>> {
    let (root, suffix) = (root()?, format!("-{}", platform()));
    let mut entries = Vec::new();
    for kind in ["codex", "npm", "templates"] {
        let folders = fs::read_dir(root.join(kind)).into_iter().flatten().flatten().map(|entry| entry.path());
        for folder in folders.filter(|folder| folder.is_dir()) {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            let content = match kind {
                _ if name.ends_with(".partial") => Content::Unfinished,
                "npm" => Content::Package(name.replace('+', "/")),
                "templates" => Content::Template(super::recorded_version(&folder)),
                _ => match name.strip_suffix(&suffix).and_then(|version| version.parse().ok()) {
                    Some(version) => Content::Release(version),
                    None => continue,
                },
            };
            entries.push(Entry { folder, content });
        }
    }
    entries.sort_by(|a, b| a.content.cmp(&b.content));
    Ok(entries)
}

impl Entry {
    pub fn bytes(&self) -> u64 {
        size_of(&self.folder)
    }

    /// Waits for a download that is under way, and never leaves half a release under its name.
    pub fn remove(&self) -> Result<()> {
        let whole =
            if self.content == Content::Unfinished { self.folder.with_extension("") } else { self.folder.clone() };
        let (_lock, scratch) = (lock(&whole)?, beside(&whole, ".partial"));
        fs::remove_dir_all(&scratch).ok();
        if self.content == Content::Unfinished {
            return Ok(());
        }
        fs::rename(&whole, &scratch)
            .and_then(|()| fs::remove_dir_all(&scratch))
            .context(format_args!("cannot remove {}", whole.display()))
    }
}

fn size_of(folder: &Path) -> u64 {
    WalkDir::new(folder).into_iter().flatten().filter_map(|entry| entry.metadata().ok()).map(|file| file.len()).sum()
}
