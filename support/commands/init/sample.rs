//! What one hook did in one run, and the expectations that several such runs agree on.

use std::{
    collections::BTreeMap,
    fs::File,
    io::Read,
    path::Path,
    sync::LazyLock,
    time::{Duration, UNIX_EPOCH},
};

use regex::Regex;
use serde::Serialize;
use serde_json::Value;
use walkdir::WalkDir;

use super::{
    draft::{entry, list, quoted},
    excerpt,
    hook::Hook,
    trigger::PATCHED_FILE,
};
use crate::{
    domain::{
        event::Event,
        observation::{Moment, Observation},
        status::{EntryKind, Status, TurnStatus},
        text,
    },
    judge::{
        Masks,
        trace::{self, Delivery, Node},
    },
    report::outcome::Outcome,
};

/// File times come from a coarser clock than the observer's.
const CLOCK_SLACK: Duration = Duration::from_millis(20);
/// What Codex, git and interpreters write for themselves.
const NOT_THE_HOOKS: [&str; 7] = [PATCHED_FILE, ".git", "node_modules", "__pycache__", ".cache", ".npm", ".rustup"];

const REFUSES: &str = "refuses";
const OBJECTS: &str = "objects to the result";
const STOPS: &str = "says to stop";

/// How much a scenario's expectations prove.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Proof {
    /// That Codex starts it and it does not fail, which an empty script would do too.
    Starts,
    /// That some code ran, and no more.
    Lives,
    /// What it does.
    Acts,
}

/// From the last turn of a run. Its texts are masked.
#[derive(Clone, Default)]
pub(super) struct Sample {
    statuses: Vec<String>,
    turn_status: TurnStatus,
    calls: Vec<String>,
    said: String,
    sent_to_the_model: String,
    /// Some context was cut, or never sent.
    lost_words: bool,
    stdout: String,
    stderr: String,
    is_observed: bool,
    reads_stdin: bool,
    files: BTreeMap<String, String>,
    /// As in "it adds context".
    deed: Option<&'static str>,
}

/// Lines for `[turn.expect]`.
pub(super) struct Expected {
    pub lines: Vec<String>,
    pub proof: Proof,
    /// As in "it adds context".
    pub deed: String,
}

impl Sample {
    /// None if the hook did not run.
    pub fn of(hook: &Hook, outcome: &Outcome) -> Option<Self> {
        let (journal, turn) = (&outcome.played.journal, outcome.verdict.trace.turns.last()?);
        let (masks, picked) = (Masks::of(journal), journal.inventories.last()?.pick(&hook.name));
        let runs = trace::runs(&turn.nodes).into_iter().map(|(run, _)| run);
        let runs: Vec<_> = runs.filter(|run| picked.iter().any(|it| it.identity() == run.handler.identity())).collect();
        runs.iter().find(|run| run.handler.identity() == hook.handler.identity())?;
        let seen: Vec<_> = runs.iter().filter_map(|run| run.seen.as_ref()).collect();
        let entries: Vec<_> = runs.iter().flat_map(|run| &run.entries).collect();
        let masked = |texts: Vec<&str>| masks.apply(texts.join("\n").trim());
        let ended = |status: Status| runs.iter().any(|run| run.status == status);
        let deed = match hook.handler.known_event() {
            Some(Event::Stop | Event::SubagentStop) if ended(Status::Blocked) => Some("sends the model back to work"),
            Some(Event::PostToolUse) if ended(Status::Blocked) => Some(OBJECTS),
            _ if ended(Status::Blocked) => Some(REFUSES),
            _ if ended(Status::Stopped) => Some(STOPS),
            _ if entries.iter().any(|entry| entry.kind == EntryKind::Context) => Some("adds context"),
            _ if entries.iter().any(|entry| entry.kind == EntryKind::Warning) => Some("tells the user"),
            _ => None,
        };
        Some(Self {
            statuses: runs.iter().map(|run| run.status.to_string()).collect(),
            turn_status: turn.status?,
            calls: turn.nodes.iter().filter_map(Node::call).map(|call| call.effect.kind.to_string()).collect(),
            said: masked(entries.iter().map(|entry| &*entry.text).collect()),
            sent_to_the_model: journal.new_in(journal.turns.len() - 1).join("\n"),
            lost_words: entries.iter().any(|entry| {
                entry.kind == EntryKind::Context && matches!(entry.delivery, Some(Delivery::Cut | Delivery::NotSent))
            }),
            stdout: masked(seen.iter().map(|it| it.stdout.trim()).collect()),
            stderr: masked(seen.iter().map(|it| it.stderr.trim()).collect()),
            is_observed: seen.len() == runs.len(),
            reads_stdin: seen.iter().all(|it| !it.stdin_unread),
            files: written_files(outcome, &seen).into_iter().map(|(path, it)| (path, masks.apply(&it))).collect(),
            deed,
        })
    }

    /// Whether Codex took any words from it.
    pub fn speaks(&self) -> bool {
        !self.said.is_empty()
    }

    /// What is no fault for Codex, and yet may not be meant.
    pub fn doubts(&self) -> Vec<String> {
        let complaint = self.complaint().map(|line| text::one_line(line, 160));
        let doubts = [
            complaint.map(|line| format!("its stderr may tell of a fault, so the scenario does not expect it: {line}")),
            matches!(self.deed, Some(REFUSES | OBJECTS | STOPS))
                .then(|| "it held up the turn that `init` tried. Keep the scenario only if that is meant".into()),
            self.lost_words.then(|| "the model did not get all that it said".into()),
        ];
        doubts.into_iter().flatten().collect()
    }

    /// Words on stderr that may tell of a fault, though the hook did not fail.
    fn complaint(&self) -> Option<&str> {
        static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)error|exception|traceback|fatal|fail|warn|not found|no such|missing|cannot|can't|could not|unable|denied")
                .expect("the pattern is valid")
        });
        self.stderr.lines().find(|line| COMPLAINT.is_match(line) && !self.said.contains(line))
    }
}

/// The start of each file that changed while the hook ran, by the path that an expectation gives it.
fn written_files(outcome: &Outcome, runs: &[&Observation]) -> BTreeMap<String, String> {
    let is_during = |time| {
        runs.iter().any(|Observation { began: Moment(began), millis, .. }| {
            let start = UNIX_EPOCH + Duration::from_micros(*began);
            (start - CLOCK_SLACK..start + Duration::from_millis(millis.unwrap_or_default()) + CLOCK_SLACK)
                .contains(&time)
        })
    };
    let sandbox = &outcome.played.sandbox;
    let data = sandbox.codex_home.join("plugins/data").read_dir().into_iter().flatten().flatten();
    let folders = [("", sandbox.workspace.clone()), ("~/", sandbox.root.join("home"))];
    let mut files = BTreeMap::new();
    for (prefix, folder) in folders.into_iter().chain(data.map(|it| ("$PLUGIN_DATA/", it.path()))) {
        let walk = WalkDir::new(&folder).min_depth(1).into_iter();
        for file in walk.filter_entry(|it| !NOT_THE_HOOKS.iter().any(|name| it.file_name() == *name)).flatten() {
            let changed = file.metadata().ok().filter(|it| it.is_file()).and_then(|it| it.modified().ok());
            let path = file.path().strip_prefix(&folder).ok().and_then(Path::to_str);
            // A name with a number may hold a date or an id.
            let path = path.filter(|it| !it.contains(|c: char| c.is_ascii_digit()) && changed.is_some_and(is_during));
            if let Some(path) = path {
                let mut start = Vec::new();
                File::open(file.path()).and_then(|it| it.take(1 << 16).read_to_end(&mut start)).ok();
                files.insert(format!("{prefix}{path}"), String::from_utf8_lossy(&start).into());
            }
        }
    }
    files
}

/// The last text in a JSON answer, which is the hook's own and not the protocol's.
fn own_words(answer: &Value) -> Option<&str> {
    let fields = answer.as_object()?.iter().filter(|(name, _)| *name != "hookEventName");
    fields.rev().find_map(|(_, value)| value.as_str().or_else(|| own_words(value)))
}

/// What holds in all samples. None if the hook or the turn ended differently in them.
/// `hide` takes secrets out of what came from the disk.
pub(super) fn agreed(hook: &Hook, samples: &[Sample], hide: impl Fn(&str) -> String) -> Option<Expected> {
    let (first, all) = (samples.first()?, |holds: &dyn Fn(&Sample) -> bool| samples.iter().all(holds));
    let excerpt = |text: &dyn Fn(&Sample) -> &str| {
        excerpt::common_to(&samples.iter().map(|it| hide(text(it))).collect::<Vec<_>>())
    };
    let strings = |texts: &[String]| list(&texts.iter().map(|it| quoted(it)).collect::<Vec<_>>());
    let of_hook = |key: &str, text: &str| format!("{key} = {}", entry(&hook.name, &quoted(text)));
    let names_it = |key: &str| format!("{key} = [{}]", quoted(&hook.name));

    let mut lines = match all(&|it| it.statuses.iter().all(|status| *status == first.statuses[0])) {
        _ if !all(&|it| it.turn_status == first.turn_status) => return None,
        true => vec![of_hook("hooks", &first.statuses[0])],
        false if all(&|it| it.statuses == first.statuses) => {
            vec![format!("hooks = {}", entry(&hook.name, &strings(&first.statuses)))]
        }
        false => return None,
    };
    lines.extend((first.turn_status != TurnStatus::Completed).then(|| format!("status = \"{}\"", first.turn_status)));
    if !first.calls.is_empty() && all(&|it| it.calls == first.calls) {
        lines.push(format!("calls = {}", strings(&first.calls)));
    }

    // The first deed is the one that names the scenario.
    let mut deeds = Vec::from_iter(first.deed.filter(|_| all(&|it| it.deed == first.deed)).map(String::from));
    if let Some(said) = excerpt(&|it| &it.said) {
        lines.push(of_hook("hook_says", &said));
        lines.extend(
            all(&|it| it.sent_to_the_model.contains(&said)).then(|| format!("model_sees = [{}]", quoted(&said))),
        );
    }
    let mut signs_of_life = Vec::new();
    if first.said.is_empty() && !first.stdout.is_empty() {
        let line = first.stdout.lines().next().unwrap_or_default();
        let answer = serde_json::from_str::<Value>(&first.stdout).or_else(|_| serde_json::from_str(line));
        match answer.ok().filter(Value::is_object) {
            Some(answer) => match own_words(&answer) {
                Some(words) => {
                    let texts = [words].into_iter().chain(samples.iter().map(|it| &*it.stdout)).map(String::from);
                    lines.extend(excerpt::common_to(&texts.collect::<Vec<_>>()).map(|it| of_hook("stdout", &it)));
                    let is_rewritten = first.calls.iter().any(|effect| effect == "rewritten");
                    deeds.push(if is_rewritten { "rewrites the call" } else { "answers" }.into());
                }
                None if all(&|it| it.stdout.contains(line)) => {
                    lines.push(of_hook("stdout", line));
                    signs_of_life.push("gives an empty answer");
                }
                None => {}
            },
            None => {
                if let Some(printed) = excerpt(&|it| &it.stdout) {
                    lines.push(of_hook("stdout", &printed));
                    deeds.push("prints text, which Codex does not pass on".into());
                }
            }
        }
    }
    let is_a_log = first.complaint().is_none() && !first.said.contains(&first.stderr);
    if let Some(logged) = excerpt(&|it| &it.stderr).filter(|_| is_a_log) {
        lines.push(of_hook("stderr", &logged));
        deeds.push("writes to stderr".into());
    }
    if let Some(path) = first.files.keys().find(|path| hide(path) == **path && all(&|it| it.files.contains_key(*path)))
    {
        let event = Some(hook.handler.event.clone()).filter(|event| all(&|it| it.files[path].contains(event)));
        lines.push(match event.or_else(|| excerpt(&|it| &it.files[path])) {
            Some(content) => format!("file_contains = {}", entry(path, &quoted(&content))),
            None => format!("files = [{}]", quoted(path)),
        });
        deeds.push(format!("writes {path}"));
    }
    if all(&|it| it.is_observed && it.stdout.is_empty() && it.stderr.is_empty()) {
        lines.push(names_it("silent"));
    }
    if all(&|it| it.is_observed && it.reads_stdin) && (deeds.is_empty() || first.said.is_empty()) {
        lines.push(names_it("reads_stdin"));
        signs_of_life.push("reads its input");
    }
    let (proof, deed) = match (deeds.first(), signs_of_life.first()) {
        (Some(deed), _) => (Proof::Acts, deed.clone()),
        (None, Some(sign)) => (Proof::Lives, format!("{sign}, to no effect that is seen")),
        (None, None) => (Proof::Starts, "starts, and shows nothing".into()),
    };
    Some(Expected { lines, proof, deed })
}
