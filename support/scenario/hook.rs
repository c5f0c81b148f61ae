//! A hook written inside a scenario.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::domain::{event::Event, handler::Layer};

/// One handler for one event.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[must_use]
pub struct Hook {
    /// What the trace and the expectations call it.
    #[serde(skip_serializing)]
    pub(crate) name: Option<String>,
    #[serde(skip_serializing)]
    pub(crate) event: Event,
    #[serde(skip_serializing)]
    pub(crate) matcher: Option<String>,
    #[serde(default, skip_serializing)]
    pub(crate) source: Source,
    /// Handler fields that this crate has not heard of.
    #[serde(default, skip_serializing)]
    extra: Map<String, Value>,

    // The rest is Codex's to judge, so it goes through untyped.
    #[serde(rename = "type")]
    pub(crate) kind: Option<String>,
    pub(crate) command: Option<String>,
    command_windows: Option<Value>,
    timeout: Option<Value>,
    r#async: Option<Value>,
    status_message: Option<Value>,
    on_failure: Option<Value>,
    additional_context_limit: Option<Value>,
    server: Option<Value>,
    tool: Option<Value>,
    input: Option<Value>,
    prompt: Option<Value>,
}

/// Where a scenario's hook is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Source {
    #[default]
    User,
    UserToml,
    Project,
    ProjectToml,
    Flag,
    Plugin,
    Managed,
}

impl Source {
    pub fn layer(self) -> Layer {
        match self {
            Self::User | Self::UserToml => Layer::User,
            Self::Project | Self::ProjectToml => Layer::Project,
            Self::Flag => Layer::SessionFlags,
            Self::Plugin => Layer::Plugin,
            Self::Managed => Layer::Other("system".into()),
        }
    }

    pub fn is_toml(self) -> bool {
        matches!(self, Self::UserToml | Self::ProjectToml | Self::Flag | Self::Managed)
    }
}

impl Hook {
    /// A shell command that runs on `event`. Traces and expectations call it `name`.
    pub fn new(name: impl Into<String>, event: Event, command: impl Into<String>) -> Self {
        Self {
            name: Some(name.into()),
            event,
            matcher: None,
            source: Source::User,
            extra: Map::new(),
            kind: None,
            command: Some(command.into()),
            command_windows: None,
            timeout: None,
            r#async: None,
            status_message: None,
            on_failure: None,
            additional_context_limit: None,
            server: None,
            tool: None,
            input: None,
            prompt: None,
        }
    }

    /// Limits the hook to the tools or sources that `matcher` names.
    pub fn matcher(mut self, matcher: impl Into<String>) -> Self {
        self.matcher = Some(matcher.into());
        self
    }

    /// Sets any other handler field, such as `timeout` or `async`.
    pub fn field(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.extra.insert(name.into(), value.into());
        self
    }

    /// A matcher group that holds this hook alone, as hooks.json has it.
    pub(crate) fn group(&self) -> Value {
        let mut handler = Map::from_iter([("type".to_owned(), json!("command"))]);
        if let Value::Object(fields) = json!(self) {
            handler.extend(fields.into_iter().filter(|(_, value)| !value.is_null()));
        }
        handler.extend(self.extra.clone());
        match &self.matcher {
            Some(matcher) => json!({ "matcher": matcher, "hooks": [handler] }),
            None => json!({ "hooks": [handler] }),
        }
    }
}
