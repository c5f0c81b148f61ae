use std::sync::Arc;

use itertools::Itertools;

use crate::{
    domain::{handler::Handler, observation::Observation},
    rules::{Diagnostic, causes},
};

rule! {
    /// A hook ran under `check`, and showed no sign of work: it changed nothing in the turn, and wrote, started and
    /// reached nothing.
    ///
    /// That proves nothing for it or against it. A guard is rightly idle on a harmless command, and a broken hook often
    /// leaves in silence. The evidence says what it looked for and where it left, the most telling first.
    id: "idle",
    level: Note,
    help: "give it work with `--prompt`, `--shell`, `--setup` or `--env`",
}

pub(crate) fn of(handler: &Arc<Handler>, runs: &[&Observation]) -> Diagnostic {
    let clues = causes::of_idleness(runs);
    let usual = handler.known_event().map(|event| causes::way_to_give_work(event).to_owned());
    let is_blind = runs.iter().all(|seen| seen.activity.is_none());
    let to_see = is_blind.then(|| "run it with the observer and the witness on".into());
    let help = clues.iter().find_map(|clue| clue.help.clone()).or(to_see).or(usual).unwrap_or(RULE.help.into());
    let unseen = match runs {
        [] => Some("its process was not seen"),
        _ if is_blind => Some("what it wrote, started or reached was not seen"),
        _ if runs.iter().flat_map(|seen| &seen.activity).all(|it| !it.is_traced) => {
            Some("what it started or reached was not seen, for this system lets no program trace another")
        }
        _ => None,
    };
    let lines =
        unseen.map(String::from).into_iter().chain(clues.into_iter().map(|clue| clue.text)).take(3).collect_vec();
    let found = RULE.about(handler, "showed no sign of work").keyed(format!("{lines:?} {help}")).help(help);
    lines.into_iter().fold(found, |found, line| found.showing("seen", line))
}
