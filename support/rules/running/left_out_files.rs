use crate::rules::{Diagnostic, Evidence};

rule! {
    /// A plugin was installed without a folder that git ignores, and that is too large to copy.
    ///
    /// No user would get that folder from git either.
    id: "left-out-files",
    level: Note,
    help: "if its hooks need the folder, ship what they need",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let folders = evidence.journal.left_out.iter().map(|folder| folder.display());
    folders
        .map(|it| {
            RULE.says(format!("the plugin was installed without {it}: git ignores it, and it is too large to copy"))
        })
        .collect()
}
