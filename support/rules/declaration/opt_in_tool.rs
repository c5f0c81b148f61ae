use crate::{
    domain::{handler::Handler, matcher},
    rules::{Cause, Diagnostic, Evidence},
    spec::{Feature, tools},
};

rule! {
    /// A hook waits only for a tool that this release does not offer without a setting.
    ///
    /// `check` adds the setting to try the hook. For `doctor`, the hook will not run.
    id: "opt-in-tool",
    level: Hint(DeadMatcher),
    help: "add the setting to config.toml",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    if !evidence.release.has(Feature::OptInPlanTool)
        || evidence.journal.inventories.iter().any(|it| it.has_plan_setting)
    {
        return Vec::new();
    }
    let waits_for_it_alone = |handler: &Handler| {
        tools::all_names().into_iter().filter(|name| handler.matches(name)).eq(tools::PLAN.iter().copied())
            && matcher::mcp_tools(handler.matcher.as_deref().unwrap_or_default()).is_empty()
    };
    let text = format!("this release offers `{}` only with `{}`", tools::PLAN[0], tools::PLAN_SETTING);
    let waiting =
        evidence.declarations().filter(|(handler, event)| event.is_about_a_tool() && waits_for_it_alone(handler));
    waiting
        .map(|(handler, _)| {
            RULE.caused(
                handler,
                "waits for a tool that the model does not have",
                Cause::with(&text, "add that to config.toml"),
            )
        })
        .collect()
}
