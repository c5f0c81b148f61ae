//! Matchers, and alternatives within them, that can never fit.

use itertools::Itertools;
use regex_syntax::ast::{Ast, parse::Parser};

use super::dead_matcher::tested_against;
use crate::{
    domain::{
        event::spelling_free,
        group_by,
        handler::Handler,
        matcher::{fits_as_pattern, is_plain, mcp_part, mcp_tools, spellings},
        text,
    },
    rules::Cause,
    spec::{Release, tools},
};

/// What is wrong with a matcher of which some part never fits.
pub(super) struct Reading {
    matcher: String,
    /// The alternatives that never fit, each with why.
    dead: Vec<(String, Fit)>,
    is_live: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Fit {
    /// It fits something, or may: the names of tools are an open set.
    Possible,
    /// It is right for another agent.
    Foreign,
    /// With the way to mend it.
    Mistake(String),
}

impl Reading {
    pub fn of(handler: &Handler, release: Release) -> Option<Self> {
        let (matcher, event) = (handler.narrowing_matcher()?, handler.known_event()?);
        let names = if event.is_about_a_tool() {
            tools::all_names()
        } else {
            // A value of a later release is no mistake.
            event.spec().occasion.values().iter().map(|(value, _)| *value).collect()
        };
        // Users name their own types of agent.
        if names.is_empty() {
            return None;
        }
        let is_exact = is_plain(matcher) && !handler.matches_parts;
        let fit = |alternative: &str| {
            let fits = |name: &&str| if is_exact { alternative == *name } else { fits_as_pattern(alternative, name) };
            let values = || format!("Codex tests it against {}", tested_against(event, release).unwrap_or_default());
            match event {
                _ if names.iter().any(fits) => Fit::Possible,
                _ if event.is_about_a_tool() => tool_fit(alternative, is_exact),
                _ => Fit::Mistake(advice(alternative, &names, usize::MAX).unwrap_or_else(values)),
            }
        };
        let fitted = alternatives(matcher).into_iter().map(|it| (it.trim_matches(['^', '$']).to_owned(), fit(&it)));
        let (live, dead): (Vec<_>, Vec<_>) = fitted.partition(|(_, fit)| *fit == Fit::Possible);
        (!dead.is_empty()).then(|| Self { matcher: matcher.into(), dead, is_live: !live.is_empty() })
    }

    pub fn is_a_mistake(&self) -> bool {
        !self.is_live && self.dead.iter().any(|(_, fit)| *fit != Fit::Foreign)
    }

    pub fn cause(&self) -> Cause {
        let why = |fit: &Fit| {
            if let Fit::Mistake(advice) = fit { advice.clone() } else { "Codex runs hooks for no such tool".into() }
        };
        let alike = group_by(&self.dead, |(_, fit)| why(fit));
        if let (Ok(why), false) = (alike.keys().exactly_one(), self.is_live) {
            return Cause::new(format!("its matcher `{}` can never fit: {why}", self.matcher));
        }
        let mut parts =
            alike.iter().map(|(why, dead)| format!("`{}` ({why})", dead.iter().map(|(name, _)| name).join("`, `")));
        let extent = if self.is_live { "a part of its matcher never fits" } else { "no part of its matcher can fit" };
        Cause::new(format!("{extent}: {}", parts.join(", ")))
    }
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
        let has_rule = source(&branch).split_once('(').is_some_and(|(name, _)| tools::all_names().contains(&name));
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
        () if name != bare && tools::all_names().contains(&name) => {
            Fit::Mistake(format!("Codex tests the tool's name alone; write `{name}`, and read the input in the hook"))
        }
        () if tools::SHELL_CALLS.iter().any(same) => Fit::Mistake("hooks see every shell call as `Bash`".into()),
        () if tools::UNHOOKED.iter().any(same) => {
            Fit::Mistake("Codex asks no hook about typed input, or about a script as such".into())
        }
        () if tools::FOREIGN.iter().any(same) => Fit::Foreign,
        // `write_file` or `update_task` may be a real tool that we do not know, and no slip of the hand.
        () => advice(alternative, &tools::all_names(), 1).map_or(Fit::Possible, Fit::Mistake),
    }
}

/// The right spelling of an alternative that narrowly misses `names`.
fn advice(alternative: &str, names: &[&str], most_slips: usize) -> Option<String> {
    let stem = spellings(alternative, "").into_iter().next()?;
    let listed: Vec<_> = stem.split([',', ' ', ';']).filter(|word| !word.is_empty()).collect();
    if listed != [&stem] && listed.iter().any(|word| names.contains(word)) {
        return Some(format!("names are joined by `|` alone, without spaces; write `{}`", listed.join("|")));
    }
    let nearest = text::nearest(&stem, names.iter().copied())?;
    if nearest.eq_ignore_ascii_case(&stem) {
        return Some(format!("letter case counts; write `{nearest}`"));
    }
    let slips = strsim::damerau_levenshtein(&spelling_free(&stem), &spelling_free(nearest));
    (slips <= most_slips).then(|| format!("did you mean `{nearest}`?"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::rules::tests::{assert_says, release};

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
    #[case("PreToolUse", "write_stdin|exec", "asks no hook about typed input")]
    #[case("SessionStart", "start", "did you mean `startup`?")]
    #[case("SessionStart", "Startup", "write `startup`")]
    #[case("PreCompact", "always", "manual or auto")]
    #[case("SessionEnd", "logout", "`other`")]
    fn a_matcher_that_cannot_fit_is_a_fault(#[case] event: &str, #[case] matcher: &str, #[case] expected: &str) {
        let reading = Reading::of(&on(event, matcher), release(177)).unwrap();
        assert_says(&reading.cause().text, expected);
        assert!(reading.is_a_mistake());
    }

    #[rstest]
    #[case("PreToolUse", "^(Bash|edit)$", "`edit` (letter case counts; write `Edit`)")]
    #[case("PreToolUse", "Edit|Write|MultiEdit", "`MultiEdit` (Codex runs hooks for no such tool)")]
    #[case("PreToolUse", "WebFetch", "can never fit: Codex runs hooks for no such tool")]
    #[case("PreToolUse", "Bash|shell|exec_command", "`shell`, `exec_command` (hooks see every shell call as `Bash`)")]
    #[case("SessionStart", "startup|resum", "did you mean `resume`?")]
    fn a_part_without_effect_is_a_note(#[case] event: &str, #[case] matcher: &str, #[case] expected: &str) {
        let reading = Reading::of(&on(event, matcher), release(177)).unwrap();
        assert_says(&reading.cause().text, expected);
        assert!(!reading.is_a_mistake());
    }

    #[rstest]
    fn a_matcher_that_can_fit_is_left_alone(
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
            "^(Bash|mcp__.+(?:merge|push))$",
            ".*edit.*",
            "write_file",
            "update_task",
            "a_tool_of_a_later_release"
        )]
        matcher: &str,
    ) {
        assert!(Reading::of(&on("PreToolUse", matcher), release(177)).is_none());
    }

    #[test]
    fn a_part_of_a_name_fits_on_an_old_release() {
        let handler = Handler { matches_parts: true, ..on("SessionStart", "start") };
        assert!(handler.matches("startup"));
        assert!(Reading::of(&handler, release(123)).is_none());
    }
}
