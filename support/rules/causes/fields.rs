//! The fields that a hook read, set beside those that Codex sent it.

use serde_json::Value;

use super::Cause;
use crate::{
    domain::{activity::FieldPath, event::spelling_free, observation::Observation},
    spec::input::{self, FOREIGN_ROW_CONTENT, OCCASIONAL, ROW_CONTENT},
};

/// Each way in which the hook expects another input than it gets.
pub(super) fn mismatches(seen: &Observation) -> Vec<Cause> {
    let (payload, read) = (seen.payload(), fields_read(seen));
    let of_fields =
        read.iter().filter_map(|path| of_another_type(&payload, path).or_else(|| renamed(seen, &payload, path, &read)));
    of_fields.chain(transcript(seen, &read)).collect()
}

/// For a hook that was asked about a patch. Its matcher may say `Edit`, but its input never does.
pub(super) fn unknown_patch(seen: &Observation) -> Option<Cause> {
    let is_a_patch = seen.payload()["tool_name"] == "apply_patch";
    let has_turned_it_away =
        fields_read(seen).iter().any(|path| path[0].starts_with("tool")) && !has_read_its_subject(seen);
    (is_a_patch && has_turned_it_away && seen.inspection.as_ref()?.knows_no_patches).then(|| {
        Cause::with(
            "its code names `Edit` or `file_path` and no patch, and Codex sends each edit as `apply_patch`",
            "read the patch in `tool_input.command`, which has a line such as `*** Update File: PATH` for each file",
        )
    })
}

/// The last field that it read, if that is null or not there. Alone, that need not be a mistake.
pub(super) fn last_is_empty(seen: &Observation) -> Option<Cause> {
    let (payload, path) = (seen.payload(), seen.inspection.as_ref()?.fields.last()?);
    let (key, name) = (path.last()?, path.join("."));
    match at(&payload, path) {
        Some(Value::Null) => {
            Some(Cause::with(format!("it reads `{name}`, which is null here"), "let it do without that field"))
        }
        None if payload.is_object() && !OCCASIONAL.contains(&key.as_str()) => {
            Some(Cause::new(format!("it reads `{name}`, which Codex does not send here")))
        }
        _ => None,
    }
}

/// Whether it got as far as the command or the prompt that it is there to judge.
pub(super) fn has_read_its_subject(seen: &Observation) -> bool {
    fields_read(seen).iter().any(|path| *path == &["tool_input", "command"] || *path == &["prompt"])
}

/// Whether it read no more than which event this is, and of which session.
pub(super) fn has_read_no_content(seen: &Observation) -> bool {
    fields_read(seen).iter().all(|path| ["hookeventname", "sessionid"].contains(&&*spelling_free(&path[0])))
}

fn fields_read(seen: &Observation) -> Vec<&FieldPath> {
    let by_jq = seen.activity.iter().flat_map(|activity| &activity.filters).flatten();
    seen.inspection.iter().flat_map(|inspection| &inspection.fields).chain(by_jq).collect()
}

fn at<'a>(payload: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter().try_fold(payload, |value, key| value.get(key))
}

fn of_another_type(payload: &Value, path: &[String]) -> Option<Cause> {
    let depth = (1..path.len()).find(|depth| at(payload, &path[..*depth]).is_some_and(Value::is_string))?;
    let (field, key) = (path[..depth].join("."), &path[depth]);
    let help = if key.contains("code") { "Codex gives a hook no exit code; read the text" } else { "read it as text" };
    Some(Cause::with(format!("`{field}` is a string here, and it reads `{key}` from that"), help))
}

/// A hook that reads or names Codex's field too knows both forms.
fn renamed(seen: &Observation, payload: &Value, path: &[String], read: &[&FieldPath]) -> Option<Cause> {
    let depth = (0..path.len()).find(|depth| at(payload, &path[..=*depth]).is_none())?;
    let (above, key) = (&path[..depth], &path[depth]);
    let fields = at(payload, above)?.as_object()?;
    let known = input::in_place_of(above.last().map(String::as_str), key);
    let theirs = fields.keys().find(|it| Some(it.as_str()) == known || spelling_free(it) == spelling_free(key))?;
    let is_named = seen.inspection.as_ref().is_some_and(|inspection| inspection.known_keys.contains(theirs));
    let theirs = [above, std::slice::from_ref(theirs)].concat();
    let help = match payload["tool_name"] == "apply_patch" && depth == 1 {
        true => "that holds the whole patch, with a line such as `*** Update File: PATH` for each file",
        false => "read that instead",
    };
    let text =
        format!("it reads `{}`, which Codex does not send; it sends `{}`", path[..=depth].join("."), theirs.join("."));
    (!is_named && read.iter().all(|other| !other.starts_with(&theirs))).then(|| Cause::with(text, help))
}

fn transcript(seen: &Observation, read: &[&FieldPath]) -> Option<Cause> {
    let starts_with = |key: &str| read.iter().any(|path| path[0] == key);
    let row_keys = seen.inspection.as_ref().map(|inspection| &inspection.row_keys).filter(|keys| !keys.is_empty());
    let is_misread = match row_keys {
        Some(keys) => !keys.contains(ROW_CONTENT),
        None => {
            let takes_a_message = read.iter().any(|path| path[0] == FOREIGN_ROW_CONTENT && path.len() > 1);
            starts_with("transcript_path") && takes_a_message && !starts_with(ROW_CONTENT)
        }
    };
    is_misread.then(|| {
        Cause::with(
            format!(
                "it reads the transcript in another layout: each row of Codex's has its content in `{ROW_CONTENT}`"
            ),
            "look for rows of the type `response_item`, or use `last_assistant_message`",
        )
    })
}
