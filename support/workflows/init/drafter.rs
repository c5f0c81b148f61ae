//! From one hook to its scenarios.

use semver::Version;
use serde_json::json;

use super::{
    draft::Draft,
    guard,
    hook::Hook,
    sample::{self, Expected, Proof, Sample},
    trial::{self, Rejection, Starter, Trials, UNSTEADY, Variation},
};
use crate::{
    domain::{error::Result, event::Event, handler::State, secrets::without_tokens},
    report::snapshot::History,
    rules::{Diagnostic, Severity, testing::script_mismatch},
    scenario::{guard::Guard, triggers::Script},
    workflows::outcome::Outcome,
};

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
    /// The ordinary turn, with all hooks on, on the newest release.
    pub overview: Overview,
}

pub(super) struct Overview {
    pub faults: Vec<Diagnostic>,
    /// For each hook.
    pub samples: Vec<Option<Sample>>,
}

/// A turn in which the hook ran without a fault.
struct Found {
    draft: Draft,
    sample: Sample,
    proof: Proof,
}

impl Drafted {
    pub fn reject(&mut self, release: &Version, rejection: Rejection) {
        self.left = Some(match rejection {
            Rejection::Other(reason) => reason,
            Rejection::Faults(faults) if faults.iter().all(|fault| fault.severity == Severity::NotTested) => {
                format!("not tested: {}", faults[0].reason())
            }
            Rejection::Faults(faults) => {
                self.faults.extend(faults.into_iter().map(|fault| (release.clone(), fault)));
                "a fault, told below, must not be written down as right".into()
            }
        });
    }
}

impl Drafter<'_> {
    pub fn draft(&self, index: usize, hook: &Hook) -> Result<Drafted> {
        let (mut drafted, newest) = (Drafted::default(), &self.trials.releases[0].version);
        let (has_turn, has_table) = (self.existing(&hook.stem), self.existing(&guard::stem(hook)));
        if hook.handler.state != State::Active {
            let faults: Vec<_> =
                self.overview.faults.iter().filter(|fault| fault.hits(&hook.handler)).cloned().collect();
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
        } else if drafted.faults.is_empty() {
            // Beside a table of refusals, a turn must show something more.
            let needed = if drafted.starters.is_empty() { Proof::Starts } else { Proof::Acts };
            match self.find_turn(hook, self.overview.samples[index].as_ref())? {
                Ok(found) if found.proof >= needed => self.write_up(hook, found, &mut drafted)?,
                Err(Rejection::Other(_)) if !drafted.starters.is_empty() => {}
                Ok(_) => {}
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

    fn agreed(&self, hook: &Hook, samples: &[Sample]) -> Option<Expected> {
        let secrets = self.trials.site.given.secrets();
        sample::agreed(hook, samples, |text| without_tokens(&secrets.hide(text)))
    }

    /// Naming the hook makes the turn wait for it, if it is async.
    fn watch(
        &self,
        hook: &Hook,
        draft: &Draft,
        release: usize,
        variation: Variation,
    ) -> Result<(Outcome, Result<Sample, Rejection>)> {
        let awaiting = draft.clone().expecting(json!({ "hooks": { &hook.name: "completed" } }));
        let outcome = self.trials.play(&awaiting, &self.trials.releases[release], variation)?;
        let (faults, verdict) = (trial::faults(&outcome), &outcome.verdict);
        let result = verdict.hooks.iter().find(|it| it.handler.id() == hook.handler.id());
        let why =
            result.and_then(|it| it.why_not_run.as_ref()).map_or("it did not run in the last turn", |why| &why.text);
        let sample = match (Sample::of(hook, &outcome), verdict.failures().find(|it| it.is_of(&script_mismatch::RULE)))
        {
            _ if !faults.is_empty() => Err(Rejection::Faults(faults)),
            (Some(sample), None) => Ok(sample),
            (_, misplayed) => {
                let why = misplayed.map_or_else(|| why.lines().next().unwrap_or_default().into(), Diagnostic::summary);
                Err(Rejection::Other(format!("no turn was found that runs it: {why}")))
            }
        };
        Ok((outcome, sample))
    }

    /// The first turn in which the hook acts, or else the first in which it runs.
    fn find_turn(&self, hook: &Hook, among_others: Option<&Sample>) -> Result<Result<Found, Rejection>> {
        let proof_in =
            |sample: &Sample| self.agreed(hook, std::slice::from_ref(sample)).map_or(Proof::Starts, |it| it.proof);
        let attempt = |draft: Draft| -> Result<Result<Found, Rejection>> {
            let (_, sample) = self.watch(hook, &draft, 0, Variation::None)?;
            Ok(sample.map(|sample| Found { proof: proof_in(&sample), draft, sample }))
        };
        let mut best: Result<Found, _> =
            Err(Rejection::Other("nothing that the scripted model can do fits its matcher".into()));
        let triggers = self.script.triggers(&hook.handler, self.trials.releases[0].as_release());
        for draft in triggers.into_iter().map(|it| Draft::of(it).with("only", &*hook.name)) {
            let mut found = attempt(draft.clone())?;
            // Some tools have other names, or none, under the newer models.
            if matches!(found, Err(Rejection::Other(_)))
                && hook.handler.known_event().is_some_and(Event::is_about_a_tool)
            {
                found = attempt(draft.with("model_name", "classic"))?;
            }
            best = match (best, found) {
                (Ok(best), Ok(found)) if found.proof <= best.proof => Ok(best),
                (Ok(best), Err(Rejection::Other(_))) => Ok(best),
                (_, found) => found,
            };
            if matches!(best, Ok(Found { proof: Proof::Acts, .. }) | Err(Rejection::Faults(_))) {
                break;
            }
        }
        // It may need what another hook leaves behind.
        let does_more = among_others.is_some_and(|sample| match &best {
            Ok(alone) => alone.proof < Proof::Acts && sample.speaks(),
            Err(_) => true,
        });
        if does_more && self.overview.faults.is_empty() {
            let mut draft = Draft::of(self.script.ordinary());
            draft.comments.push("It does not do this alone, so the other hooks run too.".into());
            best = attempt(draft)?.or(best);
        }
        Ok(best)
    }

    fn write_up(&self, hook: &Hook, Found { draft, sample, .. }: Found, drafted: &mut Drafted) -> Result<()> {
        let releases = self.trials.releases;
        drafted.notes.extend(sample.notes());
        let (later, again) = self.watch(hook, &draft, 0, Variation::Later)?;
        let mut samples = vec![sample];
        let agreed = match again {
            Ok(again) => {
                samples.push(again);
                self.agreed(hook, &samples)
            }
            Err(_) => None,
        };
        let Some(mut expected) = agreed else {
            drafted.reject(&releases[0].version, Rejection::Other(UNSTEADY.into()));
            return Ok(());
        };
        let mut covered = 1;
        for (index, codex) in releases.iter().enumerate().skip(1) {
            if hook.handler.known_event().is_none_or(|event| !codex.as_release().has_event(event)) {
                break;
            }
            let why = match self.watch(hook, &draft, index, Variation::None)?.1 {
                Ok(sample) => {
                    samples.push(sample);
                    match self.agreed(hook, &samples).filter(|it| it.proof >= expected.proof) {
                        Some(on_all) => {
                            (expected, covered) = (on_all, covered + 1);
                            continue;
                        }
                        None => "it does something else there".into(),
                    }
                }
                Err(Rejection::Other(why)) => why,
                Err(Rejection::Faults(faults)) => {
                    drafted.faults.extend(faults.into_iter().map(|fault| (codex.version.clone(), fault)));
                    "there is a fault on that release".into()
                }
            };
            drafted.notes.push(format!("`since` leaves out Codex {}: {why}", codex.version));
            break;
        }
        let Expected { expect, proof, does } = expected;
        let mut draft = draft.expecting(expect);
        draft.about = format!("{}, the {} {does}.", draft.about, hook.title);
        let starter =
            Starter { stem: hook.stem.clone(), draft, traces: Vec::new(), proof, does, fails_when_emptied: None };
        match self.trials.settle(hook, starter, covered, &later)? {
            Ok(starter) => drafted.starters.push(starter),
            Err(rejection) => drafted.reject(&releases[0].version, rejection),
        }
        Ok(())
    }
}
