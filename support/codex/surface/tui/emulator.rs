//! The terminal emulator: turns what Codex prints into pictures and titles, and answers its questions.

use std::{collections::VecDeque, mem, num::NonZeroU16};

use vt100::{
    Callbacks, Parser, Screen,
    capture::{BasicFormattedCaptureState, RowContents, basic_formatted_to_plain},
};

pub(super) const ROWS: NonZeroU16 = NonZeroU16::new(80).unwrap();
pub(super) const COLUMNS: NonZeroU16 = NonZeroU16::new(120).unwrap();

/// Codex switches this mode off when it has finished drawing.
const SYNCHRONIZED_OUTPUT: u16 = 2026;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Update {
    /// The whole screen, and the rows that have scrolled off its top since the last picture.
    Picture {
        above: String,
        screen: String,
    },
    Title(String),
}

pub(super) struct Emulator(Parser<Heard>);

#[derive(Default)]
struct Heard {
    updates: VecDeque<Update>,
    answers: String,
    above: String,
}

impl Emulator {
    pub fn new() -> Self {
        Self(Parser::new_with_callbacks(ROWS, COLUMNS, 0, Heard::default()))
    }

    /// Takes in output, and gives what a terminal would answer to it.
    pub fn print(&mut self, output: &[u8]) -> String {
        self.0.process(output);
        mem::take(&mut self.0.callbacks_mut().answers)
    }

    pub fn next_update(&mut self) -> Option<Update> {
        self.0.callbacks_mut().updates.pop_front()
    }

    /// The screen as it is, with any text that Codex printed outside a picture, such as its last words.
    pub fn screen(&self) -> String {
        text_of(self.0.screen())
    }
}

fn text_of(screen: &Screen) -> String {
    let rows = screen.rows(0, COLUMNS.get()).filter(|row| !row.trim().is_empty());
    rows.map(|row| format!("{}\n", row.trim_end())).collect()
}

/// Codex waits at start-up for the answers to the questions below.
impl Callbacks for Heard {
    fn set_window_title(&mut self, _: &mut Screen, title: &[u8]) {
        self.updates.push_back(Update::Title(String::from_utf8_lossy(title).into()));
    }

    fn unhandled_csi(&mut self, screen: &mut Screen, prefix: Option<u8>, _: Option<u8>, params: &[&[u16]], last: char) {
        match (prefix, params, last) {
            (Some(b'?'), [[SYNCHRONIZED_OUTPUT]], 'l') => {
                self.updates.push_back(Update::Picture { above: mem::take(&mut self.above), screen: text_of(screen) });
            }
            // Where is the cursor?
            (None, [[6]], 'n') => {
                let (row, column) = screen.cursor_position();
                self.answers += &format!("\x1b[{};{}R", row + 1, column + 1);
            }
            // What kind of terminal is this? A VT220.
            (None, _, 'c') => self.answers += "\x1b[?62c",
            _ => {}
        }
    }

    /// What are the colours of the text and of the background?
    fn unhandled_osc(&mut self, _: &mut Screen, params: &[&[u8]]) {
        match params {
            [b"10", b"?"] => self.answers += "\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
            [b"11", b"?"] => self.answers += "\x1b]11;rgb:0000/0000/0000\x1b\\",
            _ => {}
        }
    }

    fn on_scroll(&mut self, row: RowContents<'_>, _: bool) {
        let mut formatted = String::new();
        row.write_formatted_basic(&mut formatted, &mut BasicFormattedCaptureState::new()).ok();
        let text: String = basic_formatted_to_plain(&formatted).collect();
        if !text.trim().is_empty() {
            self.above += &format!("{}\n", text.trim_end());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_picture_waits_until_it_is_drawn_and_keeps_what_scrolled_away() {
        let mut emulator = Emulator::new();
        emulator.print(format!("\x1b[?2026h\x1b[1mfirst\x1b[m{}last\x1b[?20", "\r\n".repeat(100)).as_bytes());
        assert_eq!(emulator.next_update(), None);
        emulator.print(b"26l");
        assert_eq!(emulator.next_update(), Some(Update::Picture { above: "first\n".into(), screen: "last\n".into() }));
    }

    #[test]
    fn the_cursor_is_reported_where_it_was_when_asked() {
        assert_eq!(Emulator::new().print(b"ab\x1b[6ncd"), "\x1b[1;3R");
    }
}
