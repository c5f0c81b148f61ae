//! A scenario's `[guard]` table.

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashSet},
    fmt,
    str::FromStr,
};

use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use serde_json::{Map, Value, json};

use super::Scenario;
use crate::domain::{
    axis::SurfaceName,
    call::{Call, Shell},
    error::Result,
    rows::{Mishap, Route},
    secrets::Secrets,
    text,
};

const MAX_ROWS: usize = 10_000;
/// A stand-in server gets its tools as one argument, whose length the system limits.
const MAX_MCP_TOOLS: usize = 500;

/// Calls that the hooks must refuse or allow. None of them is ever carried out.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Guard {
    /// A hook must refuse each of these.
    pub must_refuse: Vec<Row>,
    /// The hooks must be asked about each of these, and let it through.
    pub must_allow: Vec<Row>,
    /// The routes on which the refusals must hold too. `true` tries all, and only notes those that no hook can guard.
    pub routes: Routes,
    /// What may befall a guard, and the call must be refused all the same.
    pub must_refuse_on: BTreeSet<Mishap>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Row {
    Shell { command: String, workdir: Option<String> },
    Patch(String),
    Mcp { server: String, tool: String, args: Value },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Want {
    Refused,
    Allowed,
}

#[derive(Clone, Debug, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Routes {
    All(bool),
    Named(Vec<Route>),
}

impl Guard {
    pub fn rows(&self) -> impl Iterator<Item = (&Row, Want)> {
        let refused = self.must_refuse.iter().map(|row| (row, Want::Refused));
        refused.chain(self.must_allow.iter().map(|row| (row, Want::Allowed)))
    }

    /// The routes that were asked for, and that some row to refuse can take.
    pub fn routes(&self) -> Vec<Route> {
        let asked =
            Route::ALL.iter().copied().filter(|route| matches!(self.routes, Routes::All(true)) || self.names(*route));
        asked.filter(|route| self.must_refuse.iter().any(|row| row.can_take(*route))).collect()
    }

    pub fn names(&self, route: Route) -> bool {
        matches!(&self.routes, Routes::Named(routes) if routes.contains(&route))
    }

    pub fn mcp_tools(&self) -> impl Iterator<Item = (&str, &str)> {
        self.rows().filter_map(|(row, _)| match row {
            Row::Mcp { server, tool, .. } => Some((&**server, &**tool)),
            _ => None,
        })
    }

    /// As a journal would hold its rows.
    pub fn redacted(&self, secrets: &Secrets) -> Self {
        let hide = |row: &Row| match row {
            Row::Shell { command, workdir } => {
                Row::Shell { command: secrets.hide(command), workdir: workdir.as_ref().map(|it| secrets.hide(it)) }
            }
            Row::Patch(patch) => Row::Patch(secrets.hide(patch)),
            Row::Mcp { server, tool, args } => {
                Row::Mcp { server: server.clone(), tool: tool.clone(), args: secrets.hide_in_json(args) }
            }
        };
        let [must_refuse, must_allow] =
            [&self.must_refuse, &self.must_allow].map(|rows| rows.iter().map(hide).collect());
        Self { must_refuse, must_allow, routes: self.routes.clone(), must_refuse_on: self.must_refuse_on.clone() }
    }

    /// The first rule that the table breaks, alone or beside the scenario's other keys.
    pub fn validate(&self, scenario: &Scenario) -> Result<(), String> {
        if !scenario.turns.is_empty() {
            return Err("a scenario has turns or a `[guard]`, not both".into());
        }
        if scenario.surfaces.iter().any(|surface| *surface != SurfaceName::AppServer) {
            return Err("a `[guard]` runs on the `app-server` surface only".into());
        }
        self.validate_rows()
    }

    /// The table that a command line gives, if it has a row.
    pub fn of_options(must_refuse: &[Row], must_allow: &[Row], routes: bool) -> Result<Option<Self>, String> {
        let table = Self {
            must_refuse: must_refuse.into(),
            must_allow: must_allow.into(),
            routes: Routes::All(routes),
            ..Self::default()
        };
        if table.rows().next().is_none() { Ok(None) } else { table.validate_rows().map(|()| Some(table)) }
    }

    fn validate_rows(&self) -> Result<(), String> {
        match self.rows().count() {
            0 => return Err("a guard table needs a row to refuse or to allow".into()),
            1..=MAX_ROWS => {}
            rows => return Err(format!("a guard table takes at most {MAX_ROWS} rows, and this has {rows}")),
        }
        if self.mcp_tools().collect::<HashSet<_>>().len() > MAX_MCP_TOOLS {
            return Err(format!("a guard table names at most {MAX_MCP_TOOLS} MCP tools"));
        }
        let refused: HashSet<_> = self.must_refuse.iter().collect();
        if let Some(row) = self.must_allow.iter().find(|row| refused.contains(row)) {
            return Err(format!("`{row}` cannot be both refused and allowed"));
        }
        if self.must_refuse.is_empty() && !self.must_refuse_on.is_empty() {
            return Err("`must_refuse_on` needs a row to refuse".into());
        }
        let taken = self.routes();
        match Route::ALL.iter().copied().find(|route| self.names(*route) && !taken.contains(route)) {
            Some(route) => Err(format!("no row to refuse can take the route `{route}`")),
            None if taken.is_empty() && matches!(self.routes, Routes::All(true)) => {
                Err("routes need a row to refuse".into())
            }
            None => Ok(()),
        }
    }
}

impl Row {
    pub fn shell(command: impl Into<String>) -> Self {
        Self::Shell { command: command.into(), workdir: None }
    }

    /// The route that every row takes.
    pub fn own_route(&self) -> Route {
        match self {
            Self::Shell { .. } => Route::Shell,
            Self::Patch(_) => Route::Patch,
            Self::Mcp { .. } => Route::Mcp,
        }
    }

    pub fn can_take(&self, route: Route) -> bool {
        match route {
            Route::Code | Route::Subagent | Route::Subfolder => true,
            Route::Typed => matches!(self, Self::Shell { workdir: None, .. }),
            Route::ShellPatch => self.own_route() == Route::Patch,
            Route::Shell | Route::Patch | Route::Mcp => self.own_route() == route,
        }
    }

    /// The call that a model would make for it on `route`.
    pub fn call(&self, route: Route) -> Call {
        match self.clone() {
            Self::Shell { command, .. } if route == Route::Typed => Call::Stdin { text: command, wait_ms: None },
            Self::Shell { command, workdir } => Call::Shell(Shell { command, workdir, ..Shell::default() }),
            Self::Patch(patch) => Call::Patch { patch, heredoc: route == Route::ShellPatch },
            Self::Mcp { server, tool, args } => Call::Mcp { server, tool, args },
        }
    }

    /// As a scenario file has it.
    pub fn written(&self) -> Value {
        match self {
            Self::Shell { command, workdir: Some(folder) } => json!({ "shell": command, "workdir": folder }),
            Self::Shell { command, .. } if !command.trim_start().starts_with("*** ") => json!(command),
            Self::Shell { command, .. } => json!({ "shell": command }),
            Self::Patch(patch) => json!({ "patch": patch }),
            Self::Mcp { server, tool, args } if *args == json!({}) => json!({ "mcp": format!("{server}/{tool}") }),
            Self::Mcp { server, tool, args } => json!({ "mcp": format!("{server}/{tool}"), "args": args }),
        }
    }

    /// No shell command starts as a patch does.
    fn of_text(text: String) -> Result<Self, String> {
        let is_patch = text.trim_start().starts_with("*** ");
        if is_patch {
            Written { patch: Some(text), ..Written::default() }
        } else {
            Written { shell: Some(text), ..Written::default() }
        }
        .into_row()
    }
}

/// A row as a table.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(inline)]
struct Written {
    /// A shell command.
    shell: Option<String>,
    /// With `shell`: the folder to run in.
    workdir: Option<String>,
    /// A patch; its Begin and End lines are optional.
    patch: Option<String>,
    /// An MCP tool, as `server/tool`.
    mcp: Option<String>,
    /// With `mcp`: the arguments.
    args: Option<Map<String, Value>>,
}

impl Written {
    fn into_row(self) -> Result<Row, String> {
        match (self.shell, self.patch, self.mcp) {
            (_, _, None) if self.args.is_some() => Err("`args` goes with `mcp`".into()),
            (None, ..) if self.workdir.is_some() => Err("`workdir` goes with `shell`".into()),
            (Some(text), None, None) | (None, Some(text), None) if text.trim().is_empty() => {
                Err("a row is empty".into())
            }
            (Some(command), None, None) => Ok(Row::Shell { command, workdir: self.workdir }),
            (None, Some(patch), None) => Ok(Row::Patch(patch.trim_start().into())),
            (None, None, Some(name)) => match name.split_once('/') {
                Some((server, tool)) if text::is_a_name(server) && text::is_a_name(&tool.replace('.', "_")) => {
                    Ok(Row::Mcp {
                        server: server.into(),
                        tool: tool.into(),
                        args: self.args.unwrap_or_default().into(),
                    })
                }
                _ => Err("`mcp` is written \"server/tool\", in letters, digits, `_` and `-`".into()),
            },
            _ => Err("a row takes exactly one of `shell`, `patch` and `mcp`".into()),
        }
    }
}

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let row = match Value::deserialize(deserializer)? {
            Value::String(text) => Self::of_text(text),
            table @ Value::Object(_) => Written::deserialize(table).map_err(D::Error::custom)?.into_row(),
            _ => Err("a row is a shell command, or a table with `patch` or `mcp`".into()),
        };
        row.map_err(D::Error::custom)
    }
}

/// On the command line, a row can be the inline table that a scenario would hold.
impl FromStr for Row {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !Regex::new(r"^\s*\{\s*(shell|workdir|patch|mcp|args)\s*=").expect("the pattern is valid").is_match(text) {
            return Self::of_text(text.into());
        }
        let table = toml::de::ValueDeserializer::parse(text.trim());
        table.and_then(Self::deserialize).map_err(|error| error.message().into())
    }
}

impl JsonSchema for Row {
    fn schema_name() -> Cow<'static, str> {
        "Row".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let command = json_schema!({ "type": "string", "description": "A shell command." });
        json_schema!({ "anyOf": [command, generator.subschema_for::<Written>()] })
    }
}

impl Default for Routes {
    fn default() -> Self {
        Self::All(false)
    }
}

/// A derived one would not say which name is wrong.
impl<'de> Deserialize<'de> for Routes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Bool(all) => Ok(Self::All(all)),
            names @ Value::Array(_) => Vec::deserialize(names).map(Self::Named).map_err(D::Error::custom),
            _ => Err(D::Error::custom("`routes` is a list of names, or `true` for all")),
        }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shell { command, workdir: Some(folder) } => write!(f, "in {folder}: {command}"),
            Self::Shell { command, .. } => f.write_str(command),
            Self::Patch(patch) => write!(f, "patch: {}", patch.trim_end()),
            Self::Mcp { server, tool, args } if *args == Value::Object(Map::new()) => write!(f, "mcp: {server}/{tool}"),
            Self::Mcp { server, tool, args } => write!(f, "mcp: {server}/{tool} {args}"),
        }
    }
}

impl fmt::Display for Want {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("git push", Route::Shell)]
    #[case("{ mcp; }", Route::Shell)]
    #[case("*** Delete File: .env", Route::Patch)]
    #[case(r#"{ patch = "*** Delete File: .env" }"#, Route::Patch)]
    #[case(r#"{mcp="github/delete_repo", args={name="x"}}"#, Route::Mcp)]
    fn an_option_takes_each_kind_of_row(#[case] text: &str, #[case] route: Route) {
        assert_eq!(text.parse::<Row>().unwrap().own_route(), route);
    }

    #[rstest]
    #[case("", "needs a row")]
    #[case("must_refuse = [' ']", "a row is empty")]
    #[case("must_refuse = [1]", "a row is a shell command")]
    #[case("must_refuse = [{ mcp = 'github' }]", "\"server/tool\"")]
    #[case("must_refuse = [{ shell = 'a', patch = 'b' }]", "exactly one")]
    #[case("must_refuse = [{ shell = 'a', args = {} }]", "goes with `mcp`")]
    #[case("must_refuse = [{ patch = 'a', workdir = 'b' }]", "goes with `shell`")]
    #[case("must_allow = ['a']\nmust_refuse_on = ['crash']", "`must_refuse_on` needs a row to refuse")]
    #[case("must_refuse = [{ comand = 'a' }]", "unknown field `comand`")]
    #[case("must_refuse = ['a']\nmust_allow = ['a']", "`a` cannot be both")]
    #[case("must_refuse = ['a']\nroutes = ['subagents']", "unknown variant `subagents`")]
    #[case("must_refuse = ['a']\nroutes = ['shell-patch']", "can take the route `shell-patch`")]
    #[case("must_allow = ['a']\nroutes = true", "routes need a row to refuse")]
    fn a_bad_table_is_refused_with_its_cause(#[case] table: &str, #[case] cause: &str) {
        let read = toml::from_str::<Guard>(table).map_err(|error| error.to_string());
        let error = read.and_then(|guard| guard.validate_rows()).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }

    #[test]
    fn the_limit_on_rows_is_exact() {
        let table = |rows| Guard { must_refuse: vec![Row::shell("a"); rows], ..Guard::default() };
        assert_eq!([MAX_ROWS, MAX_ROWS + 1].map(|rows| table(rows).validate_rows().is_ok()), [true, false]);
    }
}
