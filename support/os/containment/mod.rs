//! Keeping the processes of a run from changing or reaching what lies outside it. The keeper calls this on itself.

#[cfg(target_os = "linux")]
mod capabilities;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod namespaces;
mod seatbelt;
#[cfg(target_os = "linux")]
mod shadow;

use std::{io, net::TcpListener, path::PathBuf, process::Command};

use serde::{Deserialize, Serialize};

use crate::domain::access::Access;

/// Programs ask these for the names of users and groups, and fail for a network account without them.
#[cfg(target_os = "linux")]
const NAME_SERVICES: [&str; 3] = ["/run/nscd", "/run/systemd/userdb", "/var/lib/sss/pipes"];

/// How a run is contained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Means {
    Namespaces,
    Landlock,
    Seatbelt,
    Nothing,
}

impl Means {
    /// Those that this system may have, the best first.
    pub const CANDIDATES: &[Self] =
        if cfg!(target_os = "linux") { &[Self::Namespaces, Self::Landlock] } else { &[Self::Seatbelt] };

    pub fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::Landlock => "Landlock",
            Self::Seatbelt => "sandbox-exec",
            Self::Nothing => "nothing",
        }
    }
}

/// What a keeper is asked to enforce.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Policy {
    pub means: Means,
    /// The run's own folder.
    pub folder: PathBuf,
    /// Its paths are canonical.
    pub access: Access,
    pub model_port: u16,
    /// The folder that takes the place of /etc/codex. None leaves the machine's own.
    pub managed: Option<PathBuf>,
}

impl Policy {
    /// For a keeper that only sees to it that `folder` is removed.
    pub fn none(folder: PathBuf) -> Self {
        Self { means: Means::Nothing, folder, access: Access::default(), model_port: 0, managed: None }
    }

    fn writable(&self) -> impl Iterator<Item = &PathBuf> {
        self.access.writable.iter().chain([&self.folder])
    }

    fn ports(&self) -> impl Iterator<Item = u16> {
        [self.model_port].into_iter().chain(self.access.ports.iter().copied())
    }

    /// The first step, for the whole process, while it has one thread. Where the run gets a network of its own,
    /// this gives the ports that are bound in it: the model's, and then those that lead to the host.
    pub(super) fn isolate_process(&self) -> io::Result<Vec<TcpListener>> {
        match self.means {
            #[cfg(target_os = "linux")]
            Means::Namespaces => namespaces::enter(self),
            _ => Ok(Vec::new()),
        }
    }

    /// The second step, for the thread that starts the run's programs. The others stay free to clean up.
    /// Gives what is left open.
    pub(super) fn restrict_thread(&self) -> io::Result<Vec<&'static str>> {
        match self.means {
            #[cfg(target_os = "linux")]
            Means::Namespaces => {
                capabilities::drop_privileged()?;
                landlock::keep_signals_inside();
                Ok(Vec::new())
            }
            #[cfg(target_os = "linux")]
            Means::Landlock => {
                capabilities::drop_privileged()?;
                landlock::restrict(self)
            }
            Means::Seatbelt => seatbelt::probe(self),
            _ => Ok(Vec::new()),
        }
    }

    /// A command that starts `program` under this policy, from the restricted thread.
    pub(super) fn command(&self, program: &std::path::Path) -> Command {
        if self.means == Means::Seatbelt { seatbelt::command(self, program) } else { Command::new(program) }
    }

    /// Undoes what would keep the keeper from removing the run's folder.
    pub(super) fn release_folder(&self) {
        #[cfg(target_os = "linux")]
        if self.means == Means::Namespaces {
            mounts::detach(&self.folder);
        }
    }
}
