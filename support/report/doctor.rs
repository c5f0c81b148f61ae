//! The answer of `doctor`: a row for each hook, a column for each release, and each cause once.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use super::table;
use crate::{
    domain::text,
    judge::doctor::{Diagnosis, Outlook, Prognosis},
};

const WIDTH: usize = 100;

/// Texts that are told once, each under a number that rows point to.
#[derive(Default)]
struct Footnotes<'a> {
    texts: Vec<&'a str>,
    numbers: HashMap<&'a str, usize>,
}

impl<'a> Footnotes<'a> {
    fn number(&mut self, text: &'a str) -> usize {
        *self.numbers.entry(text).or_insert_with(|| {
            self.texts.push(text);
            self.texts.len()
        })
    }
}

type Identity<'a> = (&'a Path, &'a str, (usize, (usize, usize)), &'a str);

/// `home` and `cwd` are those that were examined.
pub(crate) fn render(diagnoses: &[Diagnosis], home: &Path, cwd: &Path) -> String {
    let mut footnotes = Footnotes::default();
    let rows = rows(diagnoses, &mut footnotes);
    let mut parts = vec![format!("Codex home {}, started in {}", from_user(home), from_user(cwd))];
    parts.extend((rows.len() > 1).then(|| table::render(&rows)));
    let mut told: Vec<_> = (1..).zip(&footnotes.texts).map(|(number, text)| (format!("[{number}]"), *text)).collect();
    let mut seen: HashSet<&str> = footnotes.texts.iter().copied().collect();
    for (word, of) in [("fault", (|it| &it.faults) as fn(&Diagnosis) -> &Vec<String>), ("note", |it| &it.notes)] {
        for text in diagnoses.iter().flat_map(of).filter(|text| seen.insert(text)) {
            let releases: Vec<_> = diagnoses.iter().filter(|it| of(it).contains(text)).map(|it| &*it.codex).collect();
            let scope =
                if releases.len() < diagnoses.len() { format!(" on {}", releases.join(", ")) } else { String::new() };
            told.push((format!("{word}{scope}:"), text));
        }
    }
    let at_home = |text: &str| text.replace("$CODEX_HOME/", &format!("{}/", from_user(home)));
    let told: Vec<_> = told.iter().map(|(label, text)| paragraph(label, &at_home(text))).collect();
    parts.extend((!told.is_empty()).then(|| told.join("\n")));
    let upgrades =
        diagnoses.windows(2).filter(|pair| !pair[0].hooks.is_empty()).map(|pair| upgrade(&pair[0], &pair[1]));
    parts.push(Vec::from_iter(diagnoses.iter().map(summary).chain(upgrades)).join("\n"));
    text::printable(&parts.join("\n\n"))
}

fn rows<'a>(diagnoses: &'a [Diagnosis], footnotes: &mut Footnotes<'a>) -> Vec<Vec<String>> {
    let mut header = ["HOOK", "EVENT", "DECLARED IN"].map(String::from).to_vec();
    header.extend(
        diagnoses.iter().map(|it| if diagnoses.len() > 1 { format!("ON {}", it.codex) } else { "WILL RUN".into() }),
    );
    let (mut rows, mut places) = (vec![header], HashMap::new());
    for (column, diagnosis) in diagnoses.iter().enumerate() {
        for hook in &diagnosis.hooks {
            let row = *places.entry(identity(hook)).or_insert_with(|| {
                let event = if hook.event.is_empty() { "-" } else { &hook.event };
                let names =
                    [text::one_line(&hook.name, 40), text::one_line(event, 24), text::one_line(&place(hook), 200)];
                rows.push(names.into_iter().chain(diagnoses.iter().map(|_| "-".into())).collect());
                rows.len() - 1
            });
            let word = match hook.outlook {
                Outlook::Runs => "yes",
                Outlook::Fails => "FAILS",
                Outlook::Skipped => "NO",
                Outlook::Disabled => "off",
            };
            let marks = hook.causes.iter().chain(&hook.notes).map(|text| format!(" [{}]", footnotes.number(text)));
            rows[row][3 + column] = format!("{word}{}", marks.collect::<String>());
        }
    }
    rows
}

fn identity(hook: &Prognosis) -> Identity<'_> {
    (&hook.file, &hook.event, hook.position, &hook.name)
}

fn place(hook: &Prognosis) -> String {
    match (&hook.plugin, hook.line) {
        (Some(plugin), _) => format!("plugin {plugin}"),
        (None, line) => {
            let is_own = hook.origin.starts_with("$CODEX_HOME") || !hook.file.ends_with(&hook.origin);
            let file =
                if is_own && hook.file.is_file() { from_user(&hook.file) } else { from_user(hook.origin.as_ref()) };
            file + &line.map(|line| format!(":{line}")).unwrap_or_default()
        }
    }
}

/// `path` with `~` for the user's folder.
fn from_user(path: &Path) -> String {
    let inside = dirs::home_dir().and_then(|user| Some(Path::new("~").join(path.strip_prefix(user).ok()?)));
    inside.as_deref().unwrap_or(path).components().as_path().display().to_string()
}

/// `text` after `label`, folded between words.
fn paragraph(label: &str, text: &str) -> String {
    let mut lines = vec![label.to_owned()];
    for (index, line) in text.lines().enumerate() {
        for (at, word) in line.split(' ').enumerate() {
            let is_full = lines.last().is_some_and(|last| last.chars().count() + word.chars().count() >= WIDTH);
            if (at == 0 && index > 0) || (at > 0 && is_full) {
                lines.push("   ".into());
            }
            lines.last_mut().into_iter().for_each(|last| *last += &format!(" {word}"));
        }
    }
    lines.join("\n")
}

fn summary(diagnosis: &Diagnosis) -> String {
    let those = |outlook| diagnosis.hooks.iter().filter(|hook| hook.outlook == outlook).count();
    let mut line = match diagnosis.hooks.len() {
        0 => "no hook is declared in this home, its plugins or this project".into(),
        all => format!("{} of {} will run", those(Outlook::Runs), text::count(all, "hook")),
    };
    for (number, words) in
        [(those(Outlook::Fails), "will start and fail"), (those(Outlook::Disabled), "switched off by you")]
    {
        line.extend((number > 0).then(|| format!(", {number} {words}")));
    }
    line.extend((!diagnosis.faults.is_empty()).then(|| format!(", {}", text::count(diagnosis.faults.len(), "fault"))));
    format!("Codex {}: {line}", diagnosis.codex)
}

fn upgrade(from: &Diagnosis, to: &Diagnosis) -> String {
    fn running(diagnosis: &Diagnosis) -> HashSet<Identity<'_>> {
        diagnosis.hooks.iter().filter(|hook| hook.outlook == Outlook::Runs).map(identity).collect()
    }
    let lost = running(from).difference(&running(to)).count();
    let effect = if lost == 0 { "no hook".into() } else { text::count(lost, "hook") };
    format!("Going from {} to {} stops {effect}", from.codex, to.codex)
}
