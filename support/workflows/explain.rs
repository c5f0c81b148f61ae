//! `explain`: the manual's entry for a rule, or the list of all.

use itertools::Itertools;
use serde_json::json;

use crate::{
    domain::error::Result,
    report::{Part, Report},
    rules::{self, Rule},
};

pub(crate) fn explain(name: Option<&str>) -> Result<Report> {
    let rules = name.map_or_else(|| Ok(rules::all().collect()), rules::find)?;
    let entry = |rule: &&Rule| Part::list(rule.id, [rule.explanation().join("\n\n")]);
    let parts = match name {
        Some(_) => rules.iter().map(entry).collect(),
        None => vec![Part::grid(&[], rules.iter().map(|rule| vec![rule.id.into(), rule.summary()]))],
    };
    let fields = |rule: &&Rule| json!({ "rule": rule.id, "fault": rule.category, "summary": rule.summary(), "explanation": rule.explanation().join("\n\n") });
    Ok(Report {
        parts,
        json: json!({ "ok": true, "rules": rules.iter().map(fields).collect_vec() }),
        ..Report::default()
    })
}
