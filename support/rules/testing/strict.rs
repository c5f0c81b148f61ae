use crate::rules::Diagnostic;

rule! {
    /// Under `check --strict`, there is a note, or a hook that was not triggered or not tested. Under `replay --strict`,
    /// a hook needed what the run withheld.
    id: "strict",
    level: Error(Strict),
    help: "mend each, or let a note pass with `--allow RULE`",
}

pub(crate) fn of(lines: &[String]) -> Option<Diagnostic> {
    (!lines.is_empty()).then(|| RULE.says("`--strict` lets none of this pass").showing("found", lines.join("\n")))
}
