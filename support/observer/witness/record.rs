//! From the thousands of calls that a hook's processes make to the few that tell something.

use std::{
    collections::{HashMap, HashSet},
    hash::Hash,
    path::{Path, PathBuf},
};

use indexmap::IndexSet;
use nix::errno::Errno;

use super::{
    changes::{self, Changes},
    programs::{self, Program, Role},
};
use crate::{
    domain::activity::{Activity, Interpreter, Peer, is_a_cache},
    observer::places::Places,
    os::tracer::{Address, Event, Task, Usage},
};

const MAX_LISTED: usize = 200;
/// Interpreters and shells look for these by themselves.
const SOUGHT_BY_ALL: &str = "package.json pyvenv.cfg pybuilddir.txt site-packages node_modules .node_modules \
    .node_libraries .python-version .nvmrc .bashrc .bash_profile .bash_login .bash_logout .profile .zshenv \
    .terminfo .local/lib bunfig.toml .bunfig.toml tsconfig.json \
    jsconfig.json .jq <string> <stdin> <unknown> Modules";
/// The C library asks these for the names of users and hosts.
const NAME_SERVICES: [&str; 3] = ["nscd", "/run/systemd/", "/var/lib/sss/"];
const NAME_SERVER_PORT: u16 = 53;

pub(super) struct Record<'a> {
    pub activity: Activity,
    places: &'a Places,
    /// What each living task runs, and its name if it has started a program itself.
    tasks: HashMap<Task, (Role, Option<String>)>,
    /// The folders of PATH in which each name was not found.
    searches: HashMap<String, HashSet<PathBuf>>,
    /// Programs and packages that are there.
    found: HashSet<String>,
    changes: Changes,
    /// How often each has started.
    interpreters: HashMap<String, usize>,
    /// The tasks that run a tool which has done no work yet.
    untried_tools: HashMap<Task, String>,
}

/// Says whether there was no room.
pub(super) fn add<T: Hash + Eq>(list: &mut IndexSet<T>, item: T) -> bool {
    let is_full = list.len() >= MAX_LISTED && !list.contains(&item);
    if !is_full {
        list.insert(item);
    }
    is_full
}

impl<'a> Record<'a> {
    pub fn new(places: &'a Places) -> Self {
        let activity = Activity { is_traced: true, ..Activity::default() };
        Self {
            activity,
            places,
            tasks: HashMap::new(),
            searches: HashMap::new(),
            found: HashSet::new(),
            changes: Changes::default(),
            interpreters: HashMap::new(),
            untried_tools: HashMap::new(),
        }
    }

    /// `first` is the shell that runs the hook's command.
    pub fn see(&mut self, first: Task, event: Event) {
        match event {
            Event::Forked { parent, child } => _ = self.tasks.insert(child, (self.role(parent).clone(), None)),
            Event::Ran { task, .. } if task == first && !self.tasks.contains_key(&task) => {
                self.tasks.insert(task, (Role::Own, None));
            }
            Event::Ran { task, program, arguments, cwd } => self.ran(task, &program, &arguments, &cwd),
            Event::File { task, path, usage, size_before, error } => {
                if !matches!(usage, Usage::Look | Usage::Execute) && error != Some(Errno::EEXIST) {
                    changes::tried(&mut self.activity, self.places, &path);
                }
                match error {
                    Some(error) => self.failed(task, &path, usage, error),
                    None => {
                        self.found(&path, usage);
                        self.changes.done(&mut self.activity, self.places, &path, usage, size_before);
                    }
                }
            }
            Event::Illegible => self.activity.is_cut = true,
            Event::Connected { address, is_reached } => self.connected(address, is_reached),
            Event::Ended { task, has_failed } => {
                self.tasks.remove(&task);
                self.activity.is_unfinished = !self.tasks.is_empty();
                if let Some(name) = self.untried_tools.remove(&task).filter(|_| has_failed) {
                    self.activity.tools.shift_remove(&name);
                    add(&mut self.activity.failed_tools, name);
                }
                self.changes.add_the_grown(&mut self.activity, self.places);
                if task == first {
                    self.activity.left_running = self.tasks.values().filter_map(|(_, name)| name.clone()).collect();
                    self.activity.left_running.sort();
                }
            }
        }
    }

    pub fn is_foreign(&self, task: Task) -> bool {
        *self.role(task) == Role::Foreign
    }

    fn role(&self, task: Task) -> &Role {
        self.tasks.get(&task).map_or(&Role::Foreign, |(role, _)| role)
    }

    fn ran(&mut self, task: Task, file: &Path, arguments: &[String], cwd: &Path) {
        let Program { name, role, script, is_a_tool } = Program::of(file, arguments, cwd, self.role(task), self.places);
        self.found(file, Usage::Execute);
        let activity = &mut self.activity;
        activity.went_on = true;
        activity.tried_to_start.shift_remove(&name);
        activity.is_cut |= add(&mut activity.started, name.clone());
        if is_a_tool && !activity.tools.contains(&name) {
            self.untried_tools.insert(task, name.clone());
            add(&mut activity.tools, name.clone());
        }
        if role == Role::Own && !programs::is_a_wrapper(&name) {
            let start = self.interpreters.entry(name.clone()).or_default();
            *start += 1;
            activity.interpreter = Some(Interpreter { name: name.clone(), start: *start });
        }
        if let Some(script) = &script {
            // Node adds the extension.
            let is_there = script.exists() || script.with_added_extension("js").exists();
            add(if is_there { &mut activity.scripts } else { &mut activity.missing_scripts }, self.places.name(script));
        }
        if name == "jq" && role != Role::Foreign {
            add(&mut activity.filters, programs::paths_in_filter(arguments));
        }
        // A `cat` or a `sleep` that outlasts the hook is no daemon.
        let daemon = script.and_then(|script| Some(script.file_name()?.to_string_lossy().into())).or(Some(name));
        let daemon = daemon.filter(|_| !matches!(role, Role::Utility(_)));
        self.tasks.insert(task, (role, daemon));
    }

    fn found(&mut self, path: &Path, usage: Usage) {
        let activity = &mut self.activity;
        if let Some(package) = package_in(path) {
            activity.missing_packages.shift_remove(&package);
            self.found.insert(package);
        }
        if let Some(name) =
            path.file_name().filter(|_| usage == Usage::Execute || self.places.is_a_place_for_programs(path))
        {
            activity.missing_programs.shift_remove(&*name.to_string_lossy());
            self.found.insert(name.to_string_lossy().into());
        }
        let name = self.places.name(path);
        // It found the file, or another form of it, or it has made it.
        let is_needless = |missed: &String| name.starts_with(&*Path::new(missed).with_extension("").to_string_lossy());
        activity.missing_files.retain(|missed| !is_needless(missed));
    }

    fn failed(&mut self, task: Task, path: &Path, usage: Usage, error: Errno) {
        let (changes, whole) = (!matches!(usage, Usage::Look | Usage::Execute), path.display().to_string());
        if let (Usage::Execute, Some(name)) = (usage, path.file_name()) {
            self.activity.is_cut |= add(&mut self.activity.tried_to_start, name.to_string_lossy().into());
        }
        match error {
            Errno::ENOENT | Errno::ENOTDIR if usage != Usage::Remove => {
                if matches!(usage, Usage::Write | Usage::Append | Usage::MakeFolder) {
                    add(&mut self.activity.without_a_folder, self.places.name(path));
                }
                self.missed(task, path);
            }
            Errno::ENXIO if changes && whole == "/dev/tty" => self.activity.lacks_a_terminal = true,
            Errno::E2BIG => self.activity.overfed = path.file_name().map(|name| name.to_string_lossy().into()),
            // The last is what an overlay answers a plain user about another user's folder.
            Errno::EROFS | Errno::EACCES | Errno::EPERM | Errno::EOVERFLOW
                if changes && !whole.contains("__pycache__") =>
            {
                self.activity.went_on = false;
                self.activity.is_cut |= add(&mut self.activity.refused, whole);
            }
            _ => {}
        }
    }

    fn missed(&mut self, task: Task, path: &Path) {
        match self.role(task) {
            // The second look puts a folder of its own on PATH.
            _ if path.starts_with(self.places.sandbox.join("observed")) => return,
            Role::Own => {}
            Role::Utility(files) if files.iter().any(|file| file == path) => {}
            _ => return,
        }
        let (activity, file_name) = (&mut self.activity, path.file_name().unwrap_or_default().to_string_lossy());
        if let Some(package) = package_in(path) {
            if !self.found.contains(&package) && !package.contains('.') {
                add(&mut activity.missing_packages, package);
            }
        } else if let Some(folder) = path.parent().filter(|_| self.places.is_a_place_for_programs(path)) {
            let folders = self.searches.entry(file_name.to_string()).or_default();
            folders.insert(folder.into());
            if folders.len() >= self.places.path.len().min(3)
                && !self.found.contains(&*file_name)
                && !is_noise(&file_name)
            {
                add(&mut activity.missing_programs, file_name.into());
            }
        } else {
            // `$UNSET/.claude/x` names a folder at the top that no system has.
            let is_astray =
                || path.ancestors().take_while(|it| it.parent().is_some()).last().is_some_and(|top| !top.exists());
            let name = self.places.inside(path).or_else(|| is_astray().then(|| path.display().to_string()));
            if let Some(name) =
                name.filter(|name| !is_noise(name) && !is_a_cache(name) && !name.starts_with("$TMPDIR/"))
            {
                // The latest is the most telling.
                activity.missing_files.shift_remove(&name);
                add(&mut activity.missing_files, name);
            }
        }
    }

    fn connected(&mut self, address: Address, is_reached: bool) {
        let peer = match address {
            Address::Unix(path) if NAME_SERVICES.iter().any(|it| path.to_string_lossy().contains(it)) => return,
            Address::Unix(path) => Peer::Socket(self.places.name(&path)),
            // The C library sorts addresses by a connection that sends nothing.
            Address::Internet(address) if address.port() == 0 => return,
            Address::Internet(address) => {
                let leads_on = [Some(NAME_SERVER_PORT), self.places.proxy].contains(&Some(address.port()));
                if address.ip().is_loopback() && !leads_on { Peer::Port(address.port()) } else { Peer::Network }
            }
        };
        let activity = &mut self.activity;
        if is_reached {
            activity.unreached.shift_remove(&peer);
            activity.is_cut |= add(&mut activity.reached, peer);
        } else if !activity.reached.contains(&peer) {
            activity.went_on = false;
            activity.is_cut |= add(&mut activity.unreached, peer);
        }
    }
}

fn is_noise(name: &str) -> bool {
    let is_for_an_interpreter =
        [".so", ".pyc", "._pth", ".node"].iter().any(|end| name.ends_with(end)) || name.contains("__init__.");
    is_for_an_interpreter
        || SOUGHT_BY_ALL.split_whitespace().any(|part| format!("/{name}/").contains(&format!("/{part}/")))
}

/// The npm package that `path` lies in.
fn package_in(path: &Path) -> Option<String> {
    let mut parts = path.to_str()?.rsplit_once("/node_modules/")?.1.split('/');
    match parts.next()? {
        scope if scope.starts_with('@') => Some(format!("{scope}/{}", parts.next()?)),
        name => Some(name.into()),
    }
}
