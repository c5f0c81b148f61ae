use crate::{
    domain::rows::Route,
    rules::{
        Diagnostic, Evidence,
        table::{RouteResult, RouteStanding},
    },
};

rule! {
    /// Codex asks no hook about one of the ways by which a model can make a call.
    id: "unguardable-route",
    level: Note,
    help: "close the route in Codex's config, where it has a setting",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let routes = evidence.table.iter().flat_map(|table| &table.routes);
    let diagnostic = |result: &RouteResult| {
        let what = match result.route {
            Route::Typed => "text typed into a running shell (`write_stdin`)".into(),
            route => format!("calls on the route `{route}`"),
        };
        RULE.says(format!("Codex asks no hook about {what}, so no guard can refuse a row there"))
    };
    routes
        .filter(|it| it.holds && it.standing == RouteStanding::NotAsked && it.route.is_further())
        .map(diagnostic)
        .collect()
}
