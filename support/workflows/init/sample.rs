//! What one hook did in one run, and the expectations that several such runs agree on.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::Read,
    sync::LazyLock,
};

use itertools::Itertools;
use regex::Regex;
use serde::Serialize;
use serde_json::{Value, json};

use super::{excerpt, hook::Hook};
use crate::{
    domain::{
        activity::Activity,
        observation::Observation,
        status::{Status, TurnStatus},
        text,
    },
    spec::Block,
    trace::{self, HookEffect, HookRun, Masks, Node},
    workflows::outcome::Outcome,
};

/// How much a scenario's expectations prove.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Proof {
    /// That Codex starts it and it does not fail, which an empty script would do too.
    Starts,
    /// That some code ran, and no more.
    #[serde(rename = "lives")]
    CodeRuns,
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
    stdout: String,
    stderr: String,
    is_observed: bool,
    reads_stdin: bool,
    files: BTreeMap<String, String>,
    effects: BTreeSet<HookEffect>,
    /// It blocked or stopped something, where a Stop hook would only go on.
    held_up_the_turn: bool,
}

/// What a turn must show.
pub(super) struct Expected {
    pub expect: Value,
    pub proof: Proof,
    /// As in "it adds context".
    pub does: String,
}

impl Sample {
    /// None if the hook did not run.
    pub fn of(hook: &Hook, outcome: &Outcome) -> Option<Self> {
        let (journal, turn) = (&outcome.played.journal, outcome.verdict.trace.turns.last()?);
        let (masks, picked) = (Masks::of(journal), journal.inventories.last()?.pick(&hook.name));
        let on_calls = trace::runs(&turn.nodes)
            .into_iter()
            .filter(|(run, _)| picked.iter().any(|it| it.id() == run.handler.id()))
            .collect_vec();
        let runs = on_calls.iter().map(|(run, _)| *run).collect_vec();
        runs.iter().find(|run| run.handler.id() == hook.handler.id())?;
        let seen: Vec<_> = runs.iter().filter_map(|run| run.seen.as_ref()).collect();
        let entries: Vec<_> = runs.iter().flat_map(|run| &run.entries).collect();
        let masked = |texts: Vec<&str>| masks.apply(texts.join("\n").trim());
        let holds_up = |run: &&HookRun| {
            run.status == Status::Stopped
                || (run.status == Status::Blocked && run.block() != Some(Block::ContinuesTurn))
        };
        Some(Self {
            statuses: runs.iter().map(|run| run.status.to_string()).collect(),
            turn_status: turn.status?,
            calls: turn.nodes.iter().filter_map(Node::call).map(|call| call.effect.kind.to_string()).collect(),
            said: masked(entries.iter().map(|entry| &*entry.text).collect()),
            sent_to_the_model: journal.new_in(journal.turns.len() - 1).join("\n"),
            stdout: masked(seen.iter().map(|it| it.stdout.trim()).collect()),
            stderr: masked(seen.iter().map(|it| it.stderr.trim()).collect()),
            is_observed: seen.len() == runs.len(),
            reads_stdin: seen.iter().all(|it| !it.stdin_unread),
            files: written_files(outcome, &seen).into_iter().map(|(path, it)| (path, masks.apply(&it))).collect(),
            effects: on_calls.iter().flat_map(|(run, call)| run.effects(*call)).collect(),
            held_up_the_turn: runs.iter().any(holds_up),
        })
    }

    /// Whether Codex took any words from it.
    pub fn speaks(&self) -> bool {
        !self.said.is_empty()
    }

    /// What is no fault for Codex, and yet may not be meant.
    pub fn notes(&self) -> Vec<String> {
        let complaint = self.complaint().map(|line| text::one_line(line, 160));
        let lost_words =
            [HookEffect::TextWasCut, HookEffect::ContextWasNotSent].iter().any(|it| self.effects.contains(it));
        let notes = [
            complaint.map(|line| format!("its stderr may tell of a fault, so the scenario does not expect it: {line}")),
            self.held_up_the_turn
                .then(|| "it held up the turn that `init` tried. Keep the scenario only if that is meant".into()),
            lost_words.then(|| "the model did not get all that it said".into()),
        ];
        notes.into_iter().flatten().collect()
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

/// The start of each file that the hook wrote, by the path that an expectation gives it.
fn written_files(outcome: &Outcome, runs: &[&Observation]) -> BTreeMap<String, String> {
    let sandbox = &outcome.played.sandbox;
    let data = sandbox.codex_home.join("plugins/data").read_dir().into_iter().flatten().flatten().next();
    let place = |name: &str| match name.split_once('/') {
        Some(("~", rest)) => Some(sandbox.root.join("home").join(rest)),
        Some(("$PLUGIN_DATA", rest)) => Some(data.as_ref()?.path().join(rest)),
        _ => (!name.starts_with(['$', '/'])).then(|| sandbox.workspace.join(name)),
    };
    let read = |name: &String| {
        let mut start = Vec::new();
        File::open(place(name).filter(|it| it.is_file())?)
            .and_then(|it| it.take(1 << 16).read_to_end(&mut start))
            .ok()?;
        Some((name.clone(), String::from_utf8_lossy(&start).into()))
    };
    let changed = runs.iter().flat_map(|seen| &seen.activity).flat_map(Activity::changes).map(|(_, name)| name);
    // A name with a number may hold a date or an id.
    changed.filter(|name| !name.contains(|c: char| c.is_ascii_digit())).filter_map(read).collect()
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
    let of_hook = |value: Value| json!({ &hook.name: value });
    let statuses = match all(&|it| it.statuses.iter().all(|status| *status == first.statuses[0])) {
        _ if !all(&|it| it.turn_status == first.turn_status) => return None,
        true => json!(first.statuses[0]),
        false if all(&|it| it.statuses == first.statuses) => json!(first.statuses),
        false => return None,
    };
    let mut expect = json!({ "hooks": of_hook(statuses) });
    if first.turn_status != TurnStatus::Completed {
        expect["status"] = json!(first.turn_status);
    }
    if !first.calls.is_empty() && all(&|it| it.calls == first.calls) {
        expect["calls"] = json!(first.calls);
    }

    // The first of these names the scenario.
    let lasting = first.effects.iter().filter(|effect| all(&|it| it.effects.contains(effect)));
    let mut doings = lasting.map(|effect| doing(*effect)).sorted().map(|(_, words)| words.to_owned()).collect_vec();
    if let Some(said) = excerpt(&|it| &it.said) {
        expect["hook_says"] = of_hook(json!(said));
        if all(&|it| it.sent_to_the_model.contains(&said)) {
            expect["model_sees"] = json!([said]);
        }
    }
    let mut signs_of_life = Vec::new();
    if first.said.is_empty() && !first.stdout.is_empty() {
        let line = first.stdout.lines().next().unwrap_or_default();
        let answer = serde_json::from_str::<Value>(&first.stdout).or_else(|_| serde_json::from_str(line));
        let printed = match answer.ok().filter(Value::is_object).as_ref().map(own_words) {
            Some(Some(words)) => {
                doings.push("answers".into());
                excerpt::common_to(
                    &[words].into_iter().chain(samples.iter().map(|it| &*it.stdout)).map(String::from).collect_vec(),
                )
            }
            Some(None) => all(&|it| it.stdout.contains(line))
                .then(|| line.to_owned())
                .inspect(|_| signs_of_life.push("gives an empty answer")),
            None => {
                excerpt(&|it| &it.stdout).inspect(|_| doings.push("prints text, which Codex does not pass on".into()))
            }
        };
        if let Some(printed) = printed {
            expect["stdout"] = of_hook(json!(printed));
        }
    }
    let is_a_log = first.complaint().is_none() && !first.said.contains(&first.stderr);
    if let Some(logged) = excerpt(&|it| &it.stderr).filter(|_| is_a_log) {
        expect["stderr"] = of_hook(json!(logged));
        doings.push("writes to stderr".into());
    }
    if let Some(path) = first.files.keys().find(|path| hide(path) == **path && all(&|it| it.files.contains_key(*path)))
    {
        let event = Some(hook.handler.event.clone()).filter(|event| all(&|it| it.files[path].contains(event)));
        match event.or_else(|| excerpt(&|it| &it.files[path])) {
            Some(content) => expect["file_contains"] = json!({ path: content }),
            None => expect["files"] = json!([path]),
        }
        doings.push(format!("writes {path}"));
    }
    if all(&|it| it.is_observed && it.stdout.is_empty() && it.stderr.is_empty()) {
        expect["silent"] = json!([hook.name]);
    }
    if all(&|it| it.is_observed && it.reads_stdin) && (doings.is_empty() || first.said.is_empty()) {
        expect["reads_stdin"] = json!([hook.name]);
        signs_of_life.push("reads its input");
    }
    let (proof, does) = match (doings.first(), signs_of_life.first()) {
        (Some(does), _) => (Proof::Acts, does.clone()),
        (None, Some(sign)) => (Proof::CodeRuns, format!("{sign}, to no effect that is seen")),
        (None, None) => (Proof::Starts, "starts, and shows nothing".into()),
    };
    Some(Expected { expect, proof, does })
}

/// An effect as in "it adds context", after its rank: the most telling is 0.
fn doing(effect: HookEffect) -> (u8, &'static str) {
    match effect {
        HookEffect::KeptTheTurnGoing => (0, "sends the model back to work"),
        HookEffect::ReplacedTheOutput => (0, "objects to the result"),
        HookEffect::RefusedTheCall | HookEffect::RefusedThePrompt => (0, "refuses"),
        HookEffect::StoppedTheTurn => (1, "says to stop"),
        HookEffect::RewroteTheCall => (1, "rewrites the call"),
        HookEffect::AllowedTheCall => (1, "approves the call"),
        HookEffect::AddedContext | HookEffect::TextWasCut | HookEffect::ContextWasNotSent => (2, "adds context"),
        HookEffect::WarnedTheUser => (3, "tells the user"),
    }
}
