//! What a turn must show.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::{Map, Value};

use super::guard::Guard;
use crate::domain::{
    error::Result,
    event::Event,
    fault::Fault,
    secrets::Secrets,
    status::{CallEffect, Status, TurnStatus},
};

/// All that the rules hold a journal against.
#[derive(Clone, Debug, Default)]
pub(crate) struct Expectations {
    pub turns: Vec<Expect>,
    pub allow: Vec<Fault>,
    /// Events that must each have a completed run in some turn.
    pub completes: Vec<Event>,
    /// What must come through Codex from the model, where no hook is there to change it.
    pub answer: Option<String>,
    /// The hooks' own words stay out of the trace.
    pub hides_hook_text: bool,
    pub shows_stdin: bool,
    pub guard: Option<Guard>,
    /// Why the scenario must fail.
    pub known_gap: Option<String>,
}

#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[serde(untagged)]
pub(crate) enum HookExpectation {
    Every(Status),
    /// Exactly these runs, in this order.
    Runs(Vec<Status>),
}

// A derived untagged enum would hide which status was mistyped.
impl<'de> Deserialize<'de> for HookExpectation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parsed = match toml::Value::deserialize(deserializer)? {
            toml::Value::Table(_) => {
                let advice =
                    "a hook takes a status or a list of them; a name with a dot needs quotes, as in \"guard.js\"";
                return Err(D::Error::custom(advice));
            }
            list @ toml::Value::Array(_) => list.try_into().map(Self::Runs),
            status => status.try_into().map(Self::Every),
        };
        parsed.map_err(|error| D::Error::custom(error.message()))
    }
}

/// A list for each hook.
pub(crate) type Patterns = BTreeMap<String, Vec<String>>;

/// What one turn must show.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Expect {
    /// How the turn ends.
    pub status: TurnStatus,
    /// The status of each named hook, or of each of its runs.
    pub hooks: BTreeMap<String, HookExpectation>,
    /// Fields that some run of each named hook gets.
    pub stdin: BTreeMap<String, Map<String, Value>>,
    /// Text in what Codex takes from each named hook.
    pub hook_says: BTreeMap<String, String>,
    /// Text in the stdout of some run of each named hook.
    pub stdout: BTreeMap<String, String>,
    /// Text in the stderr of some run of each named hook.
    pub stderr: BTreeMap<String, String>,
    /// Hooks that run, and print nothing.
    pub silent: Vec<String>,
    /// Hooks that run, and read their stdin to its end each time.
    pub reads_stdin: Vec<String>,
    /// The longest that any run of each named hook may take.
    pub within_ms: BTreeMap<String, u64>,
    /// Files that each named hook writes or removes. `*` stands for any text, here and in the next five keys.
    pub writes: Patterns,
    /// Files that it does not try to.
    pub never_writes: Patterns,
    /// Programs that each named hook starts.
    pub starts: Patterns,
    /// Programs that it does not try to start.
    pub never_starts: Patterns,
    /// What each named hook tries to connect to: "the network", "port N", or a socket's path.
    pub reaches: Patterns,
    /// What it does not try to.
    pub never_reaches: Patterns,
    /// Texts in some model request, history included.
    pub model_sees: Vec<String>,
    /// Texts in what this turn adds to the requests.
    pub model_newly_sees: Vec<String>,
    /// Texts in some request of a subagent.
    pub subagent_sees: Vec<String>,
    /// Texts in no model request.
    pub model_never_sees: Vec<String>,
    /// Texts in no request of the main thread.
    pub parent_never_sees: Vec<String>,
    /// Texts in the main thread's last request of the turn, history included.
    pub last_request_holds: Vec<String>,
    /// How often each text is in that request.
    pub last_request_counts: BTreeMap<String, usize>,
    /// How many requests the main thread makes.
    pub requests: Option<usize>,
    /// What comes of each call, in order.
    pub calls: Option<Vec<CallEffect>>,
    /// How often the user is asked.
    pub approvals: Option<usize>,
    /// Texts in some warning from Codex.
    pub warnings: Vec<String>,
    /// Texts that the terminal shows.
    pub screen_shows: Vec<String>,
    /// Paths that exist afterwards: in the workspace, or under `~/` or `$PLUGIN_DATA/`. `*` stands for any text in a name.
    pub files: Vec<PathBuf>,
    /// Paths that do not.
    pub no_files: Vec<PathBuf>,
    /// Text in each of these files.
    pub file_contains: BTreeMap<PathBuf, String>,
    /// Text that each of these files, which must exist, does not hold.
    pub file_lacks: BTreeMap<PathBuf, String>,
    /// How many lines each of these files has.
    pub file_lines: BTreeMap<PathBuf, usize>,
}

impl Expect {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().chain(&self.no_files).chain(self.paths_to_read())
    }

    pub fn paths_to_read(&self) -> impl Iterator<Item = &PathBuf> {
        self.file_contains.keys().chain(self.file_lacks.keys()).chain(self.file_lines.keys())
    }

    /// The keys that only the witness can judge.
    pub fn activities(&self) -> [(&'static str, &Patterns); 6] {
        [
            ("writes", &self.writes),
            ("never_writes", &self.never_writes),
            ("starts", &self.starts),
            ("never_starts", &self.never_starts),
            ("reaches", &self.reaches),
            ("never_reaches", &self.never_reaches),
        ]
    }

    /// Every name by which this picks hooks, with the key that it stands under.
    pub fn hook_names(&self) -> Vec<(&'static str, &String)> {
        let keys: [(_, Vec<_>); 8] = [
            ("hooks", self.hooks.keys().collect()),
            ("stdin", self.stdin.keys().collect()),
            ("hook_says", self.hook_says.keys().collect()),
            ("stdout", self.stdout.keys().collect()),
            ("stderr", self.stderr.keys().collect()),
            ("reads_stdin", self.reads_stdin.iter().collect()),
            ("silent", self.silent.iter().collect()),
            ("within_ms", self.within_ms.keys().collect()),
        ];
        let activities = self.activities().map(|(key, table)| (key, table.keys().collect()));
        keys.into_iter()
            .chain(activities)
            .flat_map(|(key, names)| names.into_iter().map(move |name| (key, name)))
            .collect()
    }

    /// Every text that is searched for, with the key that it stands under.
    pub fn texts_mut(&mut self) -> Vec<(&'static str, &mut String)> {
        let keys: [(_, Vec<_>); 13] = [
            ("hook_says", self.hook_says.values_mut().collect()),
            ("stdout", self.stdout.values_mut().collect()),
            ("stderr", self.stderr.values_mut().collect()),
            ("model_sees", self.model_sees.iter_mut().collect()),
            ("model_newly_sees", self.model_newly_sees.iter_mut().collect()),
            ("subagent_sees", self.subagent_sees.iter_mut().collect()),
            ("model_never_sees", self.model_never_sees.iter_mut().collect()),
            ("parent_never_sees", self.parent_never_sees.iter_mut().collect()),
            ("last_request_holds", self.last_request_holds.iter_mut().collect()),
            ("warnings", self.warnings.iter_mut().collect()),
            ("screen_shows", self.screen_shows.iter_mut().collect()),
            ("file_contains", self.file_contains.values_mut().collect()),
            ("file_lacks", self.file_lacks.values_mut().collect()),
        ];
        keys.into_iter().flat_map(|(key, texts)| texts.into_iter().map(move |text| (key, text))).collect()
    }

    /// The texts that must be missing somewhere.
    pub fn unwanted_texts(&self) -> impl Iterator<Item = &String> {
        let never_seen = self.model_never_sees.iter().chain(&self.parent_never_sees);
        never_seen.chain(self.file_lacks.values()).chain(self.last_request_counts.keys())
    }

    /// A journal holds no secret, so an expectation must name one by its token too.
    pub fn redacted(mut self, secrets: &Secrets) -> Self {
        self.texts_mut().into_iter().for_each(|(_, text)| *text = secrets.hide(text));
        for field in self.stdin.values_mut().flat_map(Map::values_mut) {
            *field = secrets.hide_in_json(field);
        }
        for pattern in self.writes.values_mut().chain(self.never_writes.values_mut()).flatten() {
            *pattern = secrets.hide(pattern);
        }
        let hide = |path: &PathBuf| PathBuf::from(secrets.hide(&path.to_string_lossy()));
        self.files.iter_mut().chain(&mut self.no_files).for_each(|path| *path = hide(path));
        self.file_contains = self.file_contains.into_iter().map(|(path, text)| (hide(&path), text)).collect();
        self.file_lacks = self.file_lacks.into_iter().map(|(path, text)| (hide(&path), text)).collect();
        self.file_lines = self.file_lines.into_iter().map(|(path, lines)| (hide(&path), lines)).collect();
        self.last_request_counts =
            self.last_request_counts.into_iter().map(|(text, count)| (secrets.hide(&text), count)).collect();
        self
    }
}
