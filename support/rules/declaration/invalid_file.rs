use crate::{domain::obstacle::FileFlaw, rules::Cause};

rule! {
    /// Codex cannot parse a file of hooks, and drops all of it.
    ///
    /// One handler with a value of the wrong type is enough, and so is a top-level key that the release does not know.
    id: "invalid-file",
    level: Error(NotLoaded),
    help: "correct the file",
    check: |evidence| super::not_loaded(&RULE, evidence),
}

pub(super) fn of(flaw: &FileFlaw) -> Cause {
    let dropped = |event: &str, problem: &str| format!("the whole file is dropped: in {event}, {problem}");
    Cause::new(match flaw {
        FileFlaw::Unreadable(error) => error.clone(),
        FileFlaw::BrokenConfig { origin, error } => {
            format!("Codex cannot load its config, because of {origin}: {error}")
        }
        FileFlaw::DanglingLink(target) => format!("it is a link to {}, which is not there", target.display()),
        FileFlaw::NotAnObject => "it is not a JSON object".into(),
        FileFlaw::EventsAtTopLevel => "the events must stand inside a top-level \"hooks\" object".into(),
        FileFlaw::NoHooksKey(key) => format!("it has `{key}`, and no top-level \"hooks\" object"),
        FileFlaw::TopLevelKey(key) => {
            return Cause::with(
                format!("this release drops the whole file over the top-level key `{key}`"),
                "remove it",
            );
        }
        FileFlaw::EventsNotAnObject => "\"hooks\" must be an object with a list for each event".into(),
        FileFlaw::NoGroups { event } => {
            dropped(event, "the value must be a list of groups, each with a \"hooks\" list")
        }
        FileFlaw::NoType { event } => dropped(event, "a handler has no \"type\""),
        FileFlaw::UnknownType { event, name } => {
            dropped(event, &format!("this release does not know the handler type `{name}`"))
        }
        FileFlaw::WrongType { event, field } => dropped(event, &format!("\"{field}\" must be {}", wanted(field))),
        FileFlaw::TomlUnsupported => "this release reads hooks from hooks.json only".into(),
    })
}

fn wanted(field: &str) -> &'static str {
    match field {
        "onFailure" => "\"block\" or \"continue\"",
        "additionalContextLimit" => "a whole number",
        "timeout" => "a whole number of seconds",
        "async" => "true or false",
        _ => "a string",
    }
}
