//! Writing a scenario as TOML that reads well.

use serde::Serialize;
use serde_json::{Map, Value};
use toml_edit::{DocumentMut, Item, Table, ser::ValueSerializer};

/// A longer list gets a line for each element.
const LIST_WIDTH: usize = 100;

/// `keys` have the form of a scenario file. Turns, their expectations and a guard table become sections.
pub(crate) fn to_toml(keys: &Map<String, Value>) -> String {
    DocumentMut::from(section(keys, true)).to_string()
}

fn section(keys: &Map<String, Value>, is_top: bool) -> Table {
    let item = |key: &str, value: &Value| match (key, value) {
        ("turn", Value::Array(turns)) if is_top => {
            Item::ArrayOfTables(turns.iter().filter_map(Value::as_object).map(|turn| section(turn, false)).collect())
        }
        // An output has too many lines for a list.
        ("model", Value::Array(replies)) if replies.iter().any(|reply| reply.get("returns").is_some()) => {
            Item::ArrayOfTables(replies.iter().filter_map(Value::as_object).map(|it| section(it, false)).collect())
        }
        ("expect" | "guard", Value::Object(keys)) => Item::Table(section(keys, false)),
        _ => inline(value).map_or(Item::None, Item::Value),
    };
    keys.iter().map(|(key, value)| (key, item(key, value))).collect()
}

/// None for what holds a null, which TOML does not have.
fn inline(value: &Value) -> Option<toml_edit::Value> {
    let mut value = value.serialize(ValueSerializer::new()).ok()?;
    if let Some(list) = value.as_array_mut().filter(|list| list.len() > 1 && list.to_string().len() > LIST_WIDTH) {
        list.iter_mut().for_each(|element| element.decor_mut().set_prefix("\n    "));
        list.set_trailing_comma(true);
        list.set_trailing("\n");
    }
    Some(value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_text_comes_back_as_it_was() {
        let odd = "\"quoted\" 'too' \\ \n\r\t\x1b\x7f é ''' ${{ x }}";
        let scenario = json!({
            "about": odd,
            "turn": [{ "prompt": odd, "model": vec![json!({ "shell": odd }); 3], "expect": { "hooks": { odd: "never" } } }],
            "only": "after the turns",
        });
        let text = to_toml(scenario.as_object().unwrap());
        assert_eq!(toml::from_str::<Value>(&text).unwrap(), scenario, "{text}");
        assert!(text.contains("\n[[turn]]\n") && text.contains("\n[turn.expect]\n"), "{text}");
    }
}
