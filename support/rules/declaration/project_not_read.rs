use crate::{domain::obstacle::ProjectFlaw, rules::Cause};

rule! {
    /// Codex does not read the `.codex` folder that holds a hook.
    ///
    /// It reads those from a trusted project's root down to where it starts. In a linked git worktree, it takes the
    /// hooks from the main checkout.
    id: "project-not-read",
    level: Error(NotLoaded),
    help: "start Codex in the project, and trust it",
    check: |evidence| super::not_loaded(&RULE, evidence),
}

pub(super) fn of(flaw: &ProjectFlaw) -> Cause {
    match flaw {
        ProjectFlaw::WorktreeLacksFolder(folder) => Cause::with(
            format!("this linked git worktree gets these hooks only if it has {}", folder.display()),
            "make that folder",
        ),
        ProjectFlaw::WorktreeReadsMain(folder) => Cause::with(
            "in a linked git worktree Codex reads hooks from the main checkout",
            format!("put them in {}", folder.display()),
        ),
        ProjectFlaw::AboveRoot { root, folder, is_in_a_repository } => {
            let limit = match is_in_a_repository {
                true => "Codex reads no .codex above the project's root",
                false => "outside a git repository Codex reads only the .codex of the folder that it starts in",
            };
            Cause::with(format!("{limit}, here {}", root.display()), format!("start it in {}", folder.display()))
        }
        ProjectFlaw::Distrusted { project, level, origin } => Cause::with(
            format!("the project is not trusted: `projects.{project:?}.trust_level` is {level} in {origin}"),
            "make it \"trusted\"",
        ),
        ProjectFlaw::Untrusted(project) => Cause::with(
            format!("the project is not trusted: $CODEX_HOME/config.toml has no `projects.{project:?}.trust_level`"),
            "start Codex there, and say that you trust the folder",
        ),
    }
}
