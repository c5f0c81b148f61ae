//! What each event's matcher is tested against, and the values that scenarios have seen there.

use hooktrace::{Event, internal};
use indexmap::IndexMap;
use itertools::Itertools;

use super::{
    evidence::{Proofs, Snapshot},
    layout::{aside, releases_of, table, when},
};
use crate::compatibility::marked_up_link;

const TOOL_NAME: &str = "tool_name";

/// The field on the newest release, and its values unless they are an open set.
pub fn field(event: Event) -> Option<(&'static str, Vec<&'static str>)> {
    internal::matched_field(internal::pinned().last().unwrap(), event)
}

fn seen(event: Event, field: &str, snapshots: &[Snapshot]) -> IndexMap<String, Proofs> {
    let mut seen: IndexMap<_, Proofs> = IndexMap::new();
    for snapshot in snapshots {
        for value in snapshot.values(event, field) {
            seen.entry(value).or_default().add(snapshot, &snapshot.releases);
        }
    }
    seen
}

pub fn sentence(event: Event, snapshots: &[Snapshot]) -> String {
    let Some((field, values)) = field(event) else { return "A matcher is ignored.".into() };
    if field == TOOL_NAME {
        return format!("A matcher is tested against [`{field}`](#matchers).");
    }
    let seen = seen(event, field, snapshots);
    let link = |value: &str| {
        let proofs = seen.get(value).unwrap_or_else(|| panic!("no scenario shows {event} with the {field} `{value}`"));
        let link = marked_up_link(&format!("`{value}`"), proofs.best(event).unwrap());
        link + &aside(&proofs.releases(), &releases_of(event))
    };
    match values[..] {
        [] => format!("A matcher is tested against `{field}`, such as {}.", seen.keys().map(|it| link(it)).join(", ")),
        _ => format!("A matcher is tested against `{field}`: {}.", values.iter().map(|it| link(it)).join(", ")),
    }
}

/// The tools that PreToolUse is seen to meet.
pub fn tools_table(snapshots: &[Snapshot]) -> String {
    let event = Event::PreToolUse;
    let tools = seen(event, TOOL_NAME, snapshots).sorted_by(|_, a, _, b| a.releases()[0].cmp(&b.releases()[0]));
    let rows = tools.map(|(name, proofs)| {
        [
            marked_up_link(&format!("`{name}`"), proofs.best(event).unwrap()),
            internal::tool_names(&name).iter().map(|name| format!("`{name}`")).join(", "),
            when(&proofs.releases(), &releases_of(event)),
        ]
    });
    table(["`tool_name`", "A matcher can say", "Codex"], rows)
}
