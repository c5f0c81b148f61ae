//! A set of scenario files, each with its name and its snapshots.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs,
    path::{Path, PathBuf},
};

use crate::{
    domain::{
        error::{Context, Error, Result, bail},
        text,
    },
    report::snapshot::History,
    scenario::{Scenario, discover},
};

/// Where hooktrace's own checkout keeps its scenarios.
const OUR_FOLDER: &str = "tests/scenarios";
/// `init` writes to the first.
const USUAL_FOLDERS: [&str; 2] = ["tests/hooks", OUR_FOLDER];

/// One scenario file.
pub struct Entry {
    /// Its path below the folder that was given, without `.toml`.
    pub name: String,
    /// Its path, as it was given or found.
    pub file: PathBuf,
    /// What it holds.
    pub scenario: Scenario,
    /// Its snapshots.
    pub history: History,
}

impl Entry {
    pub(crate) fn from_stdin() -> Result<Self> {
        let history = History::empty(Path::new(""), "stdin");
        Ok(Self { name: "stdin".into(), file: "-".into(), scenario: Scenario::from_stdin()?, history })
    }

    /// The `--snapshots` folder that finds its history when the file is given by itself.
    pub(crate) fn snapshots_when_alone(&self) -> &Path {
        let is_ours = self.file.canonicalize().is_ok_and(|file| our_checkout(&file).is_some());
        let topics = if is_ours { self.name.matches('/').count() } else { 0 };
        self.history.folder.ancestors().nth(topics).unwrap_or(&self.history.folder)
    }
}

/// The checkout of hooktrace that holds `file` among its scenarios, if one does.
fn our_checkout(file: &Path) -> Option<&Path> {
    let root = file.ancestors().find(|folder| folder.ends_with(OUR_FOLDER))?.parent()?.parent()?;
    root.join("support/codex/releases.txt").is_file().then_some(root)
}

/// Whether a TOML file is meant as a scenario, sound or not.
pub(super) fn is_a_scenario(file: &Path) -> bool {
    const KEYS: [&str; 3] = ["about", "turn", "guard"];
    let source = text::as_typed(&fs::read_to_string(file).unwrap_or_default());
    match source.parse::<toml::Table>() {
        Ok(table) => KEYS.iter().any(|key| table.contains_key(*key)),
        Err(_) => {
            let mut first_words =
                source.lines().filter_map(|line| line.split(['[', ']', '.', '=', ' ', '\t']).find(|it| !it.is_empty()));
            first_words.any(|word| KEYS.contains(&word))
        }
    }
}

/// A folder that cannot be searched counts, so that loading it says why.
pub(crate) fn holds_scenarios(folder: &Path) -> bool {
    folder.is_dir() && discover(folder).map_or(true, |files| files.iter().any(|file| is_a_scenario(file)))
}

/// The usual folders in `root` that hold scenarios. Other tools use the same names for their own tests.
pub(crate) fn usual_folders(root: &Path) -> Vec<PathBuf> {
    USUAL_FOLDERS.iter().map(|name| root.join(name)).filter(|folder| holds_scenarios(folder)).collect()
}

/// Each file once, with its name and the folder of its snapshots.
fn find(paths: &[PathBuf], snapshots: Option<&Path>) -> Result<Vec<(PathBuf, PathBuf, PathBuf)>> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for path in paths {
        let is_folder = path.metadata().context(path.display())?.is_dir();
        super::subject::refuse_a_session(path)?;
        let files = if is_folder { discover(path)? } else { vec![path.clone()] };
        if files.is_empty() {
            bail!("there is no scenario file (*.toml) in {}", path.display());
        }
        for file in files {
            let real = file.canonicalize().context(file.display())?;
            let (parent, checkout) = (file.parent().unwrap_or(&file), our_checkout(&real));
            let name = match checkout {
                Some(root) => real.strip_prefix(root.join(OUR_FOLDER)),
                None => file.strip_prefix(if is_folder { path } else { parent }),
            };
            let name = name.unwrap_or(&file).with_extension("");
            let shared = snapshots.map(Path::to_owned).or(checkout.map(|root| root.join("snapshots")));
            let folder = shared.map_or(parent.join("snapshots"), |shared| shared.join(&name).with_file_name(""));
            if seen.insert(real) {
                found.push((file, name, folder));
            }
        }
    }
    Ok(found)
}

/// Reads the scenario files and folders in `paths`. Without any, `tests/hooks` and `tests/scenarios`, or else the
/// current folder.
///
/// # Errors
/// Lists the first mistake of each file that has one.
pub fn load(paths: &[PathBuf], snapshots: Option<&Path>) -> Result<Vec<Entry>> {
    let mut paths = if paths.is_empty() { usual_folders(Path::new("")) } else { paths.to_vec() };
    if paths.is_empty() {
        paths.push(".".into());
    }
    let (mut entries, mut mistakes) = (Vec::new(), Vec::new());
    let mut folders: HashMap<PathBuf, BTreeMap<String, History>> = HashMap::new();
    let mut owners = HashMap::new();
    for (file, name, folder) in find(&paths, snapshots)? {
        let stem = name.file_name().unwrap_or_default().to_string_lossy();
        if let Some(other) = owners.insert(folder.join(&*stem), file.clone()) {
            bail!("{} and {} would share their snapshots; rename one", other.display(), file.display());
        }
        let histories = folders.entry(folder.clone()).or_insert_with(|| History::all_in(&folder));
        let history = histories.remove(&*stem).unwrap_or_else(|| History::empty(&folder, &stem));
        match Scenario::from_file(&file) {
            Ok(scenario) => entries.push(Entry { name: name.to_string_lossy().into(), file, scenario, history }),
            Err(mistake) => mistakes.push(mistake.to_string()),
        }
    }
    if mistakes.is_empty() { Ok(entries) } else { Err(Error::new(mistakes.join("\n"))) }
}
