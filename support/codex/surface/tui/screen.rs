//! Reading a screen of Codex: its thread, its questions, and what is new on it.

use std::{collections::HashMap, fmt, sync::LazyLock};

use regex::Regex;

/// The status line is set to start with the thread's id.
pub(super) fn thread(screen: &str) -> Option<&str> {
    static ID: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^ +([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})").expect("it is valid"));
    screen.lines().rev().take(3).find_map(|line| Some(ID.captures(line)?.get(1)?.as_str()))
}

/// The box where the user types, and what stands under it. Earlier prompts stand above it with the same mark.
pub(super) fn typed(screen: &str) -> &str {
    screen.rfind("\n›").map_or("", |start| &screen[start..])
}

/// Numbered choices, one of them marked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Menu {
    /// What stands above the choices, back to the last entry of the conversation.
    pub question: String,
    pub choices: Vec<String>,
    pub marked: usize,
}

impl Menu {
    /// A menu that waits for the user. It has a line on keys under it, and nothing of the conversation.
    pub fn on(screen: &str) -> Option<Self> {
        static CHOICE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^ *(›)? *(\d)\. (.*)").expect("it is valid"));
        let lines: Vec<&str> = screen.lines().collect();
        let (first, _) =
            lines.iter().enumerate().rfind(|(_, line)| CHOICE.captures(line).is_some_and(|it| &it[2] == "1"))?;
        let choices: Vec<_> = lines[first..].iter().filter_map(|line| CHOICE.captures(line)).collect();
        let marked = choices.iter().position(|choice| choice.get(1).is_some())?;
        let below = &lines[first..];
        if !below.iter().any(|line| line.to_lowercase().contains("enter")) || is_in_conversation(below) {
            return None;
        }
        let above =
            lines[..first].iter().rposition(|line| line.starts_with(['•', '›', '✔', '✗'])).map_or(0, |at| at + 1);
        let choices = choices.iter().map(|choice| choice[3].to_owned()).collect();
        Some(Self { question: lines[above..first].join("\n"), choices, marked })
    }

    /// A menu that stands in place of the box and the status line, as no prompt with a numbered list does.
    pub fn blocking(screen: &str) -> Option<Self> {
        Self::on(screen).filter(|_| thread(screen).is_none())
    }

    /// The first choice that starts with one of `labels`.
    pub fn find(&self, labels: &[&str]) -> Option<usize> {
        self.choices.iter().position(|choice| labels.iter().any(|label| choice.starts_with(label)))
    }
}

impl fmt::Display for Menu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.question)?;
        self.choices.iter().try_for_each(|choice| write!(f, "\n  - {choice}"))
    }
}

/// A prompt can be a numbered list. Then an entry follows it, or the line that tells of a turn at work.
fn is_in_conversation(below: &[&str]) -> bool {
    below.iter().any(|line| line.starts_with(['•', '■', '↳']) || line.contains("esc to interrupt"))
}

/// Each warning, with the lines that it wraps over. A wrap within a path leaves a space there.
pub(super) fn warnings(shown: &str) -> Vec<String> {
    let whole = |warning: &str| {
        let mut lines = warning.lines();
        let first = lines.next().into_iter();
        first.chain(lines.take_while(|line| line.starts_with("  "))).map(str::trim).collect::<Vec<_>>().join(" ")
    };
    shown.split("\n⚠").skip(1).map(whole).collect()
}

/// The lines that `before` did not have. A line that stands once more than it did is new.
pub(super) fn new_lines<'a>(before: &str, now: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut old = HashMap::<&str, usize>::new();
    before.lines().for_each(|line| *old.entry(line).or_default() += 1);
    let mut was_there = |line: &str| old.get_mut(line).filter(|count| **count > 0).map(|count| *count -= 1).is_some();
    now.filter(|line| !was_there(line)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_menu_has_its_question_and_its_mark() {
        let menu = Menu::on("• Running x\n  Run it?\n  1. Yes\n› 2. No\n  Press enter to confirm\n").unwrap();
        assert_eq!((&*menu.question, menu.marked, menu.find(&["No"])), ("  Run it?", 1, Some(1)));
    }

    #[test]
    fn a_prompt_that_is_a_numbered_list_is_no_menu() {
        assert_eq!(Menu::on("› 1. Build\n  2. Test\n• Press enter.\n› Ask anything\n"), None);
    }

    #[test]
    fn a_message_that_comes_again_is_new() {
        assert_eq!(new_lines("a\nb\n", "a\nb\nc\na\n".lines()), ["c", "a"]);
    }
}
