//! Choosing the best containment that this machine has, and saying what that leaves open.

use std::{
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use super::{MANAGED, private_folder};
use crate::{
    domain::{
        access::{Access, MANAGED_FOLDER},
        error::{Context, Result, bail},
    },
    os::{
        containment::{Means, Policy},
        keeper::{Keeper, Refusal},
    },
};

const NEEDS_NAMESPACES: &str = "It needs Linux 5.12 or later, and either root or unprivileged user namespaces.";

/// How much containment a run must have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Level {
    /// The best that the machine has.
    #[default]
    Best,
    /// For `--no-network`, which nothing but namespaces can promise.
    Full,
    Off,
}

/// What the run finds in /etc/codex.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Managed {
    #[default]
    Empty,
    /// What is put in the sandbox's `managed` folder.
    Own,
    /// As `Own`, with a copy of the machine's. So the machine's will do where there are no namespaces.
    Machines,
}

/// What a sandbox is asked to be.
#[derive(Clone, Debug, Default)]
pub(crate) struct Terms {
    pub level: Level,
    pub access: Access,
    pub managed: Managed,
}

pub(super) struct Contained {
    pub keeper: Keeper,
    /// Bound in the run's own network, if it has one.
    pub listeners: Vec<TcpListener>,
    pub means: Means,
    pub uncontained: Option<String>,
}

impl Terms {
    /// Hands `folder` to a keeper.
    pub(super) fn enforce(&self, folder: TempDir, model_port: u16) -> Result<Contained> {
        // An empty folder means to Codex what no folder does.
        let needs_folder = self.managed != Managed::Empty || Path::new(MANAGED_FOLDER).exists();
        let (access, managed) = (self.canonical_access()?, needs_folder.then(|| folder.path().join(MANAGED)));
        let mut policy = Policy { access, model_port, managed, ..Policy::none(folder.path().into()) };
        let mut refusals = Vec::new();
        for &means in if self.level == Level::Off { &[Means::Nothing] } else { Means::CANDIDATES } {
            if means != Means::Namespaces {
                self.can_do_without_namespaces(&refusals)?;
            }
            policy.means = means;
            match Keeper::start(&policy) {
                Ok((keeper, listeners)) => {
                    drop(folder.keep());
                    let uncontained = self.what_is_open(means, &keeper.ready.gaps, &refusals);
                    return Ok(Contained { keeper, listeners, means, uncontained });
                }
                Err(Refusal::Unenforceable(cause)) => refusals.push(format!("{}: {cause}", means.name())),
                Err(Refusal::Failed(cause)) => bail!("cannot start the keeper process: {cause}"),
            }
        }
        bail!(
            "this machine cannot contain a run ({}).\nTo run all the same, pass --uncontained or set \
             HOOKTRACE_UNCONTAINED=1. Hooks and commands can then change and reach all that you can.",
            refusals.join("; ")
        )
    }

    fn canonical_access(&self) -> Result<Access> {
        let mut access = self.access.clone();
        for folder in &mut access.writable {
            *folder = folder.canonicalize().context(format_args!("cannot allow writes to {}", folder.display()))?;
        }
        access.ports.sort_unstable();
        access.ports.dedup();
        Ok(access)
    }

    fn can_do_without_namespaces(&self, refusals: &[String]) -> Result<()> {
        let cause = match refusals.first() {
            Some(refusal) => refusal,
            None if self.level == Level::Off => "this run is uncontained",
            None => "only Linux has namespaces",
        };
        if self.level == Level::Full {
            bail!("--no-network cannot be enforced ({cause}). {NEEDS_NAMESPACES}");
        }
        if self.managed == Managed::Own {
            bail!("the run cannot have its own {MANAGED_FOLDER} ({cause}). {NEEDS_NAMESPACES}");
        }
        Ok(())
    }

    fn what_is_open(&self, means: Means, gaps: &[String], refusals: &[String]) -> Option<String> {
        let mut gaps = match means {
            Means::Namespaces => return None,
            Means::Nothing => vec!["files, the network and signals".to_owned()],
            Means::Landlock | Means::Seatbelt => gaps.to_vec(),
        };
        let is_managed = fs::read_dir(MANAGED_FOLDER).is_ok_and(|mut entries| entries.next().is_some());
        if is_managed && self.managed == Managed::Empty {
            gaps.push(format!("this machine's {MANAGED_FOLDER}"));
        }
        let why = match (means, refusals.first()) {
            (Means::Nothing, _) => "--uncontained".into(),
            (_, Some(refusal)) => format!("{} only; {refusal}", means.name()),
            (_, None) => format!("{}, which is untested", means.name()),
        };
        Some(format!("not contained: {} ({why})", gaps.join(", ")))
    }
}

/// A temporary folder that is removed however this process ends.
#[derive(Debug)]
pub(crate) struct Scratch {
    pub path: PathBuf,
    _keeper: Keeper,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let folder = private_folder()?;
        match Keeper::start(&Policy::none(folder.path().into())) {
            Ok((keeper, _)) => Ok(Self { path: folder.keep(), _keeper: keeper }),
            Err(Refusal::Unenforceable(cause)) => bail!("cannot start the keeper process: {cause}"),
            Err(Refusal::Failed(cause)) => bail!("cannot start the keeper process: {cause}"),
        }
    }
}
