//! Where the commands of a bash script stand. bash tells only of those that it runs.

use std::{iter::Peekable, ops::RangeInclusive, str::Chars};

/// A command follows each of these.
const OPENERS: [&str; 11] = ["if", "then", "elif", "else", "while", "until", "do", "!", "time", "{", "("];
/// Only redirections can follow these.
const CLOSERS: [&str; 5] = ["fi", "done", "esac", "}", ")"];

pub(super) struct ShellCommand {
    pub line: usize,
    /// How many words stand before it in the script.
    pub position: usize,
    /// Its start, without spaces, for as long as bash is sure to spell it as the script does.
    pub start: String,
    /// bash gives a command that goes on over several lines the number of any of them.
    pub span: RangeInclusive<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Next {
    Command,
    Argument,
    /// Up to this word, which no operator ends.
    Until(&'static str),
    FunctionName,
}

pub(super) fn all_in(source: &str) -> Vec<ShellCommand> {
    let (words, mut commands) = (Scanner::words(source), Vec::<ShellCommand>::new());
    let (mut next, mut first_line, mut finished) = (Next::Command, 1, 0);
    for (position, (line, word)) in words.iter().enumerate() {
        if word == "\n" {
            commands[finished..].iter_mut().for_each(|command| command.span = first_line..=*line);
            (first_line, finished) = (line + 1, commands.len());
        }
        let is_followed_by = |wanted: &str| words.get(position + 1).is_some_and(|(_, it)| it == wanted);
        next = match (next, word.as_str()) {
            (Next::Until("in"), "in") | (_, ";;" | ";&") => Next::Until(")"),
            (Next::Until(")"), ")") | (Next::FunctionName, _) => Next::Command,
            (Next::Until(")"), "esac") | (Next::Until("]]"), "]]") => Next::Argument,
            (Next::Until(_), _) => next,
            (_, "\n" | ";" | "&" | "&&" | "|" | "||") => Next::Command,
            (Next::Argument, _) => next,
            (_, "function") => Next::FunctionName,
            (_, "(") if is_followed_by(")") => Next::Until(")"),
            _ if is_followed_by("(") && !OPENERS.contains(&&**word) => Next::Command,
            (_, word) if OPENERS.contains(&word) || word.trim_start_matches(['1', '2']).starts_with('>') => next,
            (_, word) if CLOSERS.contains(&word) => Next::Argument,
            (_, word) => {
                let start = start_of(&words[position..]);
                commands.push(ShellCommand { line: *line, position, start, span: *line..=*line });
                match word {
                    "case" => Next::Until("in"),
                    "[[" => Next::Until("]]"),
                    _ => Next::Argument,
                }
            }
        };
    }
    commands
}

/// bash rewrites redirections, substitutions and tests before it names a command.
fn start_of(words: &[(usize, String)]) -> String {
    let is_its = |word: &&str| {
        !word.starts_with(['\n', ';', '&', '|', ')']) && !word.trim_start_matches(['1', '2']).starts_with('>')
    };
    let words = if words[0].1 == "for" && words[1].1.starts_with("((") { &words[1..] } else { words };
    let length = if ["[[", "case", "for", "select"].contains(&&*words[0].1) { 1 } else { words.len() };
    let text: String = words[..length].iter().map(|(_, word)| word.as_str()).take_while(is_its).collect();
    let plain = text.split("$'").next().and_then(|it| it.split(['<', '>', '=', '(', '\\', '\n', '\t']).next());
    plain.unwrap_or_default().replace(' ', "")
}

struct Scanner<'a> {
    chars: Peekable<Chars<'a>>,
    line: usize,
    /// The words that end the here-documents which start on this line.
    awaited: Vec<String>,
}

impl Scanner<'_> {
    /// Each word, operator and end of a line, with the number of its line.
    fn words(source: &str) -> Vec<(usize, String)> {
        let source = format!("{source}\n");
        let (mut scanner, mut words) =
            (Scanner { chars: source.chars().peekable(), line: 1, awaited: Vec::new() }, vec![]);
        while let (line, Some(first)) = (scanner.line, scanner.take()) {
            match first {
                '\n' => words.push((scanner.line - 1, "\n".into())),
                ' ' | '\t' | '\r' => {}
                '\\' if scanner.chars.peek() == Some(&'\n') => _ = scanner.take_as_it_is(),
                '#' => scanner.skip_comment(),
                ';' | '&' | '|' if scanner.chars.peek() != Some(&'>') => {
                    let second = scanner.chars.next_if(|c| *c == first || (first == ';' && *c == '&'));
                    words.push((line, [first].into_iter().chain(second).collect()));
                }
                '(' | ')' if first == ')' || scanner.chars.peek() != Some(&'(') => words.push((line, first.into())),
                _ => words.push((line, scanner.word(first))),
            }
        }
        words
    }

    fn take_as_it_is(&mut self) -> Option<char> {
        self.chars.next().inspect(|c| self.line += usize::from(*c == '\n'))
    }

    /// The end of a line takes its here-documents with it.
    fn take(&mut self) -> Option<char> {
        let taken = self.take_as_it_is()?;
        if taken == '\n' {
            for end in std::mem::take(&mut self.awaited) {
                while self.chars.peek().is_some() && self.rest_of_line().trim() != end {}
            }
        }
        Some(taken)
    }

    fn rest_of_line(&mut self) -> String {
        std::iter::from_fn(|| self.take_as_it_is()).take_while(|c| *c != '\n').collect()
    }

    fn skip_comment(&mut self) {
        while self.chars.next_if(|c| *c != '\n').is_some() {}
    }

    /// With all that stands in its quotes and substitutions.
    fn word(&mut self, first: char) -> String {
        let (mut word, mut open, mut taken) = (String::new(), Vec::new(), Some(first));
        while let Some(c) = taken {
            let (before, closer) = (word.chars().next_back(), open.last().copied());
            word.push(c);
            match (c, closer) {
                _ if closer == Some(c) => _ = open.pop(),
                (_, Some('\'')) => {}
                ('\\', _) => word.extend(self.take_as_it_is()),
                ('(', _) if closer != Some('"') || before == Some('$') => open.push(')'),
                ('{', _) if before == Some('$') => open.push('}'),
                (_, Some('"')) => {}
                ('"' | '`' | '\'', _) => open.push(c),
                ('#', Some(')')) if before.is_some_and(char::is_whitespace) => self.skip_comment(),
                ('<', _) if word.ends_with("<<") && !word.ends_with("<<<") => self.await_a_document(),
                _ => {}
            }
            let goes_on = |next: &char| match next {
                _ if !open.is_empty() => true,
                '(' => "$=<>@?*+!".contains(c),
                '&' => "<>".contains(c),
                _ => !next.is_whitespace() && !";|)".contains(*next),
            };
            taken = if self.chars.peek().is_some_and(goes_on) { self.take() } else { None };
        }
        word
    }

    fn await_a_document(&mut self) {
        let ahead = self.chars.clone().skip_while(|c| "- '\"\\".contains(*c));
        let end: String = ahead.take_while(|c| c.is_alphanumeric() || "_-".contains(*c)).collect();
        // In `$((1 << 2))` it shifts.
        if end.starts_with(|c: char| !c.is_ascii_digit()) {
            self.awaited.push(end);
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use rstest::rstest;

    #[rstest]
    #[case::lists("a && b || c | d; e & f >&2 # g\n\n>&2 h", "1:a 1:b 1:c 1:d 1:e 1:f 3:h")]
    #[case::branches("if ! a; then\n b\nelse\n c\nfi >log\nwhile d; do e; done <f", "1:a 2:b 4:c 6:d 6:e")]
    #[case::case("case $(cat) in\n a|b) c ;;\n *'x )'*)\n d\n ;;\nesac\ne", "1:case 2:c 4:d 7:e")]
    #[case::functions("f() {\n a\n}\nfunction g { b; }\nfunction h() ( c )", "2:a 4:b 5:c")]
    #[case::tests("[[ a && b =~ (c|d) ]] || exit\n((n += 1 << 2))\nz", "1:[[ 1:exit 2: 3:z")]
    #[case::loops("for a in b; do c; done\nfor ((;;)); do d; done", "1:for 1:c 2: 2:d")]
    #[case::quotes("a='x\ny; z' b\nc=\"$(d \")\"\ne)\" && f \\\n g\nh=(\n i # it's\n)\nj", "1:a 3:c 4:fg 6:h 9:j")]
    #[case::documents("cat <<-'END' | a\nb; it's\n\tEND\nc <<<d\ne=$(cat <<X\n)\nX\n)\nf", "1:cat 1:a 4:c 5:e 9:f")]
    fn each_command_is_found_on_its_line(#[case] source: &str, #[case] expected: &str) {
        assert_eq!(super::all_in(source).iter().map(|it| format!("{}:{}", it.line, it.start)).join(" "), expected);
    }
}
