//! Which hooks of a user's own set-up will run, and why not.

use std::{collections::HashMap, path::PathBuf};

use serde::Serialize;

use crate::{
    domain::{
        fault::Fault,
        handler::{Handler, Layer, Remark, State},
    },
    inventory::{Checkup, Standing},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Outlook {
    Runs,
    /// Codex starts it, and it cannot do its job.
    Fails,
    /// Codex never starts it.
    Skipped,
    /// The user switched it off, which is no fault.
    Disabled,
}

/// The answer for one hook on one release.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Prognosis {
    pub name: String,
    pub event: String,
    pub matcher: Option<String>,
    pub source: Layer,
    pub plugin: Option<String>,
    pub file: PathBuf,
    #[serde(skip)]
    pub origin: String,
    pub line: Option<usize>,
    #[serde(skip)]
    pub position: (usize, (usize, usize)),
    /// Its key in `hooks.state`.
    pub key: Option<String>,
    pub outlook: Outlook,
    /// Each with the step that mends it.
    pub causes: Vec<String>,
    pub notes: Vec<String>,
}

/// The answer for one release.
#[derive(Debug, Serialize)]
pub(crate) struct Diagnosis {
    pub codex: String,
    pub ok: bool,
    pub hooks: Vec<Prognosis>,
    /// What is wrong with no single hook.
    pub faults: Vec<String>,
    pub notes: Vec<String>,
}

pub(crate) fn diagnose(checkup: Checkup) -> Diagnosis {
    let Checkup { release, is_listed, config_error, mut hooks, remarks, mut warnings } = checkup;
    note_repeats(&mut hooks);
    let reasons = hooks
        .iter()
        .filter_map(|hook| if let State::NotLoaded(reason) = &hook.handler.state { Some(reason) } else { None });
    let is_told = |said: &String| reasons.clone().chain(&config_error).any(|reason| reason.contains(said));
    // A cut timeout has a note of its own, on the hook.
    warnings.retain(|said| !is_told(said) && !said.starts_with("clamping "));
    let hooks: Vec<_> = hooks.into_iter().map(|hook| prognosis(hook, config_error.as_ref())).collect();
    let (faults, notes): (Vec<_>, Vec<_>) = remarks.into_iter().partition(|remark| remark.fault.is_some());
    let faults: Vec<_> = config_error.into_iter().chain(faults.into_iter().map(|remark| remark.text)).collect();
    let mut notes: Vec<_> = notes.into_iter().map(|remark| remark.text).collect();
    notes.extend(warnings.iter().map(|said| format!("Codex says: {said}")));
    notes.extend(
        (!is_listed).then(|| "this release cannot list its hooks, so the answer rests on the files alone".into()),
    );
    let ok = faults.is_empty() && hooks.iter().all(|hook| matches!(hook.outlook, Outlook::Runs | Outlook::Disabled));
    Diagnosis { codex: release, ok, hooks, faults, notes }
}

/// An installer that is run twice can leave the same hook twice.
fn note_repeats(hooks: &mut [Standing]) {
    let mut twins: HashMap<_, Vec<&mut Handler>> = HashMap::new();
    for handler in hooks.iter_mut().map(|hook| &mut hook.handler) {
        if handler.state == State::Active && !handler.expanded_command.is_empty() {
            let matcher = handler.matcher.clone().filter(|it| !["", "*", ".*"].contains(&it.as_str()));
            // Two plugins can have the same command, and each its own PLUGIN_ROOT.
            twins.entry((handler.observed_as(), matcher, handler.plugin.clone())).or_default().push(handler);
        }
    }
    for handler in twins.into_values().filter(|twins| twins.len() > 1).flatten() {
        handler.remarks.push(Remark::note(
            "another hook has the same event, matcher and command, and Codex runs both; remove one",
        ));
    }
}

fn prognosis(Standing { handler, name, cause }: Standing, config_error: Option<&String>) -> Prognosis {
    let has = |fault: Fault| handler.remarks.iter().any(|remark| remark.fault == Some(fault));
    let outlook = match handler.state {
        State::Disabled => Outlook::Disabled,
        _ if config_error.is_some() || handler.state != State::Active || has(Fault::DeadMatcher) => Outlook::Skipped,
        _ if has(Fault::Declaration) || handler.fatal_lack().is_some() => Outlook::Fails,
        _ => Outlook::Runs,
    };
    let remarks = handler.remarks.iter().map(|remark| (remark.fault.is_some(), &remark.text));
    let found = remarks.chain(handler.lacks.iter().map(|lack| (lack.is_fatal, &lack.text)));
    // Nobody needs to hear of the flaws of a hook that is switched off.
    let found = found.filter(|_| outlook != Outlook::Disabled);
    let those =
        |grave: bool| found.clone().filter(move |(is_grave, _)| *is_grave == grave).map(|(_, text)| text.clone());
    let first = config_error.filter(|_| outlook != Outlook::Disabled).cloned().or(cause);
    let (causes, notes) = (first.into_iter().chain(those(true)).collect(), those(false).collect());
    let Handler { event, matcher, source, plugin, file, origin, line, position, entry, trust, .. } = handler;
    let position = (entry, position);
    let key = trust.map(|(key, _)| key);
    Prognosis { name, event, matcher, source, plugin, file, origin, line, position, key, outlook, causes, notes }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::domain::handler::Lack;

    fn of(handler: Handler) -> Checkup {
        let cause = (handler.state != State::Active).then(|| "its state".into());
        Checkup { is_listed: true, hooks: vec![Standing { handler, cause, name: "hook".into() }], ..Checkup::default() }
    }

    fn in_state(state: State) -> Handler {
        Handler { state, ..Handler::default() }
    }

    fn lacking(is_fatal: bool, state: State) -> Handler {
        Handler { lacks: vec![Lack { is_fatal, text: "a lack".into() }], ..in_state(state) }
    }

    fn remarked(fault: Option<Fault>) -> Handler {
        Handler { remarks: vec![Remark { fault, text: "a remark".into() }], ..Handler::default() }
    }

    #[rstest]
    #[case(in_state(State::Active), Outlook::Runs, &[], &[])]
    #[case(in_state(State::Modified), Outlook::Skipped, &["its state"], &[])]
    #[case(lacking(true, State::Active), Outlook::Fails, &["a lack"], &[])]
    #[case(lacking(false, State::Active), Outlook::Runs, &[], &["a lack"])]
    #[case(lacking(true, State::Untrusted), Outlook::Skipped, &["its state", "a lack"], &[])]
    #[case(lacking(true, State::Disabled), Outlook::Disabled, &["its state"], &[])]
    #[case(remarked(Some(Fault::DeadMatcher)), Outlook::Skipped, &["a remark"], &[])]
    #[case(remarked(Some(Fault::Declaration)), Outlook::Fails, &["a remark"], &[])]
    #[case(remarked(None), Outlook::Runs, &[], &["a remark"])]
    fn a_hook_gets_its_outlook(
        #[case] handler: Handler,
        #[case] outlook: Outlook,
        #[case] causes: &[&str],
        #[case] notes: &[&str],
    ) {
        let diagnosis = diagnose(of(handler));
        let hook = &diagnosis.hooks[0];
        assert_eq!(hook.outlook, outlook);
        assert_eq!(hook.causes, causes);
        assert_eq!(hook.notes, notes);
        assert_eq!(diagnosis.ok, matches!(outlook, Outlook::Runs | Outlook::Disabled));
    }

    #[test]
    fn a_refused_config_is_the_one_cause_and_a_fault_even_without_hooks() {
        let refused = |checkup| {
            diagnose(Checkup { config_error: Some("bad key".into()), warnings: vec!["key".into()], ..checkup })
        };
        let diagnosis = refused(of(in_state(State::NotLoaded("x".into()))));
        assert_eq!(diagnosis.hooks[0].causes, ["bad key"]);
        assert!(diagnosis.notes.is_empty());
        assert!(!refused(Checkup::default()).ok);
    }

    #[rstest]
    fn a_remark_on_no_single_hook_fails_only_as_a_fault(
        #[values(None, Some(Fault::Declaration))] fault: Option<Fault>,
    ) {
        let diagnosis =
            diagnose(Checkup { remarks: vec![Remark { fault, text: "x".into() }], ..of(Handler::default()) });
        assert_eq!((diagnosis.ok, diagnosis.notes.len()), (fault.is_none(), usize::from(fault.is_none())));
    }

    #[test]
    fn a_command_that_runs_twice_is_noted() {
        let hook = |matcher: &str| {
            let handler = Handler { expanded_command: "x".into(), matcher: Some(matcher.into()), ..Handler::default() };
            Standing { handler, ..Standing::default() }
        };
        let diagnosis = diagnose(Checkup { hooks: ["*", "Bash", ""].map(hook).into(), ..Checkup::default() });
        assert_eq!(Vec::from_iter(diagnosis.hooks.iter().map(|hook| hook.notes.len())), [1, 0, 1]);
    }

    #[test]
    fn what_codex_says_and_what_it_cannot_say_are_noted() {
        let notes = diagnose(Checkup { warnings: vec!["odd".into(), "clamping x".into()], ..Checkup::default() }).notes;
        assert_eq!(
            notes,
            ["Codex says: odd", "this release cannot list its hooks, so the answer rests on the files alone"]
        );
    }
}
