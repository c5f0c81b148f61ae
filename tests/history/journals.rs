//! Stored journals, judged with no Codex. Each is the `journal.json` of a kept sandbox, less Codex's own prompts,
//! and is named as the snapshot of its run is.

use std::fs;

use hooktrace::{
    Fault,
    internal::{self, Key},
};
use rstest::rstest;

use crate::{catalogue, root};

fn judged(name: &str, edit: impl Fn(String) -> String) -> (Vec<Fault>, bool) {
    let (scenario, key) = name.split_once('@').unwrap();
    let entry = catalogue().into_iter().find(|entry| entry.name.ends_with(&format!("/{scenario}"))).unwrap();
    let journal = fs::read_to_string(root().join(format!("tests/history/journals/{name}.json"))).unwrap();
    let (faults, trace) = internal::judge_again(&entry.scenario, &edit(journal)).unwrap();
    let snapshot = entry.history.read(entry.history.inherited_by(&key.parse::<Key>().unwrap()).unwrap()).unwrap();
    (faults, trace == snapshot)
}

#[rstest]
#[case("exit_2_blocks_the_command@0.139.0")]
#[case("guard_covers_a_subagent@0.177.3+default")]
#[case("block_continues_the_turn@0.177.3+exec")]
fn a_stored_journal_gives_the_verdict_and_the_trace_of_its_run(#[case] name: &str) {
    assert_eq!(judged(name, |journal| journal), (vec![], true));
}

#[test]
fn another_fact_gives_another_verdict() {
    let (faults, is_same_trace) =
        judged("exit_2_blocks_the_command@0.139.0", |journal| journal.replace("\"blocked\"", "\"failed\""));
    assert_eq!((faults, is_same_trace), (vec![Fault::HookFailed, Fault::Expectation], false));
}
