//! Where Codex has no order, every interleaving gives one trace. Where it has one, the trace keeps it.

use proptest::{prelude::*, test_runner::RngSeed};

use super::{Form, Masks, Trace};
use crate::{
    domain::{
        call::{Action, Call},
        handler::Layer,
        journal::{Journal, TurnLog},
        message::{Fact, Item, Message, Run, TurnEnd},
        request::{Request, Served},
        status::Status,
    },
    scenario::Expectations,
};

const PARENT: &str = "parent";
const CHILD: &str = "child";

/// Reports that Codex sends in this order.
type Lane = Vec<Message>;

/// The start and the end of each of several handlers, as Codex reports them.
fn hooks(thread: &str, event: &str, call: &str, count: usize) -> Lane {
    let run = |order: usize, status: Status| Run {
        id: format!("{event}:{order}:/hooks.json:{call}"),
        event: event.into(),
        file: "/hooks.json".into(),
        order: order as i64,
        status: status.into(),
        status_message: Some(format!("{event} {order} of {call}")),
        call: Some(call.into()),
        source: Layer::Unknown,
        millis: None,
        entries: Vec::new(),
    };
    let started = (0..count).map(|order| Fact::HookStarted(run(order, Status::Running)));
    let ended = (0..count).map(|order| Fact::HookEnded(run(order, Status::Completed)));
    started.chain(ended).map(|fact| Message { thread: thread.into(), fact }).collect()
}

fn item(thread: &str, id: &str, item: Item) -> Lane {
    vec![Message { thread: thread.into(), fact: Fact::Item { id: id.into(), completed: true, item } }]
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
    let spawn = item(PARENT, "reply-1-call-1", Item::Spawned(vec![CHILD.into()]));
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
    let commands = (0..handlers.len()).map(|index| Call::shell(format!("job {index}")));
    let calls = Action::Calls([spawn].into_iter().chain(commands).collect());
    let replies = [
        (PARENT, "reply-1", calls),
        (CHILD, "reply-child-1", Action::Say("Done.".into())),
        (PARENT, "reply-2", Action::Say("Done.".into())),
    ];
    let requests = replies.map(|(thread, id, action)| Request {
        thread: thread.into(),
        served: Some(Served { id: id.into(), action }),
        ..Request::default()
    });
    let messages =
        [hooks(PARENT, "userPromptSubmit", "", 2), interleave(lanes, picks), answer(PARENT, "stop")].concat();
    let log = TurnLog {
        thread: PARENT.into(),
        messages,
        requests: requests.into(),
        end: Some(TurnEnd::default()),
        ..TurnLog::default()
    };
    let journal = Journal { turns: vec![log], ..Journal::default() };
    Trace::of(&journal).text(Form::Whole, &Expectations::default(), &journal, &Masks::of(&journal))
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
        let starts = |lane: &Lane| (0..lane.len()).filter(|&at| matches!(lane[at].fact, Fact::HookStarted(_))).collect::<Vec<_>>();
        let neighbours = lanes.iter().enumerate().flat_map(|(lane, messages)| {
            starts(messages).windows(2).map(|pair| (lane, pair[0], pair[1])).collect::<Vec<_>>()
        });
        let (lane, first, second) = *choice.get(&neighbours.collect::<Vec<_>>());
        let in_order = trace(&handlers, lanes.clone(), &picks);
        lanes[lane].swap(first, second);
        prop_assert_ne!(trace(&handlers, lanes, &picks), in_order);
    }
}
