//! Where Codex has no order, every interleaving gives one trace. Where it has one, the trace keeps it.

use proptest::{prelude::*, test_runner::RngSeed};

use super::{Masks, Trace};
use crate::{
    Reply, Scenario, Turn,
    app_server::{Body, Item, Message, Run, TurnEnd},
    model::{Exchange, Served},
    run::record::{Record, Step},
    scenario::{Action, Call},
};

const PARENT: &str = "parent";
const CHILD: &str = "child";

/// Messages that Codex sends in this order.
type Lane = Vec<Message>;

/// The start and the end of each of several handlers, as Codex reports them.
fn hooks(thread: &str, event: &str, call: &str, count: usize) -> Lane {
    let run = |order: usize, status: &str| Run {
        id: format!("{event}:{order}:/hooks.json:{call}"),
        event: event.into(),
        file: "/hooks.json".into(),
        order: order as i64,
        status: status.into(),
        status_message: Some(format!("{event} {order} of {call}")),
        ..Run::default()
    };
    let started = (0..count).map(|order| Body::HookStarted(run(order, "running")));
    let ended = (0..count).map(|order| Body::HookCompleted(run(order, "completed")));
    started.chain(ended).map(|body| Message { thread: thread.into(), body }).collect()
}

fn item(thread: &str, id: &str, item: Item) -> Lane {
    vec![Message { thread: thread.into(), body: Body::Item { id: id.into(), completed: true, item } }]
}

fn answer(thread: &str, event: &str) -> Lane {
    [item(thread, "", Item::AgentMessage("Done.".into())), hooks(thread, event, "", 2)].concat()
}

/// One reply spawns a subagent and runs commands, each with so many hooks. None of these lanes waits for another.
fn concurrent_lanes(handlers: &[usize]) -> Vec<Lane> {
    let command = |(index, &count): (usize, &usize)| {
        let id = format!("reply-1-call-{}", index + 2);
        let ran = item(PARENT, &id, Item::Command { command: format!("job {index}"), declined: false });
        [hooks(PARENT, "preToolUse", &id, count), ran, hooks(PARENT, "postToolUse", &id, count)].concat()
    };
    let spawn = item(PARENT, "reply-1-call-1", Item::Subagents { threads: vec![CHILD.into()], spawned: true });
    let child = [hooks(CHILD, "subagentStart", "", 2), answer(CHILD, "subagentStop")].concat();
    let others = [spawn, child, hooks(PARENT, "postModelRequest", "request", 2)];
    handlers.iter().enumerate().map(command).chain(others).collect()
}

fn interleave(lanes: Vec<Lane>, picks: &[usize]) -> Lane {
    let mut lanes: Vec<_> = lanes.into_iter().map(|lane| lane.into_iter().peekable()).collect();
    let next = |pick: &usize| {
        lanes.retain_mut(|lane| lane.peek().is_some());
        let lane = pick.checked_rem(lanes.len())?;
        lanes[lane].next()
    };
    picks.iter().cycle().map_while(next).collect()
}

fn trace(handlers: &[usize], lanes: Vec<Lane>, picks: &[usize]) -> String {
    let spawn = Call::Spawn { task: "Help.".into(), agent_type: None, child: Vec::new() };
    let commands = (0..handlers.len()).map(|index| Call::Shell { command: format!("job {index}"), escalate: false });
    let calls = Action::Calls([spawn].into_iter().chain(commands).collect());
    let replies = [
        (PARENT, "reply-1", calls.into()),
        (CHILD, "reply-child-1", Reply::say("Done.")),
        (PARENT, "reply-2", Reply::say("Done.")),
    ];
    let exchanges = replies.map(|(thread, id, reply)| Exchange {
        thread: thread.into(),
        inputs: Vec::new(),
        first_new: 0,
        served: Some(Served { id: id.into(), reply }),
    });
    let messages =
        [hooks(PARENT, "userPromptSubmit", "", 2), interleave(lanes, picks), answer(PARENT, "stop")].concat();
    let end = Some(TurnEnd { status: "completed".into(), error: None });
    let step = Step { thread: PARENT.into(), messages, exchanges: exchanges.into(), end, ..Step::default() };
    let (scenario, record) =
        (Scenario::default().turn(Turn::new("Go.")), Record { steps: vec![step], ..Record::default() });
    Trace::of(&scenario, &record).text(&scenario, &record, &Masks::of(&scenario, &record))
}

fn handlers() -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(1..4_usize, 1..5)
}

fn picks() -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(0..420_usize, 1..80)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_interleaving_gives_one_trace(handlers in handlers(), picks in picks()) {
        let one_by_one = trace(&handlers, concurrent_lanes(&handlers), &[0]);
        let runs = 2 * handlers.iter().sum::<usize>() + 10;
        prop_assert_eq!(one_by_one.matches("(unknown)  completed").count(), runs, "{}", one_by_one);
        prop_assert_eq!(trace(&handlers, concurrent_lanes(&handlers), &picks), one_by_one);
    }

    #[test]
    fn any_reordering_within_a_lane_gives_another(handlers in handlers(), picks in picks(), choice: prop::sample::Index) {
        let mut lanes = concurrent_lanes(&handlers);
        let starts = |lane: &Lane| (0..lane.len()).filter(|&at| matches!(lane[at].body, Body::HookStarted(_))).collect::<Vec<_>>();
        let neighbours = lanes.iter().enumerate().flat_map(|(lane, messages)| {
            starts(messages).windows(2).map(|pair| (lane, pair[0], pair[1])).collect::<Vec<_>>()
        });
        let (lane, first, second) = *choice.get(&neighbours.collect::<Vec<_>>());
        let in_order = trace(&handlers, lanes.clone(), &picks);
        lanes[lane].swap(first, second);
        prop_assert_ne!(trace(&handlers, lanes, &picks), in_order);
    }
}
