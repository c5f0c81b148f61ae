//! Matchers, and alternatives within them, that can never fit.

use regex_syntax::ast::{Ast, parse::Parser};

use crate::domain::{
    event::{Event, spelling_free},
    fault::Fault,
    handler::{Handler, Remark},
    matcher::{fits_as_pattern, is_plain, mcp_part, mcp_tools, spellings},
    text,
};

/// The names and aliases under which hooks see Codex's own tools, on some release and model. There can be more.
const TOOLS: &[&str] = &[
    "Bash",
    "apply_patch",
    "Edit",
    "Write",
    "Agent",
    "spawn_agent",
    "update_plan",
    "view_image",
    "write_stdin",
    "create_goal",
    "get_goal",
    "update_goal",
    "request_user_input",
    "multi_agent_v1wait_agent",
    "multi_agent_v1close_agent",
    "multi_agent_v1send_input",
    "multi_agent_v1resume_agent",
    "collaborationspawn_agent",
    "collaborationwait_agent",
    "collaborationsend_message",
    "collaborationfollowup_task",
    "collaborationinterrupt_agent",
    "collaborationlist_agents",
];
/// The model calls the shell by these names, and hooks never see them.
const SHELL_TOOLS: &[&str] = &["exec_command", "shell", "shell_command", "local_shell", "unified_exec"];
/// Tools of Claude Code that Codex does not have.
const FOREIGN_TOOLS: &[&str] = &[
    "Read",
    "Grep",
    "Glob",
    "MultiEdit",
    "NotebookEdit",
    "WebFetch",
    "WebSearch",
    "TodoWrite",
    "Task",
    "Skill",
    "PowerShell",
    "ExitPlanMode",
    "EnterPlanMode",
    "AskUserQuestion",
];

enum Fit {
    /// It fits something, or may: the names of tools are an open set.
    Possible,
    Foreign,
    /// With the way to mend it.
    Mistake(String),
}

pub(super) fn are_read_on(event: Event) -> bool {
    event.is_about_a_tool() || event.matched_values().is_some()
}

pub(super) fn remark(handler: &Handler) -> Option<Remark> {
    let matcher = handler.matcher.as_deref().filter(|matcher| !["", "*", ".*"].contains(matcher))?;
    let event = handler.known_event()?;
    if !are_read_on(event) {
        return Some(Remark::note(format!(
            "{event} takes no matcher: Codex ignores `{matcher}`, and always runs the hook"
        )));
    }
    let names: &[&str] = match event {
        Event::SessionStart => &["startup", "resume", "clear", "compact", "fork"],
        Event::PreCompact | Event::PostCompact => &["manual", "auto"],
        Event::SessionEnd => &["other"],
        _ if event.is_about_a_tool() => TOOLS,
        // Users name their own types of agent.
        _ => return None,
    };
    let is_exact = is_plain(matcher) && !handler.matches_parts;
    // The alternatives that never fit, gathered under what is to be said of them.
    let (mut dead, mut is_live, mut has_mistake) = (Vec::<(String, Vec<String>)>::new(), false, false);
    for alternative in alternatives(matcher) {
        let fits = |name: &&str| if is_exact { alternative == *name } else { fits_as_pattern(&alternative, name) };
        let fit =
            match event {
                _ if names.iter().any(fits) => Fit::Possible,
                _ if event.is_about_a_tool() => tool_fit(&alternative, is_exact),
                _ => Fit::Mistake(advice(&alternative, names).unwrap_or_else(|| {
                    format!("Codex tests it against {}", event.matched_values().unwrap_or_default())
                })),
            };
        has_mistake |= matches!(fit, Fit::Mistake(_));
        let advice = match fit {
            Fit::Possible => {
                is_live = true;
                continue;
            }
            Fit::Foreign => "Codex runs hooks for no such tool".into(),
            Fit::Mistake(advice) => advice,
        };
        let shown = format!("`{}`", alternative.trim_matches(['^', '$']));
        match dead.iter_mut().find(|(earlier, _)| *earlier == advice) {
            Some((_, alike)) => alike.push(shown),
            None => dead.push((advice, vec![shown])),
        }
    }
    let text = match &dead[..] {
        [] => return None,
        [(advice, _)] if !is_live => format!("its matcher `{matcher}` can never fit: {advice}"),
        _ => {
            let parts: Vec<_> = dead.iter().map(|(advice, alike)| format!("{} ({advice})", alike.join(", "))).collect();
            let extent = if is_live { "a part of its matcher never fits" } else { "no part of its matcher can fit" };
            format!("{extent}: {}", parts.join(", "))
        }
    };
    Some(Remark { fault: (has_mistake && !is_live).then_some(Fault::DeadMatcher), text })
}

/// The patterns of which `matcher` is the union: `^(a|b)$|c` gives `^a$`, `^b$` and `c`.
fn alternatives(matcher: &str) -> Vec<String> {
    let source = |part: &Ast| &matcher[part.span().start.offset..part.span().end.offset];
    let branches = |tree: &Ast| match tree {
        Ast::Alternation(alternation) => alternation.asts.clone(),
        single => vec![single.clone()],
    };
    let spread = |branch: Ast| {
        let parts = if let Ast::Concat(concat) = &branch { &concat.asts[..] } else { std::slice::from_ref(&branch) };
        let mut groups = parts.iter().filter_map(|part| if let Ast::Group(group) = part { Some(group) } else { None });
        // In Claude Code's form `Bash(a|b)` the group is no part of a name.
        let has_rule = source(&branch).split_once('(').is_some_and(|(name, _)| TOOLS.contains(&name));
        match (groups.next(), groups.next()) {
            (Some(group), None) if matches!(*group.ast, Ast::Alternation(_)) && !has_rule => {
                let before = &matcher[branch.span().start.offset..group.span.start.offset];
                let after = &matcher[group.span.end.offset..branch.span().end.offset];
                branches(&group.ast).iter().map(|inner| format!("{before}{}{after}", source(inner))).collect()
            }
            _ => vec![source(&branch).to_owned()],
        }
    };
    match Parser::new().parse(matcher) {
        // A flag such as `(?i)` reaches across alternatives.
        Ok(tree) if !matcher.replace("(?:", "").contains("(?") => {
            branches(&tree).into_iter().flat_map(spread).collect()
        }
        _ => vec![matcher.into()],
    }
}

/// For an alternative that fits none of Codex's own tools.
fn tool_fit(alternative: &str, is_exact: bool) -> Fit {
    // On its own, a plain part of a regular expression would be taken as exact.
    let fits_mcp = |part: &str| !mcp_tools(&if is_exact { part.into() } else { format!("(?:{part})") }).is_empty();
    let bare = alternative.trim_start_matches('^');
    if fits_mcp(alternative) || bare.starts_with(['.', '\\', '[']) {
        return Fit::Possible;
    }
    if bare.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("mcp_")) {
        let renamed = alternative.replacen(&bare[..4], "mcp_", 1).replace("\\.", "_").replace("\\-", "_");
        let renamed = renamed.replace(['-', ' ', '/'], "_");
        let whole_server = format!("{}__.*", renamed.trim_end_matches(['_', '$']));
        return match spellings(alternative, "").first() {
            _ if fits_mcp(&renamed) => {
                Fit::Mistake(format!("Codex spells MCP names with `mcp__` and `_` only; write `{renamed}`"))
            }
            Some(name) if name.starts_with("mcp__") && !mcp_part(name)[5..].trim_end_matches('_').contains("__") => {
                if is_exact || alternative.ends_with('$') {
                    Fit::Mistake(format!("it names no tool; for all tools under that name write `{whole_server}`"))
                } else {
                    Fit::Possible
                }
            }
            _ if is_exact => Fit::Mistake("hooks see an MCP tool as `mcp__server__tool`".into()),
            _ => Fit::Possible,
        };
    }
    let name = bare.split(['(', ':']).next().unwrap_or_default();
    let stem = spellings(alternative, "").into_iter().next().unwrap_or_default();
    let same =
        |known: &&str| spelling_free(known) == spelling_free(name) || spelling_free(known) == spelling_free(&stem);
    match () {
        () if name != bare && TOOLS.contains(&name) => {
            Fit::Mistake(format!("Codex tests the tool's name alone; write `{name}`, and read the input in the hook"))
        }
        () if SHELL_TOOLS.iter().any(same) => Fit::Mistake("hooks see every shell call as `Bash`".into()),
        () if FOREIGN_TOOLS.iter().any(same) => Fit::Foreign,
        () => advice(alternative, TOOLS).map_or(Fit::Possible, Fit::Mistake),
    }
}

/// The right spelling of an alternative that narrowly misses `names`.
fn advice(alternative: &str, names: &[&str]) -> Option<String> {
    let stem = spellings(alternative, "").into_iter().next()?;
    let listed: Vec<_> = stem.split([',', ' ', ';']).filter(|word| !word.is_empty()).collect();
    if listed != [&stem] && listed.iter().any(|word| names.contains(word)) {
        return Some(format!("names are joined by `|` alone, without spaces; write `{}`", listed.join("|")));
    }
    let nearest = text::nearest(&stem, names.iter().copied())?;
    if nearest.eq_ignore_ascii_case(&stem) {
        return Some(format!("letter case counts; write `{nearest}`"));
    }
    // `write_file` or `update_task` may be a real tool that we do not know, and no slip of the hand.
    let slips = strsim::damerau_levenshtein(&spelling_free(&stem), &spelling_free(nearest));
    (slips <= 1 || names != TOOLS).then(|| format!("did you mean `{nearest}`?"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::inventory::fixture::assert_says;

    fn on(event: &str, matcher: &str) -> Handler {
        Handler { event: event.into(), matcher: Some(matcher.into()), ..Handler::default() }
    }

    #[rstest]
    #[case("PreToolUse", "bash", "letter case counts; write `Bash`")]
    #[case("PreToolUse", "^bash$", "write `Bash`")]
    #[case("PreToolUse", "Bsah", "did you mean `Bash`?")]
    #[case("PreToolUse", "ApplyPatch", "did you mean `apply_patch`?")]
    #[case("PreToolUse", "Bash(git *)", "write `Bash`, and read the input")]
    #[case("PreToolUse", "Bash(git:*|npm:*)", "write `Bash`, and read the input")]
    #[case("PreToolUse", "exec_command|shell", "as `Bash`")]
    #[case("PreToolUse", "Bash, Edit", "write `Bash|Edit`")]
    #[case("PreToolUse", "Edit | Write", "without spaces")]
    #[case("PreToolUse", "bash|WebFetch", "no part of its matcher can fit")]
    #[case("PostToolUse", "mcp__my-server__.*", "write `mcp__my_server__.*`")]
    #[case("PostToolUse", r"mcp__fs__files\.delete", "write `mcp__fs__files_delete`")]
    #[case("PostToolUse", "MCP__git__push", "write `mcp__git__push`")]
    #[case("PostToolUse", "mcp__github", "write `mcp__github__.*`")]
    #[case("PostToolUse", "mcp_git_push", "`mcp__server__tool`")]
    #[case("SessionStart", "start", "did you mean `startup`?")]
    #[case("SessionStart", "Startup", "write `startup`")]
    #[case("PreCompact", "always", "manual or auto")]
    #[case("SessionEnd", "logout", "`other`")]
    fn a_matcher_that_cannot_fit_is_a_fault(#[case] event: &str, #[case] matcher: &str, #[case] expected: &str) {
        let remark = remark(&on(event, matcher)).unwrap();
        assert_says(&remark.text, expected);
        assert_eq!(remark.fault, Some(Fault::DeadMatcher));
    }

    #[rstest]
    #[case("PreToolUse", "^(Bash|edit)$", "`edit` (letter case counts; write `Edit`)")]
    #[case("PreToolUse", "Edit|Write|MultiEdit", "`MultiEdit` (Codex runs hooks for no such tool)")]
    #[case("PreToolUse", "WebFetch", "can never fit: Codex runs hooks for no such tool")]
    #[case("PreToolUse", "Bash|shell|exec_command", "`shell`, `exec_command` (hooks see every shell call as `Bash`)")]
    #[case("SessionStart", "startup|resum", "did you mean `resume`?")]
    #[case("UserPromptSubmit", "deploy", "takes no matcher")]
    #[case("Interrupt", "(", "takes no matcher")]
    fn a_part_without_effect_is_a_note(#[case] event: &str, #[case] matcher: &str, #[case] expected: &str) {
        let remark = remark(&on(event, matcher)).unwrap();
        assert_says(&remark.text, expected);
        assert_eq!(remark.fault, None);
    }

    #[rstest]
    fn a_matcher_that_can_fit_gets_no_remark(
        #[values(
            "*",
            "Agent",
            "collaborationspawn_agent",
            "^Bas",
            "Bash(.*)",
            "(?i)bash|edit",
            "mcp__.*",
            "mcp__git|^Bash$",
            "mcp__[a-z-]+__push",
            "mcp__fs__files.delete",
            "^mcp__(git|fs)__(get|put)$",
            ".*edit.*",
            "write_file",
            "update_task",
            "a_tool_of_a_later_release"
        )]
        matcher: &str,
    ) {
        assert_eq!(remark(&on("PreToolUse", matcher)), None);
    }

    #[test]
    fn a_part_of_a_name_fits_on_an_old_release() {
        let handler = Handler { matches_parts: true, ..on("SessionStart", "start") };
        assert!(handler.matches("startup"));
        assert_eq!(remark(&handler), None);
    }
}
