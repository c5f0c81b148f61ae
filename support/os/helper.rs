//! Running the current program again, as one of hooktrace's helper processes.
//!
//! Each sandbox has its own name for the program, which still works after the binary has been
//! replaced or deleted, as a rebuild or an upgrade does.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs::{self, File, Metadata},
    io::{self, Seek},
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, OpenOptionsExt, symlink},
    },
    path::{Path, PathBuf},
    sync::{
        LazyLock, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

/// On Linux, the program of whichever process opens this path.
const OWN_PROGRAM: &str = "/proc/self/exe";

static SERVES_FROM_MAIN: AtomicBool = AtomicBool::new(false);
static PROGRAM: LazyLock<io::Result<Mutex<File>>> =
    LazyLock::new(|| File::open(OWN_PROGRAM).or_else(|_| File::open(env::current_exe()?)).map(Mutex::new));

/// The place in a program that looks for a helper's arguments.
#[derive(Clone, Copy)]
pub(crate) enum Entry {
    Main,
    /// Runs before `main`. For programs that only link this library.
    Constructor,
}

impl Entry {
    fn mark(self) -> &'static str {
        match self {
            Self::Main => "--hooktrace-helper",
            Self::Constructor => "--hooktrace-helper-before-main",
        }
    }

    /// The role and its arguments, if this process was started to be a helper at this place.
    pub fn request(self) -> Option<(OsString, Vec<OsString>)> {
        let mut arguments = own_arguments().into_iter().skip(1);
        arguments.next().filter(|first| first == self.mark())?;
        Some((arguments.next().unwrap_or_default(), arguments.collect()))
    }
}

/// With musl the standard library learns the arguments only as `main` starts.
fn own_arguments() -> Vec<OsString> {
    if env::args_os().len() > 0 {
        return env::args_os().collect();
    }
    let line = fs::read("/proc/self/cmdline").unwrap_or_default();
    let words = line.strip_suffix(b"\0").unwrap_or(&line).split(|&byte| byte == 0);
    words.map(|word| OsStr::from_bytes(word).into()).collect()
}

/// Says that this program's `main` serves the helper roles, and opens the program while it is still in place.
pub(crate) fn use_main() {
    SERVES_FROM_MAIN.store(true, Ordering::Relaxed);
    LazyLock::force(&PROGRAM);
}

/// The program and arguments that start the helper named `role`, for as long as the keeper of `sandbox` lives.
pub(crate) fn in_sandbox<'a>(sandbox: &Path, role: &'a str) -> (PathBuf, [&'a str; 2]) {
    let entry = if SERVES_FROM_MAIN.load(Ordering::Relaxed) { Entry::Main } else { Entry::Constructor };
    (program_in(sandbox), [entry.mark(), role])
}

pub(super) fn program_in(sandbox: &Path) -> PathBuf {
    sandbox.join("hooktrace")
}

/// Puts this program into a new sandbox: by way of /proc, or else as a hard link, or else as a copy.
pub(super) fn install(sandbox: &Path) -> io::Result<()> {
    let program = PROGRAM.as_ref().map_err(|cause| io::Error::other(format!("cannot open this program: {cause}")))?;
    let mut program = program.lock().unwrap_or_else(PoisonError::into_inner);
    let identity = |file: Metadata| (file.dev(), file.ino());
    let (own, path) = (identity(program.metadata()?), program_in(sandbox));
    // An earlier keeper may have been refused its containment.
    fs::remove_file(&path).ok();
    let is_own = |path: &Path| path.metadata().is_ok_and(|file| identity(file) == own);
    if super::uses_linux_calls() && is_own(OWN_PROGRAM.as_ref()) {
        return symlink(OWN_PROGRAM, path);
    }
    if env::current_exe().and_then(|current| fs::hard_link(current.canonicalize()?, &path)).is_ok() && is_own(&path) {
        return Ok(());
    }
    fs::remove_file(&path).ok();
    program.rewind()?;
    io::copy(&mut *program, &mut File::options().write(true).create_new(true).mode(0o700).open(path)?).map(drop)
}

/// Makes a link into /proc name this very thread, so that a shell which opens it gets this program too.
/// A contained process may look into no other thread of the keeper.
pub(super) fn share(sandbox: &Path) -> io::Result<()> {
    let path = program_in(sandbox);
    if path.is_symlink() {
        fs::remove_file(&path)?;
        symlink(fs::canonicalize("/proc/thread-self")?.join("exe"), path)?;
    }
    Ok(())
}
