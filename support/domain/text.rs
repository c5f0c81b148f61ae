//! Showing text that came from users, hooks or Codex.

use std::path::{Path, PathBuf};

use serde_json::Value;
use sha2::{Digest, Sha256};

/// What GitHub Actions, Azure Pipelines and TeamCity take for a command.
const RUNNER_MARKS: [&str; 3] = ["##[", "##vso[", "##teamcity["];

fn is_unsafe(c: char) -> bool {
    let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let not_xml = matches!(c, '\u{fffe}' | '\u{ffff}');
    (c.is_control() && c != '\n' && c != '\t') || reorders || not_xml
}

/// Escapes whatever a terminal or an XML parser would act on. Line breaks and tabs stay.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// [`printable`], and also safe in a CI log, where a runner obeys `::name::` at the start of a line and `##[` anywhere.
pub(crate) fn for_a_log(text: &str) -> String {
    let defused = |line: &str| match line.trim_start() {
        rest if rest.starts_with("::") => format!("{}\\{rest}", &line[..line.len() - rest.len()]),
        _ => line.to_owned(),
    };
    let text: String = printable(text).split_inclusive('\n').map(defused).collect();
    RUNNER_MARKS.iter().fold(text, |text, mark| text.replace(mark, &mark.replace('[', "\\[")))
}

/// JSON text that neither a terminal nor a CI runner will obey, and that parses to the same value.
pub(crate) fn json_text_for_a_log(json: &str) -> String {
    let escaped = |c: char| if is_unsafe(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    let json: String = json.chars().map(escaped).collect();
    RUNNER_MARKS.iter().fold(json, |json, mark| json.replace(mark, &mark.replace('[', "\\u005b")))
}

/// A block of Markdown that shows `text` as it is. A fence must be longer than any run of backticks inside it.
pub(crate) fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", printable(text))
}

/// A path as a user types it, where no shell has filled in `~`.
pub(crate) fn with_home(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    path.strip_prefix("~").ok().zip(dirs::home_dir()).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

/// A file's text without what an editor may add. A carriage return in a command would reach the shell.
pub(crate) fn as_typed(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// Codex colours its log even when no terminal reads it.
pub(crate) fn without_colours(text: &str) -> String {
    let colour = regex::Regex::new("\x1b\\[[0-9;]*m").expect("the pattern is valid");
    colour.replace_all(text, "").into()
}

/// The first `limit` characters of `text`.
pub(crate) fn start(text: &str, limit: usize) -> &str {
    text.char_indices().nth(limit).map_or(text, |(end, _)| &text[..end])
}

/// The last `limit` characters of `text`, where `limit` is not 0.
pub(crate) fn end(text: &str, limit: usize) -> &str {
    text.char_indices().nth_back(limit - 1).map_or(text, |(start, _)| &text[start..])
}

/// Whether it is made of letters, digits, `_` and `-`, as the name of a profile, a server or a role must be.
pub(crate) fn is_a_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

/// The start of `text` as one printable line, with `…` where it was cut.
pub(crate) fn one_line(text: &str, limit: usize) -> String {
    let text = text.trim();
    let kept = start(text, limit);
    let mark = if kept.len() < text.len() { "…" } else { "" };
    printable(kept).replace('\n', "\\n") + mark
}

/// As [`one_line`], for text that is masked later: half a credential would match no mask.
pub(crate) fn whole_words(text: &str, limit: usize) -> String {
    let text = text.trim();
    let kept = Some(start(text, limit)).filter(|kept| kept.len() < text.len());
    one_line(text, kept.map_or(limit, |kept| kept.trim_end_matches(|c: char| !c.is_whitespace()).chars().count()))
}

/// Whether `text` has the last part of `path` as a word of its own.
pub(crate) fn has_file_name(text: &str, path: &str) -> bool {
    let name = path.rsplit(['/', ' ']).next().unwrap_or_default();
    !name.is_empty() && text.split(|c: char| c.is_whitespace() || "/:'\"`‘’".contains(c)).any(|word| word == name)
}

pub(crate) fn indent(text: &str, spaces: usize) -> String {
    let lines = text.lines().map(|line| format!("{:spaces$}{line}", "").trim_end().to_owned());
    lines.collect::<Vec<_>>().join("\n")
}

/// `1 hook`, `2 hooks`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The candidate that `typed` was most likely meant to be, if one is near enough to offer.
pub(crate) fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = start(typed, 100).to_lowercase();
    let distance = |candidate: &str| {
        let candidate = start(candidate, 100).to_lowercase();
        let (shorter, longer) = if typed.len() < candidate.len() { (&typed, &candidate) } else { (&candidate, &typed) };
        let slips = strsim::damerau_levenshtein(&typed, &candidate);
        let is_cut_short = longer.starts_with(shorter) && shorter.len() >= 4 && 2 * shorter.len() >= longer.len();
        (slips <= (longer.len() / 4).max(1) || is_cut_short).then_some(slips)
    };
    candidates.into_iter().filter_map(|candidate| Some((distance(candidate)?, candidate))).min().map(|(_, it)| it)
}

/// `; did you mean …?`, or nothing.
pub(crate) fn suggestion(nearest: Option<impl std::fmt::Display>) -> String {
    nearest.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}

/// `value` with each string in it changed. Keys stay.
pub(crate) fn map_strings(value: &Value, change: &impl Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => change(text).into(),
        Value::Array(items) => items.iter().map(|item| map_strings(item, change)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (name.clone(), map_strings(field, change))).collect()
        }
        other => other.clone(),
    }
}

/// One word for a POSIX shell.
pub(crate) fn shell_word(word: &str) -> String {
    let word = word.replace('\0', "");
    shlex::try_quote(&word).map_or_else(|_| String::new(), Into::into)
}

/// Text that Markdown shows as it is, in a paragraph or a table.
pub fn markdown(text: &str) -> String {
    let mut escaped = String::new();
    for c in one_line(text, usize::MAX).chars() {
        if "\\`*_[]<>|&~#$@".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// Short, and yet another for any other content.
pub(crate) fn digest(content: impl AsRef<[u8]>) -> String {
    Sha256::digest(content).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

/// An accent is a part of its letter or a character of its own, as the editor or the file system has it.
pub(crate) fn composed(text: &str) -> String {
    icu_normalizer::ComposingNormalizerBorrowed::new_nfc().normalize(text).into()
}

/// Whether `text` is `pattern`, with any text for each `*`.
pub(crate) fn fits_wildcards(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (composed(pattern), composed(text));
    let Some((starts, end)) = pattern.rsplit_once('*') else { return pattern == text };
    let mut parts = starts.split('*');
    let after_the_start = parts.next().and_then(|start| text.strip_prefix(start));
    let rest = parts.fold(after_the_start, |rest, part| Some(rest?.split_once(part)?.1));
    rest.is_some_and(|rest| rest.ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_become_text() {
        assert_eq!(printable("\x1b[2Jé\r\u{9b}\u{202e}\n"), "\\u{1b}[2Jé\\r\\u{9b}\\u{202e}\n");
    }

    #[test]
    fn a_line_is_cut_between_characters() {
        assert_eq!(one_line(" é\néé ", 3), "é\\né…");
    }

    #[test]
    fn a_runner_finds_no_command() {
        assert_eq!(for_a_log("a::b\n \t::error::x\ny ##[group]"), "a::b\n \t\\::error::x\ny ##\\[group]");
        assert_eq!(json_text_for_a_log("[\"##[error]\u{9b}\"]"), r###"["##\u005berror]\u009b"]"###);
    }

    #[test]
    fn only_a_near_name_is_offered() {
        let near = |typed| nearest(typed, ["guard", "SessionStart"]);
        assert_eq!(["gaurd", "sessionstar", "Notification"].map(near), [Some("guard"), Some("SessionStart"), None]);
    }

    #[test]
    fn markdown_markup_becomes_text() {
        assert_eq!(markdown("<b>|`x`"), "\\<b\\>\\|\\`x\\`");
    }

    #[test]
    fn a_star_stands_for_any_text() {
        let cases =
            [("a*b*c", "a-b-b-c"), ("*", ""), ("caf*e\u{301}", "caf\u{e9}"), ("a*a", "a"), ("a*b", "abc"), ("a", "ab")];
        assert_eq!(cases.map(|(pattern, text)| fits_wildcards(pattern, text)), [true, true, true, false, false, false]);
    }
}
