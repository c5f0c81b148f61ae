//! From one hook to its scenarios.

use itertools::Itertools;
use semver::Version;

use super::{
    excerpt,
    expected::{self, Expected},
    guard,
    hook::Hook,
    sample::{Action, Sample},
    search::{Found, Search},
    trial::{Rejection, Starter, Trials, UNSTEADY, Variation},
};
use crate::{
    domain::{error::Result, event::Event, handler::State},
    report::snapshot::History,
    rules::{Diagnostic, Severity},
    scenario::{guard::Guard, triggers::Script},
};

/// Of a hook whose words differed, for two runs often agree on a line that it picks at random.
const MORE_RUNS: usize = 4;

/// What came of one hook.
#[derive(Default)]
pub(super) struct Drafted {
    pub starters: Vec<Starter>,
    /// Why it gets no scenario, or one less.
    pub left: Option<String>,
    pub faults: Vec<(Version, Diagnostic)>,
    pub notes: Vec<String>,
}

pub(super) struct Drafter<'a> {
    pub trials: &'a Trials<'a>,
    pub script: &'a Script,
    /// The rows that the user gave.
    pub hints: Option<&'a Guard>,
    /// Those of the ordinary turn, with all hooks on, on the newest release.
    pub faults: Vec<Diagnostic>,
    /// The hooks that showed no flaw in that turn.
    pub sound: Vec<&'a Hook>,
}

impl Drafted {
    pub fn reject(&mut self, release: &Version, rejection: Rejection) {
        self.left = Some(self.reason(release, rejection));
    }

    /// Keeps its faults, to be told by themselves.
    pub fn reason(&mut self, release: &Version, rejection: Rejection) -> String {
        match rejection {
            Rejection::Other(reason) => reason,
            Rejection::Degraded(sign) => format!("it may have done less than its job: {sign}"),
            Rejection::Faults(faults) if faults.iter().all(|fault| fault.severity == Severity::NotTested) => {
                format!("not tested: {}", faults[0].reason())
            }
            Rejection::Faults(faults) => {
                self.faults.extend(faults.into_iter().map(|fault| (release.clone(), fault)));
                "a fault, told below, must not be written down as right".into()
            }
        }
    }
}

impl Drafter<'_> {
    pub fn draft(&self, hook: &Hook) -> Result<Drafted> {
        let (mut drafted, newest) = (Drafted::default(), &self.trials.releases[0].version);
        let (has_turn, has_table) = (self.existing(&hook.stem), self.existing(&guard::stem(hook)));
        if hook.handler.state != State::Active {
            let faults: Vec<_> = self.faults.iter().filter(|fault| fault.hits(&hook.handler)).cloned().collect();
            let state = Rejection::Other(format!("it is {}", hook.handler.state.status()));
            drafted.reject(newest, if faults.is_empty() { state } else { Rejection::Faults(faults) });
            return Ok(drafted);
        }
        if hook.handler.is_for(Event::PreToolUse) && has_table.is_none() && (has_turn.is_none() || self.hints.is_some())
        {
            guard::search(self.trials, hook, self.hints, &mut drafted)?;
        }
        if let Some(existing) = has_turn.or(has_table) {
            let advice = if existing.ends_with(".toml") {
                "; remove it and its snapshots to have it written anew"
            } else {
                "; remove its snapshots to have it written anew"
            };
            drafted.left =
                drafted.left.or(drafted.starters.is_empty().then(|| format!("{existing} is there already{advice}")));
        } else if drafted.left.is_none() {
            let others = self.sound.iter().copied().filter(|other| other.name != hook.name).collect();
            let search = Search { trials: self.trials, script: self.script, hook, others, samples: Default::default() };
            match search.run()? {
                Ok(found) => match self.write_up(&search, found, &mut drafted)? {
                    Ok(starter) => drafted.starters.push(starter),
                    Err(rejection) => drafted.reject(newest, rejection),
                },
                // A guard with a table is rightly idle on a harmless call.
                Err(Rejection::Other(_)) if !drafted.starters.is_empty() => {}
                Err(rejection) => drafted.reject(newest, rejection),
            }
        }
        Ok(drafted)
    }

    /// The scenario of that name, or a snapshot that one left behind.
    fn existing(&self, stem: &str) -> Option<String> {
        let (folder, file) = (&self.trials.site.folder, format!("{stem}.toml"));
        let snapshot = || {
            let history = History::all_in(&folder.join("snapshots")).remove(stem)?;
            Some(format!("snapshots/{stem}@{}.snap", history.keys.first()?))
        };
        folder.join(&file).symlink_metadata().is_ok().then_some(file).or_else(snapshot)
    }

    fn write_up(
        &self,
        search: &Search,
        Found { draft, sample }: Found,
        drafted: &mut Drafted,
    ) -> Result<Result<Starter, Rejection>> {
        let (releases, hook, secrets) = (self.trials.releases, search.hook, self.trials.site.given.secrets());
        let files = expected::files_to_watch(&sample);
        let agreed = |samples: &[Sample], lines| {
            expected::agreed(hook, samples, &secrets, lines).filter(|it| it.actions.iter().any(Action::is_work))
        };
        let first = search.sample(&draft, &files)?;
        let later = search.watch(&draft, &files, 0, Variation::Later)?;
        let mut samples = match (first, later.sample) {
            (Ok(first), Ok(later)) => vec![first, later],
            (Ok(_), Err(_)) => Vec::new(),
            (Err(rejection), _) => return Ok(Err(rejection)),
        };
        if !samples.iter().map(Sample::words).all_equal() {
            for _ in 0..MORE_RUNS {
                match search.watch(&draft, &files, 0, Variation::None)?.sample {
                    Ok(sample) => samples.push(sample),
                    Err(rejection) => return Ok(Err(rejection)),
                }
            }
        }
        let Some(mut expected) = agreed(&samples, excerpt::FEW) else {
            return Ok(Err(Rejection::Other(UNSTEADY.into())));
        };
        if sample.held_up_a_turn() {
            drafted.notes.push("it held up a turn that `init` tried. Keep the scenario only if that is meant".into());
        }
        let mut covered = 1;
        for (index, codex) in releases.iter().enumerate().skip(1) {
            if hook.handler.known_event().is_none_or(|event| !codex.as_release().has_event(event)) {
                break;
            }
            let rejection = match search.watch(&draft, &files, index, Variation::None)?.sample {
                Ok(sample) => {
                    samples.push(sample);
                    if let Some(on_all) = agreed(&samples, excerpt::FEW).filter(|it| it.actions == expected.actions) {
                        (expected, covered) = (on_all, covered + 1);
                        continue;
                    }
                    samples.pop();
                    Rejection::Other("it does something else there".into())
                }
                Err(rejection) => rejection,
            };
            let why = drafted.reason(&codex.version, rejection);
            drafted.notes.push(format!("`since` leaves out Codex {}: {why}", codex.version));
            break;
        }
        let settle = |Expected { turns, actions }| {
            let does = actions.first().map(Action::words).unwrap_or_default();
            let mut draft = draft.clone().expecting(|turn| turns.get(turn).cloned().unwrap_or_default());
            draft.about = format!("{}, the {} {does}.", draft.about, hook.title);
            let starter =
                Starter { stem: hook.stem.clone(), draft, traces: Vec::new(), does, fails_when_emptied: None };
            self.trials.settle(hook, starter, covered, &later.outcome)
        };
        let settled = settle(expected)?;
        // No snapshot holds its words then, so the expectations must.
        if settled.as_ref().is_ok_and(|starter| starter.draft.keys.contains_key("hook_text"))
            && let Some(fuller) = agreed(&samples, excerpt::MANY)
        {
            return settle(fuller);
        }
        Ok(settled)
    }
}
