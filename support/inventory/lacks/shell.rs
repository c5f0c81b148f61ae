//! Splitting a hook's command into steps and words as the shell would, without running any of it.
//!
//! What cannot be told that way is marked as unknown, so that nothing is concluded from it.

use std::{
    collections::BTreeMap,
    iter::Peekable,
    mem,
    path::{Path, PathBuf},
    str::Chars,
};

use crate::inventory::project::checkout_of;

/// The shell sets these itself.
pub(crate) const SHELL_VARIABLES: [&str; 12] =
    ["PWD", "OLDPWD", "RANDOM", "PPID", "UID", "EUID", "SHELL", "OSTYPE", "HOSTNAME", "SECONDS", "LINENO", "IFS"];
/// Stands for the value of `$(git rev-parse --show-toplevel)` among the things that a word lacks.
pub(super) const GIT_ROOT: &str = "git rev-parse --show-toplevel";
const MAX_NESTING: usize = 8;
/// No path is longer, and `A=$A$A` would double without end.
const MAX_VALUE: usize = 1 << 16;

#[derive(Clone, Debug, Default)]
pub(super) struct Word {
    pub text: String,
    pub is_unknown: bool,
    /// The variables in it that are not set, and have no default.
    pub unset: Vec<String>,
}

/// What joins a step to the one before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Joint {
    #[default]
    Then,
    Or,
    Pipe,
}

/// One simple command.
#[derive(Debug, Default)]
pub(super) struct Step {
    pub joint: Joint,
    pub words: Vec<Word>,
    /// The files of its redirections.
    pub redirects: Vec<Word>,
    /// The folder that it runs in, and its `PATH`. None where they are unknown.
    pub folder: Option<PathBuf>,
    pub path: Option<String>,
}

struct Splitter<'a> {
    rest: Peekable<Chars<'a>>,
    variables: BTreeMap<String, Word>,
    /// A file was sourced, or the like, so any variable may have been set.
    is_blurred: bool,
    folder: Option<PathBuf>,
    nesting: usize,
    steps: Vec<Step>,
    step: Step,
    word: Option<Word>,
    is_redirect: bool,
}

pub(super) fn steps(command: &str, variables: &BTreeMap<String, String>, folder: &Path) -> Vec<Step> {
    let variables = variables.iter().map(|(name, value)| (name.clone(), Word::known(value))).collect();
    let mut splitter = Splitter::new(command, variables, Some(folder.into()));
    splitter.split();
    splitter.steps
}

impl Word {
    fn known(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    fn unknown() -> Self {
        Self { is_unknown: true, ..Self::default() }
    }

    fn lacking(name: &str) -> Self {
        Self { unset: vec![name.into()], ..Self::default() }
    }

    fn append(&mut self, more: &Self) {
        self.is_unknown |= more.is_unknown || self.text.len() > MAX_VALUE;
        if self.text.len() <= MAX_VALUE {
            self.text += &more.text;
        }
        self.unset.extend(more.unset.iter().take(4).cloned());
    }

    /// The name and the value, if it is of the form `NAME=value`.
    fn assignment(&self) -> Option<(String, Self)> {
        let (name, value) =
            self.text.split_once('=').filter(|(name, _)| !name.is_empty() && name.chars().all(is_in_name))?;
        Some((name.into(), Self { text: value.into(), ..self.clone() }))
    }
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

impl<'a> Splitter<'a> {
    fn new(text: &'a str, variables: BTreeMap<String, Word>, folder: Option<PathBuf>) -> Self {
        let (steps, step, rest) = (Vec::new(), Step::default(), text.chars().peekable());
        Self { rest, variables, is_blurred: false, folder, nesting: 0, steps, step, word: None, is_redirect: false }
    }

    /// A splitter for text within the command.
    fn inner<'b>(&self, text: &'b str) -> Option<Splitter<'b>> {
        let fresh = Splitter::new(text, self.variables.clone(), self.folder.clone());
        (self.nesting < MAX_NESTING).then_some(Splitter {
            is_blurred: self.is_blurred,
            nesting: self.nesting + 1,
            ..fresh
        })
    }

    fn split(&mut self) {
        while let Some(c) = self.rest.next() {
            match c {
                ' ' | '\t' => self.end_word(),
                '#' if self.word.is_none() => while self.rest.next_if(|c| *c != '\n').is_some() {},
                // The text of a here-document is no command, and nothing after it is looked at.
                '<' if self.rest.peek() == Some(&'<') => break,
                '<' | '>' => {
                    self.word.take_if(|word| word.text.len() == 1 && word.text.parse::<u8>().is_ok());
                    self.end_word();
                    while self.rest.next_if(|c| ">&|".contains(*c)).is_some() {}
                    self.is_redirect = true;
                }
                '&' if self.rest.peek() == Some(&'>') => self.end_word(),
                '|' if self.rest.next_if_eq(&'|').is_some() => self.end_step(Joint::Or),
                '|' => self.end_step(Joint::Pipe),
                '(' if self.rest.peek() == Some(&')') => {
                    self.word = Some(Word::known("function"));
                    self.end_step(Joint::Then);
                }
                ';' | '\n' | '&' | '(' | ')' => self.end_step(Joint::Then),
                '\'' => {
                    let text: String = self.rest.by_ref().take_while(|c| *c != '\'').collect();
                    self.add(&Word::known(text));
                }
                '"' => {
                    let text = self.quoted(true);
                    self.add(&text);
                }
                '\\' => self.rest.next().filter(|c| *c != '\n').into_iter().for_each(|c| self.add(&Word::known(c))),
                '$' | '`' => self.add_unquoted(c),
                '~' if self.word.as_ref().is_none_or(|word| word.text.ends_with(['=', ':'])) => {
                    let is_own = self.rest.peek().is_none_or(|c| !is_in_name(*c));
                    self.add(&if is_own { self.variable("HOME") } else { Word::unknown() });
                }
                _ => self.add(&Word { is_unknown: "*?".contains(c), ..Word::known(c) }),
            }
        }
        self.end_step(Joint::Then);
    }

    fn add(&mut self, part: &Word) {
        self.word.get_or_insert_default().append(part);
    }

    /// Outside quotes, the shell splits a value at its spaces.
    fn add_unquoted(&mut self, mark: char) {
        let value = self.expansion(mark);
        if self.word.as_ref().is_some_and(|word| word.assignment().is_some()) {
            return self.add(&value);
        }
        for (index, piece) in value.text.split(' ').enumerate() {
            if index > 0 {
                self.end_word();
            }
            self.add(&Word { text: piece.into(), ..value.clone() });
        }
    }

    /// Up to the closing quote; or all the rest, without its quotes.
    fn quoted(&mut self, ends_at_quote: bool) -> Word {
        let mut word = Word::default();
        while let Some(c) = self.rest.next() {
            word.append(&match c {
                '"' if ends_at_quote => break,
                '"' => continue,
                '\\' => Word::known(self.rest.next_if(|c| "$`\"\\".contains(*c)).unwrap_or(c)),
                '$' | '`' => self.expansion(c),
                '~' if !ends_at_quote => Word::unknown(),
                _ => Word::known(c),
            });
        }
        word
    }

    /// What follows a `$` or a backtick.
    fn expansion(&mut self, mark: char) -> Word {
        if mark == '`' {
            let command: String = self.rest.by_ref().take_while(|c| *c != '`').collect();
            return self.output_of(&command);
        }
        if self.rest.next_if_eq(&'(').is_some() {
            let command = self.enclosed('(', ')');
            return self.output_of(&command);
        }
        let is_braced = self.rest.next_if_eq(&'{').is_some();
        let inside: String = if is_braced {
            self.enclosed('{', '}')
        } else {
            std::iter::from_fn(|| self.rest.next_if(|c| is_in_name(*c))).collect()
        };
        let (name, modifier) = inside.split_at(inside.find(|c| !is_in_name(c)).unwrap_or(inside.len()));
        let value = self.variable(name);
        match modifier.strip_prefix(":-").or_else(|| modifier.strip_prefix('-')) {
            None if !modifier.is_empty() => Word::unknown(),
            Some(default) if value.text.is_empty() && !value.is_unknown => {
                self.inner(default).map_or_else(Word::unknown, |mut inner| inner.quoted(false))
            }
            _ => value,
        }
    }

    fn enclosed(&mut self, open: char, close: char) -> String {
        let mut depth = 1;
        let is_inside = |c: &char| {
            depth += i32::from(*c == open) - i32::from(*c == close);
            depth > 0
        };
        self.rest.by_ref().take_while(is_inside).collect()
    }

    fn variable(&self, name: &str) -> Word {
        let is_the_shells = SHELL_VARIABLES.contains(&name) || name.starts_with("BASH") || name.starts_with("ZSH");
        match self.variables.get(name) {
            _ if name == "PWD" => self.output_of("pwd"),
            Some(value) => value.clone(),
            None if self.is_blurred || is_the_shells || !name.starts_with(char::is_alphabetic) => Word::unknown(),
            None => Word::lacking(name),
        }
    }

    fn output_of(&self, command: &str) -> Word {
        let Some(folder) = &self.folder else { return Word::unknown() };
        let known = |path: &Path| Word::known(path.to_string_lossy());
        match command.replace(" 2>/dev/null", "").trim() {
            "pwd" => known(folder),
            GIT_ROOT => checkout_of(folder).map_or_else(|| Word::lacking(GIT_ROOT), known),
            other if other == format!("{GIT_ROOT} || pwd") => known(checkout_of(folder).unwrap_or(folder)),
            _ => Word::unknown(),
        }
    }

    fn end_word(&mut self) {
        let Some(word) = self.word.take() else { return };
        let is_at_start = self.step.words.iter().all(|word| ["export", "env"].contains(&&*word.text));
        match word.assignment().filter(|_| is_at_start) {
            _ if mem::take(&mut self.is_redirect) => self.step.redirects.push(word),
            Some((name, value)) => drop(self.variables.insert(name, value)),
            None if is_at_start && ["{", "}", "!", "then", "else", "do", "fi", "done"].contains(&&*word.text) => {}
            None => self.step.words.push(word),
        }
    }

    fn end_step(&mut self, next: Joint) {
        self.end_word();
        if self.step.words.is_empty() && self.step.redirects.is_empty() {
            // The joint holds for what follows, as in `a || (b)`.
            self.step.joint = if next == Joint::Then { self.step.joint } else { next };
            return;
        }
        let mut step = mem::replace(&mut self.step, Step { joint: next, ..Step::default() });
        step.folder = self.folder.clone();
        step.path =
            self.variables.get("PATH").filter(|it| !it.is_unknown && !self.is_blurred).map(|it| it.text.clone());
        match Vec::from_iter(step.words.iter().map(|word| word.text.as_str()))[..] {
            ["sh" | "bash" | "/bin/sh" | "/bin/bash", "-c", command] if !step.words[2].is_unknown => {
                if let Some(mut inner) = self.inner(command) {
                    inner.step.joint = step.joint;
                    inner.split();
                    return self.steps.extend(inner.steps);
                }
            }
            ["cd", target] if !step.words[1].is_unknown => {
                self.folder = step.folder.as_ref().map(|folder| folder.join(target)).filter(|folder| folder.is_dir());
            }
            ["cd" | "pushd", ..] => self.folder = None,
            ["." | "source" | "eval" | "read" | "for" | "local" | "declare", ..] => self.is_blurred = true,
            _ => {}
        }
        self.steps.push(step);
    }
}
