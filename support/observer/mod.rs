//! Seeing what Codex does not report: a hook's stdin, output and exit, and hooks that run unannounced.
//!
//! The hook's [`shell`] hands it to a [`tap`], which writes a [`log`]. The [`Observer`] reads the logs.
//! No tap ever waits for the observer, so it can read them as late as it likes.

mod feed;
mod instruments;
mod log;
mod places;
mod sabotage;
mod shell;
pub(crate) mod tap;
mod witness;

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
    sync::OnceLock,
    time::Duration,
};

use tokio::{sync::Mutex, time::sleep};

pub(crate) use self::shell::of_account as shell_of_account;
use crate::{
    domain::{
        error::{Context, Result},
        handler::Inventory,
        observation::Observation,
        rows::Sabotage,
        text::shell_word,
    },
    sandbox::{Sandbox, files},
};

/// A file of this name in the observer's folder tells the taps to do without the witness.
const NO_WITNESS: &str = ".no-witness";
/// How often the logs are looked at while a hook is awaited.
const PAUSE: Duration = Duration::from_millis(2);

/// The run's side: collects the logs of taps.
pub(crate) struct Observer {
    folder: PathBuf,
    /// The runs that `collect` has yet to give.
    uncollected: Mutex<Runs>,
    /// The runs that `next_start` has yet to give.
    untold: Mutex<Runs>,
    lost: OnceLock<String>,
    /// What Codex must get, beyond the sandbox's variables.
    pub variables: Vec<(String, OsString)>,
    /// The plugins whose hooks must be told apart.
    pub plugin_roots: Vec<PathBuf>,
}

/// A place in the list of runs. It moves only when told to, so a wait that meets its deadline loses nothing.
struct Runs {
    list: BufReader<File>,
    line: String,
}

impl Runs {
    /// The name of the next run's log, if one has started.
    fn peek(&mut self) -> Option<&str> {
        if !self.line.ends_with('\n') {
            self.list.read_line(&mut self.line).ok()?;
        }
        self.line.strip_suffix('\n')
    }

    fn advance(&mut self) {
        self.line.clear();
    }
}

impl Observer {
    /// Gets ready to observe the hooks of a sandbox, or says why they cannot be observed.
    /// `undo` is shell code that takes back variables which are meant for Codex alone.
    pub async fn watch(sandbox: &Sandbox, undo: &str, limit: Duration) -> Result<Self, String> {
        let shell = shell::of_account(sandbox.variables())?;
        shell::check_dotenv(&sandbox.codex_home)?;
        let observer = Self::set_up(sandbox, undo).map_err(|error| format!("hooktrace {error}"))?;
        shell::probe(&shell, sandbox, &observer.variables, limit).await?;
        Ok(observer)
    }

    fn set_up(sandbox: &Sandbox, undo: &str) -> Result<Self> {
        let (folder, (program, [mark, role])) = (sandbox.root.join("observed"), sandbox.helper("tap"));
        let [program, logs] = [&program, &folder].map(|path| shell_word(&path.to_string_lossy()));
        let variables =
            shell::intercept(&folder, &format!("{program} {mark} {role} {logs}"), undo, sandbox.variables())?;
        let list = folder.join(log::STARTED);
        files::write(&list, "")?;
        let runs = || -> Result<_> {
            let list = File::open(&list).context(format_args!("cannot read {}", list.display()))?;
            Ok(Mutex::new(Runs { list: BufReader::new(list), line: String::new() }))
        };
        Ok(Self {
            uncollected: runs()?,
            untold: runs()?,
            lost: OnceLock::new(),
            variables,
            folder,
            plugin_roots: Vec::new(),
        })
    }

    pub fn switch_off_the_witness(&self) -> Result<()> {
        files::write(&self.folder.join(NO_WITNESS), "")
    }

    /// Has each hook that starts from now on run with the instruments.
    pub fn inspect(&self) -> Result<()> {
        instruments::install(&self.folder)
    }

    pub fn sabotage(&self, sabotage: Option<&Sabotage>, hooks: &Inventory) -> Result<()> {
        let target = sabotage.and_then(|it| hooks.handlers.iter().find(|handler| handler.id() == it.hook));
        sabotage::order(&self.folder, target.map(|handler| handler.observed_as()).zip(sabotage))
    }

    fn read(&self, log: &Path) -> io::Result<Option<Observation>> {
        let Some(mut seen) = log::read(log)? else { return Ok(None) };
        seen.plugin_root.take_if(|root| !self.plugin_roots.contains(root));
        Ok(Some(seen))
    }

    /// Adds every hook that has started since the last call, once it has ended.
    pub async fn collect(&self, into: &mut Vec<Observation>) {
        let mut runs = self.uncollected.lock().await;
        while let Some(log) = runs.peek().map(|name| self.folder.join(name)) {
            while log::is_being_written(&log) {
                sleep(PAUSE).await;
            }
            match self.read(&log) {
                Ok(seen) => into.extend(seen),
                Err(cause) => drop(self.lost.set(format!("the log of a hook cannot be read: {cause}"))),
            }
            runs.advance();
        }
    }

    /// Waits for the start of a hook that this has not given before, and gives what is known of it so far.
    pub async fn next_start(&self) -> Observation {
        let mut runs = self.untold.lock().await;
        loop {
            if let Some(log) = runs.peek().map(|name| self.folder.join(name)) {
                let (has_ended, seen) = (!log::is_being_written(&log), self.read(&log).ok().flatten());
                if has_ended || seen.is_some() {
                    runs.advance();
                    match seen {
                        Some(seen) => return seen,
                        None => continue,
                    }
                }
            }
            sleep(PAUSE).await;
        }
    }

    /// Every hook that has started so far, whether or not it has ended or been collected.
    pub fn begun(&self) -> Vec<Observation> {
        let list = fs::read_to_string(self.folder.join(log::STARTED)).unwrap_or_default();
        list.lines().filter_map(|name| self.read(&self.folder.join(name)).ok()?).collect()
    }

    /// Why hooks may have run unobserved since the start, if there is a sign of that.
    pub fn lost(&self) -> Option<String> {
        let is_intact = [log::STARTED, shell::BASH_FILE].iter().all(|name| self.folder.join(name).exists());
        if is_intact { self.lost.get().cloned() } else { Some("the sandbox's `observed` folder was removed".into()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::observation::Moment;

    #[tokio::test]
    async fn thousands_of_runs_wait_for_one_collection_and_keep_their_order() {
        let (sandbox, _) = Sandbox::new(&Default::default()).unwrap();
        let observer = Observer::watch(&sandbox, "", Duration::from_secs(60)).await.unwrap();
        for run in 0..5_000 {
            let log = log::Log::begin(&observer.folder, "true".into(), Moment(run)).unwrap();
            log.add_bytes("stdin", br#"{"hook_event_name":"Stop"}"#);
        }
        let mut seen = Vec::new();
        observer.collect(&mut seen).await;
        assert!(seen.iter().map(|run| run.began.0).eq(0..5_000));
        assert_eq!([observer.next_start().await.began, observer.next_start().await.began], [Moment(0), Moment(1)]);
    }

    #[tokio::test]
    async fn the_loss_of_the_folder_is_known() {
        let (sandbox, _) = Sandbox::new(&Default::default()).unwrap();
        let observer = Observer::watch(&sandbox, "", Duration::from_secs(60)).await.unwrap();
        assert_eq!(observer.lost(), None);
        fs::remove_dir_all(&observer.folder).unwrap();
        assert_eq!(observer.lost().unwrap(), "the sandbox's `observed` folder was removed");
    }
}
