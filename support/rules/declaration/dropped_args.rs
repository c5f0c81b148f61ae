use crate::rules::{Cause, Diagnostic, Evidence};

rule! {
    /// A handler has `args`, which Codex drops, so its command runs alone.
    id: "dropped-args",
    level: Suspect(Declaration),
    help: "write the arguments into `command`",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let cause = || Cause::with("Codex drops its `args` and runs the command alone", RULE.help);
    let with_args = evidence.declarations().filter(|(handler, _)| {
        handler.fields.iter().any(|field| field.key == "args" && super::ignored_field::is_meant(field))
    });
    with_args.map(|(handler, _)| RULE.caused(handler, "is not run as it is written", cause())).collect()
}
