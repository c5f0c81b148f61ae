//! The answer to `hooks/list`, in our own types.

use std::sync::Arc;

use heck::ToSnakeCase;
use serde::Deserialize;
use serde_json::Value;

use super::message::{each, text};
use crate::domain::handler::{Handler, Inventory, Layer, State};

pub(super) fn inventory(entry: &Value) -> Inventory {
    let warnings = [each(&entry["warnings"], text), each(&entry["errors"], |error| text(&error["message"]))].concat();
    let config_error = entry["errors"][0]["message"].as_str().map(Into::into);
    Inventory {
        handlers: each(&entry["hooks"], |hook| Arc::new(handler(hook))),
        warnings,
        config_error,
        ..Inventory::default()
    }
}

fn handler(listed: &Value) -> Handler {
    let optional = |field: &str| listed[field].as_str().map(str::to_owned);
    let source = Layer::deserialize(&listed["source"]).unwrap_or_default();
    // The key ends in the index of the group, and of the handler within it.
    let key = text(&listed["key"]);
    let mut numbers = key.rsplit(':').map(|number| number.parse().unwrap_or_default());
    let (index, group) = (numbers.next().unwrap_or_default(), numbers.next().unwrap_or_default());
    Handler {
        event: text(&listed["eventName"]),
        matcher: optional("matcher"),
        kind: text(&listed["handlerType"]).to_snake_case().as_str().into(),
        command: text(&listed["command"]),
        expanded_command: text(&listed["command"]),
        status_message: optional("statusMessage"),
        is_async: listed["async"] == true,
        timeout: listed["timeoutSec"].as_u64(),
        file: text(&listed["sourcePath"]).into(),
        origin: format!("{source} hooks"),
        source,
        position: (group, index),
        order: listed["displayOrder"].as_i64(),
        trust: optional("key").map(|key| (key, optional("currentHash"))),
        state: match listed["trustStatus"].as_str() {
            _ if listed["enabled"] == false => State::Disabled,
            Some("untrusted") => State::Untrusted,
            Some("modified") => State::Modified,
            _ => State::Active,
        },
        ..Handler::default()
    }
}
