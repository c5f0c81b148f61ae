//! Reads the runs of hooks back out of a trace.

use std::sync::LazyLock;

use hooktrace::Event;
use regex::Regex;

static HEADING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^ +(\w+)  (.+) \([\w-]+\)  (completed|failed|blocked|stopped)$").unwrap());

/// One run that Codex reported.
pub struct Run {
    pub event: Event,
    pub hook: String,
    pub status: String,
    /// The name and the JSON of each field. Empty without `show_stdin`.
    pub stdin: Vec<(String, String)>,
    /// The kind and the text of each.
    pub entries: Vec<(String, String)>,
    pub is_in_a_subagent: bool,
    /// The line that it stands under.
    parent: String,
    /// The lines of its turn, without their indent.
    turn: Vec<String>,
    position: usize,
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

impl Run {
    pub fn all_in(trace: &str) -> Vec<Self> {
        let lines: Vec<_> = trace.lines().collect();
        let turns = lines.chunk_by(|_, next| indent(next) > 0);
        turns.flat_map(|turn| (0..turn.len()).filter_map(|position| Self::at(turn, position))).collect()
    }

    fn at(turn: &[&str], position: usize) -> Option<Self> {
        let (_, [event, hook, status]) = HEADING.captures(turn[position])?.extract();
        let depth = indent(turn[position]);
        let (mut stdin, mut entries) = (Vec::new(), Vec::new());
        for line in turn[position + 1..].iter().take_while(|line| indent(line) > depth).map(|line| line.trim()) {
            if let Some((name, json)) = line.strip_prefix("stdin.").and_then(|field| field.split_once(" = ")) {
                stdin.push((name.into(), json.into()));
            } else if let Some((label, text)) = line.split_once(": ") {
                // After a comma, a label tells how the text reached the model.
                entries.push((label.split(',').next()?.into(), text.into()));
            }
        }
        // Each line that it stands under, from the nearest on.
        let mut parents: Vec<&str> = Vec::new();
        for line in turn[..position].iter().rev() {
            if indent(line) < parents.last().map_or(depth, |parent| indent(parent)) {
                parents.push(line);
            }
        }
        Some(Self {
            event: event.parse().ok()?,
            hook: hook.into(),
            status: status.into(),
            stdin,
            entries,
            is_in_a_subagent: parents.iter().any(|line| line.trim() == "subagent"),
            parent: parents.first()?.trim().into(),
            turn: turn.iter().map(|line| line.trim().into()).collect(),
            position,
        })
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        self.stdin.iter().find(|field| field.0 == name).map(|field| &*field.1)
    }

    /// Whether a later line of its turn starts so.
    pub fn is_followed_by(&self, start: &str) -> bool {
        self.turn[self.position..].iter().any(|line| line.starts_with(start))
    }

    /// The kind of call that it stands under, such as `shell`.
    pub fn call(&self) -> &str {
        self.parent.split(':').next().unwrap_or_default()
    }

    pub fn is_in_a_turn_with(&self, start: &str) -> bool {
        self.turn.iter().any(|line| line.starts_with(start))
    }
}
