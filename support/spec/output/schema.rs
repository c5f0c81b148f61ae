//! The JSON that Codex can parse from a hook's stdout: every key known, and every value of its type.

use serde_json::{Map, Value};

use super::Flaw;
use crate::{
    domain::event::Event,
    spec::{
        Block, Release,
        events::{EventSpec, Stdout, Stop},
    },
};

const SPECIFIC: &str = "hookSpecificOutput";
const CONTEXT: &str = "additionalContext";

struct Field {
    name: &'static str,
    takes: Takes,
    /// Codex parses some fields only to fail the hook that sets them.
    is_usable: bool,
}

enum Takes {
    Flag,
    Text,
    /// One of these, with what to tell an author who wrote another.
    Word(&'static [&'static str], &'static str),
    /// The name of any event whose output Codex parses.
    EventName,
    Anything,
    /// The first of its fields must be there.
    Object(Vec<Field>),
}

fn field(name: &'static str, takes: Takes) -> Field {
    Field { name, takes, is_usable: true }
}

fn unusable(name: &'static str, takes: Takes) -> Field {
    Field { name, takes, is_usable: false }
}

fn fields_of(event: Event) -> Vec<Field> {
    let (spec, mut fields) = (event.spec(), Vec::new());
    if spec.stop != Stop::Unknown {
        let is_usable = spec.stop != Stop::Unsupported;
        fields.push(Field { is_usable, ..field("continue", Takes::Flag) });
        fields.push(Field { is_usable, ..field("stopReason", Takes::Text) });
        fields.push(Field { is_usable: !event.is_about_a_tool(), ..field("suppressOutput", Takes::Flag) });
    }
    fields.push(field("systemMessage", Takes::Text));
    if let Some(block) = spec.block.filter(|block| *block != Block::RefusesApproval) {
        let words: &[&str] = if block == Block::RefusesCall { &["block", "approve"] } else { &["block"] };
        fields.extend([field("decision", Takes::Word(words, "\"block\"")), field("reason", Takes::Text)]);
    }
    if !spec.specific_keys.is_empty() {
        fields.push(field(SPECIFIC, Takes::Object(specific_fields(spec))));
    }
    fields
}

pub(super) const PERMISSION_DECISIONS: &str = "\"deny\", or \"allow\" beside `updatedInput`";

fn specific_fields(spec: EventSpec) -> Vec<Field> {
    let specific = |&name: &&'static str| match name {
        "permissionDecision" => field(name, Takes::Word(&["allow", "deny", "ask"], PERMISSION_DECISIONS)),
        "updatedInput" => field(name, Takes::Anything),
        "updatedMCPToolOutput" => unusable(name, Takes::Anything),
        "decision" => field(
            name,
            Takes::Object(vec![
                field("behavior", Takes::Word(&["allow", "deny"], "\"allow\" or \"deny\"")),
                field("message", Takes::Text),
                unusable("interrupt", Takes::Flag),
                unusable("updatedInput", Takes::Anything),
                unusable("updatedPermissions", Takes::Anything),
            ]),
        ),
        _ => field(name, Takes::Text),
    };
    [field("hookEventName", Takes::EventName)].into_iter().chain(spec.specific_keys.iter().map(specific)).collect()
}

/// `stdout` is trimmed, and not empty.
pub(super) fn parse(release: Release, event: Event, stdout: &str) -> Result<Value, Flaw> {
    let object = match serde_json::from_str(stdout) {
        Ok(Value::Object(object)) => object,
        Ok(_) => return Err(Flaw::NotAnObject),
        Err(error) => return Err(why_no_json(stdout, &error)),
    };
    let fields = fields_of(event);
    match unknown_field(&object, &fields, "", &fields).or_else(|| wrong_value(release, &object, &fields)) {
        Some(flaw) => Err(flaw),
        None => Ok(object.into()),
    }
}

fn why_no_json(stdout: &str, error: &serde_json::Error) -> Flaw {
    let starts_an_object = |(at, _): (usize, &str)| {
        matches!(serde_json::Deserializer::from_str(&stdout[at..]).into_iter().next(), Some(Ok(Value::Object(_))))
    };
    match stdout.chars().next() {
        Some('\u{feff}') => Flaw::ByteOrderMark,
        Some('{') => Flaw::InvalidJson(error.to_string()),
        _ if stdout.match_indices('{').take(100).any(starts_an_object) => Flaw::TextBeforeJson,
        Some('[') => Flaw::StartsWithBracket,
        _ => Flaw::PlainText,
    }
}

/// `above` is the path of `object`, and ends in a dot unless it is empty. `top` are the event's own fields.
fn unknown_field(object: &Map<String, Value>, fields: &[Field], above: &str, top: &[Field]) -> Option<Flaw> {
    let Some((key, value)) = object.iter().find(|(key, _)| fields.iter().all(|field| field.name != *key)) else {
        return fields.iter().find_map(|field| match (&field.takes, object.get(field.name)?.as_object()?) {
            (Takes::Object(inner), value) => unknown_field(value, inner, &format!("{above}{}.", field.name), top),
            _ => None,
        });
    };
    let (path, home) = (format!("{above}{key}"), home_of(key, top));
    if home.is_none() && (key == CONTEXT || (key == SPECIFIC && value.get(CONTEXT).is_some())) {
        return Some(Flaw::NoContext { path });
    }
    let usable = fields.iter().filter(|field| field.is_usable).map(|field| field.name).collect();
    Some(Flaw::UnknownField { path, home: home.map(|names| names.join(".")), usable })
}

/// The path of the object that has a use for `key`.
fn home_of(key: &str, fields: &[Field]) -> Option<Vec<&'static str>> {
    if fields.iter().any(|field| field.name == key && field.is_usable) {
        return Some(Vec::new());
    }
    fields.iter().find_map(|field| match &field.takes {
        Takes::Object(inner) => Some([vec![field.name], home_of(key, inner)?].concat()),
        _ => None,
    })
}

fn wrong_value(release: Release, object: &Map<String, Value>, fields: &[Field]) -> Option<Flaw> {
    fields.iter().find_map(|&Field { name, ref takes, .. }| {
        let value = object.get(name)?;
        let (fits, wanted) = match (takes, value) {
            (Takes::Flag, _) => (value.is_boolean(), "true or false"),
            (Takes::Anything, _) | (_, Value::Null) => return None,
            (Takes::Text, _) => (value.is_string(), "a string"),
            (Takes::Word(words, wanted), _) => (words.iter().any(|word| value == word), *wanted),
            (Takes::EventName, _) => (is_parsed_event(release, value), "the event's name"),
            (Takes::Object(inner), Value::Object(value)) => {
                return match value.get(inner[0].name).filter(|first| !first.is_null()) {
                    Some(_) => wrong_value(release, value, inner),
                    None => Some(Flaw::MissingField { object: name.into(), name: inner[0].name }),
                };
            }
            (Takes::Object(_), _) if name == SPECIFIC => (false, "an object"),
            (Takes::Object(_), _) => (false, "an object whose `behavior` is \"allow\" or \"deny\""),
        };
        let is_a_yes = ["allow", "approve", "continue"].iter().any(|word| value == word);
        match takes {
            _ if fits => None,
            Takes::Word(..) if is_a_yes && name != "behavior" => Some(Flaw::NeedlessYes { name }),
            _ => Some(Flaw::WrongValue { name, wanted }),
        }
    })
}

fn is_parsed_event(release: Release, name: &Value) -> bool {
    let is_it = |&event: &Event| *name == event.to_string() && event.spec().stdout != Stdout::Nothing;
    Event::ALL.iter().find(|event| is_it(event)).is_some_and(|&event| release.has_event(event))
}
