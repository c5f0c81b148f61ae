//! Finding the part of a hook's text that will be the same tomorrow, and on another machine.

use std::{env, fs, sync::LazyLock};

use itertools::Itertools;
use nix::unistd::{User, getuid};
use regex::Regex;

/// An excerpt of this many bytes tells enough.
const ENOUGH: usize = 20;
const LONGEST: usize = 64;
/// How many lines of a text are tested, where a snapshot or an earlier turn has the rest.
pub(super) const FEW: usize = 5;
/// And where none has. The few are among these.
pub(super) const MANY: usize = 10 * (FEW - 1) + 1;

/// What two runs on one machine can agree on, and a later or a foreign one would not.
const CIRCUMSTANCES: [&str; 7] = [
    r"\b20\d\d(\b|\d{4})|\d/\d\d?/\d",
    r"\d:\d\d|\d ?ms\b|\b1\d{9}",
    r"\b(Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b",
    r"\b[0-9a-f]{7,}\b",
    r"\d\.\d+\.\d",
    r"(^|[^\w\]./~-])/(usr|home|root|tmp|opt|var|etc|bin|mnt|nix|private|Users)\b",
    r"(?i:\b(linux|darwin|x86_64|x64|arm64|aarch64)\b)",
];

pub(super) fn tells_of_time_or_machine(text: &str) -> bool {
    static TELLING: LazyLock<Regex> = LazyLock::new(|| {
        let account = User::from_uid(getuid()).ok().flatten().map(|user| user.name);
        let names = [fs::read_to_string("/etc/hostname").ok(), env::var("HOSTNAME").ok(), account];
        let names = names.iter().flatten().map(|name| name.trim()).filter(|name| !name.is_empty());
        // Before another word, as in "root cause", a name is more likely a word itself.
        let names = names.map(|name| format!(r"\b{}\b([^ -]| [^a-z]|$)", regex::escape(name)));
        let patterns: Vec<_> = CIRCUMSTANCES.map(String::from).into_iter().chain(names).collect();
        Regex::new(&patterns.join("|")).expect("the patterns are valid")
    });
    TELLING.is_match(text)
}

/// Excerpts from the first line of a text to its last, so that no large part of it can go unnoticed.
pub(super) fn spread_over(texts: &[String], most: usize) -> Vec<String> {
    let of_line = |line: &str| common_to(&[&[line.to_owned()], texts].concat());
    let lines =
        texts.first().into_iter().flat_map(|text| text.lines()).filter(|line| !line.trim().is_empty()).collect_vec();
    let picked = (0..most).map(|index| index * lines.len().saturating_sub(1) / (most - 1)).dedup();
    picked.filter_map(|index| of_line(lines.get(index)?)).unique().collect()
}

/// The first good stretch of one line that all `texts` hold. It has no number, absolute path or token in it.
pub(super) fn common_to(texts: &[String]) -> Option<String> {
    static PIECE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)\[(env \w+|[a-z-]+)\]\S*|[\w./~-]+|.").expect("the pattern is valid"));
    static DATE_WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("^(Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|UTC|GMT)$")
            .expect("the pattern is valid")
    });
    let is_steady = |piece: &str| {
        let is_token_or_path = piece.len() > 1 && piece.starts_with(['[', '/']);
        let is_odd = piece.contains(|c: char| c.is_ascii_digit() || c.is_control() || c == char::REPLACEMENT_CHARACTER);
        !(is_token_or_path || is_odd || DATE_WORD.is_match(piece) || tells_of_time_or_machine(piece))
    };
    let mut stretches = vec![String::new()];
    for piece in PIECE.find_iter(crate::domain::text::start(texts.first()?, 2_000)).map(|it| it.as_str()) {
        let stretch = stretches.last_mut()?;
        let longer = format!("{stretch}{piece}");
        if longer.len() <= LONGEST && is_steady(piece) && texts.iter().all(|text| text.contains(&longer)) {
            *stretch = longer;
        } else {
            stretches.push(String::new());
        }
    }
    let has_a_word = |stretch: &&str| stretch.chars().filter(|c| c.is_alphabetic()).count() >= 2;
    let stretches = stretches
        .iter()
        .map(|stretch| stretch.trim_start_matches([' ', ':', ';', ',', '.', ')', ']']).trim())
        .filter(has_a_word);
    stretches.rev().max_by_key(|stretch| stretch.len().min(ENOUGH)).map(Into::into)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::whole(&["Never force a push.\nOr else."], Some("Never force a push."))]
    #[case::a_date(&["Sun Dec 27 2026: mind the release freeze"], Some("mind the release freeze"))]
    #[case::paths(&["Read [plugin]/a.md and /usr/share/b before you start"], Some("before you start"))]
    #[case::a_word_that_differs(&["Run abc is under way", "Run xyz is under way"], Some("is under way"))]
    #[case::a_secret(&["key [env API_KEY]"], Some("key"))]
    #[case::nothing_steady(&["1798372800"], None)]
    fn an_excerpt_leaves_out_what_may_change(#[case] texts: &[&str], #[case] excerpt: Option<&str>) {
        let texts: Vec<_> = texts.iter().map(|&text| text.to_owned()).collect();
        assert_eq!(common_to(&texts).as_deref(), excerpt);
    }

    #[test]
    fn a_long_text_is_sampled_from_end_to_end() {
        let text = |date: &str| ('a'..='i').map(|rule| format!("Rule {rule}\n\n")).join("") + date + " The end";
        assert_eq!(spread_over(&[text("1/2"), text("3/4")], FEW), ["Rule a", "Rule c", "Rule e", "Rule g", "The end"]);
    }

    #[rstest]
    #[case("Today is 2026-12-27", true)]
    #[case("node v22.1.0", true)]
    #[case("in /usr/bin", true)]
    #[case("at 3f2a9c1", true)]
    #[case("See [plugin]/bin/x, step 2", false)]
    fn circumstances_are_told_from_prose(#[case] text: &str, #[case] tells: bool) {
        assert_eq!(tells_of_time_or_machine(text), tells);
    }
}
