//! Codex's rule for matchers, and names that fit one.

use std::{cell::RefCell, collections::HashMap};

use regex::Regex;
use regex_syntax::hir::{Class, Hir, HirKind};

use super::text;

/// What stands in an example for a wildcard such as `.*`.
const FILLER: &str = "probe";
const MAX_EXAMPLES: usize = 64;

/// Plain names are exact, and anything else is a regular expression.
pub(crate) fn fits(matcher: Option<&str>, name: &str) -> bool {
    match matcher {
        None | Some("" | "*") => true,
        Some(names) if is_plain(names) => names.split('|').any(|exact| exact == name),
        Some(pattern) => fits_as_pattern(pattern, name),
    }
}

/// Whether the regular expression `pattern` is found in `name`.
pub(crate) fn fits_as_pattern(pattern: &str, name: &str) -> bool {
    thread_local! {
        static COMPILED: RefCell<HashMap<String, Option<Regex>>> = RefCell::default();
    }
    COMPILED.with_borrow_mut(|compiled| {
        let regex = compiled.entry(pattern.into()).or_insert_with(|| Regex::new(pattern).ok());
        regex.as_ref().is_some_and(|regex| regex.is_match(name))
    })
}

pub(crate) fn is_plain(matcher: &str) -> bool {
    matcher == "*" || matcher.chars().all(|c| c.is_ascii_alphanumeric() || "_|".contains(c))
}

/// Names that fit: one for each alternative, with its wildcards filled in.
pub(crate) fn examples(matcher: &str) -> Vec<String> {
    let mut names = spellings(matcher, FILLER);
    names.retain(|name| text::is_a_name(name) && fits(Some(matcher), name));
    names
}

/// The texts that `pattern` spells out, with `filler` for each wildcard.
pub(crate) fn spellings(pattern: &str, filler: &str) -> Vec<String> {
    regex_syntax::parse(pattern).map(|tree| spell(&tree, filler)).unwrap_or_default()
}

fn spell(tree: &Hir, filler: &str) -> Vec<String> {
    let mut texts = match tree.kind() {
        HirKind::Empty | HirKind::Look(_) => vec![String::new()],
        HirKind::Literal(literal) => vec![String::from_utf8_lossy(&literal.0).into()],
        HirKind::Class(class) => {
            let mut likely = ('_'..='_').chain('a'..='z').chain('A'..='Z').chain('0'..='9').chain(' '..='~');
            Vec::from_iter(likely.find(|c| holds(class, *c)).map(String::from))
        }
        HirKind::Capture(group) => spell(&group.sub, filler),
        HirKind::Alternation(branches) => branches.iter().flat_map(|branch| spell(branch, filler)).collect(),
        HirKind::Concat(parts) => parts.iter().fold(vec![String::new()], |starts, part| {
            let ends = spell(part, filler);
            let joined = starts.iter().flat_map(|start| ends.iter().map(move |end| format!("{start}{end}")));
            joined.take(MAX_EXAMPLES).collect()
        }),
        HirKind::Repetition(repeated) => {
            let takes_filler = |class: &Class| FILLER.chars().all(|c| holds(class, c));
            let is_wildcard = matches!(repeated.sub.kind(), HirKind::Class(class) if takes_filler(class));
            if is_wildcard && repeated.max.is_none() && repeated.min <= 1 {
                return vec![filler.into()];
            }
            // No name is this long, and nested counts would multiply.
            let fitting = spell(&repeated.sub, filler).into_iter().filter(|text| text.len() <= 128);
            let texts = fitting.map(|text| text.repeat(repeated.min.clamp(1, 128) as usize));
            texts.chain((repeated.min == 0 && repeated.max == Some(1)).then(String::new)).collect()
        }
    };
    texts.truncate(MAX_EXAMPLES);
    texts
}

fn holds(class: &Class, c: char) -> bool {
    match class {
        Class::Unicode(class) => class.iter().any(|range| (range.start()..=range.end()).contains(&c)),
        Class::Bytes(class) => class.iter().any(|range| (range.start()..=range.end()).contains(&(c as u8))),
    }
}

/// A server and a tool, for each alternative that can fit an MCP call.
pub(crate) fn mcp_tools(matcher: &str) -> Vec<(String, String)> {
    let filled = |name: &str| if name.is_empty() { FILLER.to_owned() } else { name.to_owned() };
    let tool = |example: &String| {
        let places = match example.strip_prefix("mcp") {
            Some(rest) => {
                let rest = rest.trim_start_matches('_');
                // The wildcard of `mcp__.+push$` stands for the server and the `__` after it.
                let spanned = rest.find(FILLER).map(|start| rest.split_at(start + FILLER.len()));
                Vec::from_iter(
                    [rest.split_once("__").unwrap_or((rest.trim_matches('_'), ""))].into_iter().chain(spanned),
                )
            }
            // A pattern such as `.*__delete` or `__github__` names only a part of the name.
            None if example.contains("__") => {
                let part = example.trim_matches('_');
                Vec::from_iter(part.split_once("__").into_iter().chain([("", part), (part, "")]))
            }
            None => Vec::new(),
        };
        let mut tools = places.into_iter().map(|(server, tool)| (filled(server), filled(tool)));
        tools.find(|(server, tool)| fits(Some(matcher), &mcp_name(server, tool)))
    };
    examples(matcher).iter().filter_map(tool).collect()
}

/// A server's or a tool's name as Codex passes it on.
pub(crate) fn mcp_part(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// The name under which hooks see an MCP tool.
pub(crate) fn mcp_name(server: &str, tool: &str) -> String {
    format!("mcp__{}__{}", mcp_part(server), mcp_part(tool))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("Bash|Edit", "Edit", true)]
    #[case("Bas", "Bash", false)]
    #[case("^Bas", "Bash", true)]
    #[case("*", "Bash", true)]
    #[case("(", "(", false)]
    fn only_a_plain_name_is_exact(#[case] matcher: &str, #[case] name: &str, #[case] expected: bool) {
        assert_eq!(fits(Some(matcher), name), expected);
    }

    #[rstest]
    #[case("^(reviewer|worker)$", &["reviewer", "worker"])]
    #[case("(?i)^bash$", &["bash"])]
    #[case(r"^(ui|db)-(get|put)\d{2}$", &["ui-get00", "ui-put00", "db-get00", "db-put00"])]
    #[case("^tests?$", &["tests", "test"])]
    #[case("code-[a-z]+", &["code-probe"])]
    #[case("(((a{99}){99}){99}){99}", &[])]
    fn each_alternative_has_an_example(#[case] matcher: &str, #[case] expected: &[&str]) {
        assert_eq!(examples(matcher), expected);
    }

    #[rstest]
    #[case("mcp__git__push", &["git/push"])]
    #[case("mcp__.*", &["probe/probe"])]
    #[case("mcp__*", &["probe/probe"])]
    #[case("^mcp__git__(push|pull)$", &["git/push", "git/pull"])]
    #[case("Bash|mcp__.*__write.*", &["probe/writeprobe"])]
    #[case("mcp__[^_]+__files.delete", &["probe/files_delete"])]
    #[case(".*__delete$", &["probe/delete"])]
    #[case("^mcp__.+(push|pull)$", &["probe/push", "probe/pull"])]
    #[case("mcp__git", &[])]
    #[case("mcp__my-server__.*", &[])]
    fn a_matcher_gets_mcp_tools_that_fit_it(#[case] matcher: &str, #[case] expected: &[&str]) {
        let tools: Vec<_> = mcp_tools(matcher).iter().map(|(server, tool)| format!("{server}/{tool}")).collect();
        assert_eq!(tools, expected);
    }
}
