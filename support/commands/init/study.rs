//! From one hook to its scenarios.

use semver::Version;

use super::{
    draft::{Draft, entry, quoted},
    guard,
    hook::Hook,
    sample::{self, Expected, Proof, Sample},
    trial::{self, Setback, Starter, Trials, Twist, UNSTEADY},
    trigger,
};
use crate::{
    commands::check::Script,
    domain::{error::Result, event::Event, fault::Fault, handler::State, status::EntryKind, text},
    judge::Finding,
    report::{outcome::Outcome, snapshot::History},
    scenario::guard::Guard,
};

/// What came of one hook.
#[derive(Default)]
pub(super) struct Study {
    pub starters: Vec<Starter>,
    /// Why it gets no scenario, or one less.
    pub left: Option<String>,
    pub faults: Vec<(Version, Finding)>,
    pub notes: Vec<String>,
}

pub(super) struct Student<'a> {
    pub trials: &'a Trials<'a>,
    pub script: &'a Script,
    /// The rows that the user gave.
    pub hints: Option<&'a Guard>,
    /// The ordinary turn, with all hooks on, on the newest release.
    pub overview: Overview,
}

pub(super) struct Overview {
    pub faults: Vec<Finding>,
    /// For each hook.
    pub samples: Vec<Option<Sample>>,
}

/// A turn in which the hook ran without a fault.
struct Found {
    draft: Draft,
    sample: Sample,
    proof: Proof,
}

impl Study {
    pub fn set_back(&mut self, release: &Version, setback: Setback) {
        self.left = Some(match setback {
            Setback::Other(reason) => reason,
            Setback::Faults(faults) => {
                self.faults.extend(faults.into_iter().map(|fault| (release.clone(), fault)));
                "a fault, told below, must not be written down as right".into()
            }
        });
    }
}

impl Student<'_> {
    pub fn study(&self, index: usize, hook: &Hook) -> Result<Study> {
        let (mut study, newest) = (Study::default(), &self.trials.releases[0].version);
        let (has_turn, has_table) = (self.existing(&hook.stem), self.existing(&guard::stem(hook)));
        if hook.handler.state != State::Active {
            let hits_it = |it: &&Finding| it.hooks.iter().any(|(_, hit)| hit.identity() == hook.handler.identity());
            let faults: Vec<_> = self.overview.faults.iter().filter(hits_it).cloned().collect();
            let state = Setback::Other(format!("it is {}", hook.handler.state.status()));
            study.set_back(newest, if faults.is_empty() { state } else { Setback::Faults(faults) });
            return Ok(study);
        }
        if hook.handler.is_for(Event::PreToolUse) && has_table.is_none() && (has_turn.is_none() || self.hints.is_some())
        {
            guard::search(self.trials, hook, self.hints, &mut study)?;
        }
        if let Some(existing) = has_turn.or(has_table) {
            let advice = if existing.ends_with(".toml") {
                "; remove it and its snapshots to have it written anew"
            } else {
                "; remove its snapshots to have it written anew"
            };
            study.left =
                study.left.or(study.starters.is_empty().then(|| format!("{existing} is there already{advice}")));
        } else if study.faults.is_empty() {
            // Beside a table of refusals, a turn must show something more.
            let needed = if study.starters.is_empty() { Proof::Starts } else { Proof::Acts };
            match self.find_turn(hook, self.overview.samples[index].as_ref())? {
                Ok(found) if found.proof >= needed => self.write_up(hook, found, &mut study)?,
                Err(Setback::Other(_)) if !study.starters.is_empty() => {}
                Ok(_) => {}
                Err(setback) => study.set_back(newest, setback),
            }
        }
        Ok(study)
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
        sample::agreed(hook, samples, |text| secrets.hide(text))
    }

    /// Naming the hook makes the turn wait for it, if it is async.
    fn watch(
        &self,
        hook: &Hook,
        draft: &Draft,
        release: usize,
        twist: Twist,
    ) -> Result<(Outcome, Result<Sample, Setback>)> {
        let awaiting = draft.clone().expecting(&[format!("hooks = {}", entry(&hook.name, &quoted("completed")))]);
        let outcome = self.trials.play(&awaiting, &self.trials.releases[release], twist)?;
        let (mut faults, verdict) = (trial::faults(&outcome), &outcome.verdict);
        let entries: Vec<_> = verdict.trace.runs().flat_map(|(run, _)| &run.entries).collect();
        if let Some(raw) =
            entries.iter().find(|it| it.kind == EntryKind::Context && it.text.contains("\"hookSpecificOutput\""))
        {
            let what = format!("{} printed text before its JSON, so the model got it all as plain text", hook.title);
            faults.push(Finding::new(Fault::HookFailed, what, text::one_line(&raw.text, 200)));
        }
        let standing = verdict.hooks.iter().find(|it| it.handler.identity() == hook.handler.identity());
        let why = standing.and_then(|it| it.why_not_run.as_deref()).unwrap_or("it did not run in the last turn");
        let sample = match (Sample::of(hook, &outcome), verdict.findings.iter().find(|it| it.fault == Fault::Script)) {
            _ if !faults.is_empty() => Err(Setback::Faults(faults)),
            (Some(sample), None) => Ok(sample),
            (_, misplayed) => {
                let why = misplayed.map_or_else(|| why.lines().next().unwrap_or_default().into(), Finding::summary);
                Err(Setback::Other(format!("no turn was found that runs it: {why}")))
            }
        };
        Ok((outcome, sample))
    }

    /// The first turn in which the hook acts, or else the first in which it runs.
    fn find_turn(&self, hook: &Hook, among_others: Option<&Sample>) -> Result<Result<Found, Setback>> {
        let proof_in =
            |sample: &Sample| self.agreed(hook, std::slice::from_ref(sample)).map_or(Proof::Starts, |it| it.proof);
        let attempt = |draft: Draft| -> Result<Result<Found, Setback>> {
            let (_, sample) = self.watch(hook, &draft, 0, Twist::None)?;
            Ok(sample.map(|sample| Found { proof: proof_in(&sample), draft, sample }))
        };
        let mut best: Result<Found, _> =
            Err(Setback::Other("nothing that the scripted model can do fits its matcher".into()));
        for draft in trigger::all_for(&hook.handler, self.script).into_iter().map(|it| it.with("only", &*hook.name)) {
            let mut found = attempt(draft.clone())?;
            // Some tools have other names, or none, under the newer models.
            if matches!(found, Err(Setback::Other(_))) && hook.handler.known_event().is_some_and(Event::is_about_a_tool)
            {
                found = attempt(draft.with("model_name", "classic"))?;
            }
            best = match (best, found) {
                (Ok(best), Ok(found)) if found.proof <= best.proof => Ok(best),
                (Ok(best), Err(Setback::Other(_))) => Ok(best),
                (_, found) => found,
            };
            if matches!(best, Ok(Found { proof: Proof::Acts, .. }) | Err(Setback::Faults(_))) {
                break;
            }
        }
        // It may need what another hook leaves behind.
        let does_more = among_others.is_some_and(|sample| match &best {
            Ok(alone) => alone.proof < Proof::Acts && sample.speaks(),
            Err(_) => true,
        });
        if does_more && self.overview.faults.is_empty() {
            let mut draft = trigger::ordinary(self.script);
            draft.comments.push("It does not do this alone, so the other hooks run too.".into());
            best = attempt(draft)?.or(best);
        }
        Ok(best)
    }

    fn write_up(&self, hook: &Hook, Found { draft, sample, .. }: Found, study: &mut Study) -> Result<()> {
        let releases = self.trials.releases;
        study.notes.extend(sample.doubts());
        let (later, again) = self.watch(hook, &draft, 0, Twist::Later)?;
        let mut samples = vec![sample];
        let agreed = match again {
            Ok(again) => {
                samples.push(again);
                self.agreed(hook, &samples)
            }
            Err(_) => None,
        };
        let Some(mut expected) = agreed else {
            study.set_back(&releases[0].version, Setback::Other(UNSTEADY.into()));
            return Ok(());
        };
        let mut covered = 1;
        for (index, codex) in releases.iter().enumerate().skip(1) {
            if hook.handler.known_event().is_none_or(|event| !codex.dialect().has_event(event)) {
                break;
            }
            let why = match self.watch(hook, &draft, index, Twist::None)?.1 {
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
                Err(Setback::Other(why)) => why,
                Err(Setback::Faults(faults)) => {
                    study.faults.extend(faults.into_iter().map(|fault| (codex.version.clone(), fault)));
                    "there is a fault on that release".into()
                }
            };
            study.notes.push(format!("`since` leaves out Codex {}: {why}", codex.version));
            break;
        }
        let Expected { lines, proof, deed } = expected;
        let mut draft = draft.expecting(&lines);
        draft.about = format!("{}, the {} {deed}.", draft.about, hook.title);
        let starter =
            Starter { stem: hook.stem.clone(), draft, traces: Vec::new(), proof, deed, fails_when_emptied: None };
        match self.trials.settle(hook, starter, covered, &later)? {
            Ok(starter) => study.starters.push(starter),
            Err(setback) => study.set_back(&releases[0].version, setback),
        }
        Ok(())
    }
}
