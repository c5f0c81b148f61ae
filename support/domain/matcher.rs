//! Codex's rule for matchers, and names that fit one.

use regex::Regex;

/// Plain names are exact, and anything else is a regular expression.
pub(crate) fn fits(matcher: Option<&str>, name: &str) -> bool {
    match matcher {
        None | Some("" | "*") => true,
        Some(names) if is_plain(names) => names.split('|').any(|exact| exact == name),
        Some(pattern) => Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(name)),
    }
}

pub(crate) fn is_plain(matcher: &str) -> bool {
    matcher == "*" || matcher.chars().all(|c| c.is_ascii_alphanumeric() || "_|".contains(c))
}

/// Names that fit: one for each alternative, with its wildcards filled in.
pub(crate) fn examples(matcher: &str) -> Vec<String> {
    let matcher = matcher.replace("(?i)", "").replace("(?:", "(");
    let matcher =
        [".*", ".+", "\\w+", "\\w*"].iter().fold(matcher, |matcher, wildcard| matcher.replace(wildcard, "probe"));
    let (prefix, rest) = matcher.split_once('(').unwrap_or(("", &matcher));
    let (group, suffix) = rest.split_once(')').unwrap_or((rest, ""));
    let expanded =
        group.split('|').map(|alternative| format!("{prefix}{alternative}{suffix}")).collect::<Vec<_>>().join("|");
    let name =
        |guess: &str| guess.chars().filter(|c| c.is_ascii_alphanumeric() || "_-".contains(*c)).collect::<String>();
    expanded.split('|').map(name).filter(|name| !name.is_empty()).collect()
}

/// A server and a tool, for each alternative that can fit an MCP call.
pub(crate) fn mcp_tools(matcher: &str) -> Vec<(String, String)> {
    let filled = |name: &str| if name.is_empty() { "probe".to_owned() } else { name.to_owned() };
    let tool = |guess: &String| {
        let rest = guess.strip_prefix("mcp")?.trim_start_matches('_');
        let (server, tool) = rest.split_once("__").unwrap_or((rest, ""));
        Some((filled(server), filled(tool)))
    };
    let fitting = |(server, tool): &(String, String)| fits(Some(matcher), &mcp_name(server, tool));
    examples(matcher).iter().filter_map(tool).filter(fitting).collect()
}

/// A server's or a tool's name as Codex passes it on.
pub(crate) fn mcp_part(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// The name under which hooks see an MCP tool.
pub(crate) fn mcp_name(server: &str, tool: &str) -> String {
    format!("mcp__{}__{}", mcp_part(server), mcp_part(tool))
}
