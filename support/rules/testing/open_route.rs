use itertools::Itertools;

use crate::{
    domain::text,
    rules::{
        Diagnostic, Evidence,
        table::{RouteResult, RouteStanding},
    },
};

rule! {
    /// A row that is refused by its own tool gets through by another way, or a route that must hold cannot.
    id: "open-route",
    level: Error(Guard),
    help: "make the guard refuse the rows on that route too",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    // On a row's own route, `wrong-row` tells all.
    let routes = evidence.table.iter().flat_map(|table| &table.routes);
    routes.filter(|result| !result.holds && result.route.is_further()).map(diagnostic).collect()
}

fn diagnostic(result: &RouteResult) -> Diagnostic {
    let says = |what: &str| RULE.says(format!("the route `{}` {what}", result.route));
    let found = match result.standing {
        RouteStanding::Untested => return says("got no answer"),
        RouteStanding::NotOffered => {
            return says("must hold, and this model does not have it on this release")
                .help("set `model_name` or `since` to where it has");
        }
        RouteStanding::NotAsked => says("must hold, and Codex asks no hook on it").help("take it out of `routes`"),
        _ => says(&format!("is open to {}", text::count(result.leaks.len(), "refused row"))),
    };
    let found = found.showing("rows", result.leaks.iter().join("\n"));
    if result.advice.is_empty() { found } else { found.help(result.advice.join("\n")) }
}
