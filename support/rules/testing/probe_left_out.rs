use crate::rules::Diagnostic;

rule! {
    /// `check` left out a turn that would trigger a hook, because the surface cannot play it.
    id: "probe-left-out",
    level: Note,
    help: "check on app-server too",
}

pub(crate) fn of(reason: &str) -> Diagnostic {
    RULE.says(format!("a probe was left out: {reason}"))
}
