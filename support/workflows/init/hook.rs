//! A declared hook, with its name in a scenario, the name of its file, and its script.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use heck::ToSnakeCase;

use super::excerpt;
use crate::{
    domain::{
        handler::{Handler, Inventory},
        text,
    },
    inventory::{SCRIPT_ENDINGS, script_of},
};

const LONGEST_LABEL: usize = 48;

pub(super) struct Hook {
    pub handler: Arc<Handler>,
    /// What picks it in a scenario. Hooks with the same event and command share it.
    pub name: String,
    /// What a reader knows it by.
    pub title: String,
    /// The name of its scenario's file, without `.toml`.
    pub stem: String,
    /// The file that its command runs, from the top of the plugin or project.
    pub script: Option<PathBuf>,
}

impl Hook {
    pub fn all(inventory: &Inventory, root: &Path) -> Vec<Self> {
        let mut taken = HashSet::new();
        let hook = |handler: &Arc<Handler>| {
            let script = script_of(&handler.command, root);
            let name = name_of(handler, script.as_deref(), inventory);
            let own_part = name.strip_prefix(&handler.event).map_or(&*name, |rest| rest.trim_start_matches(':'));
            let title = handler.title();
            let plain = slug(&format!("{} {}", handler.event.to_snake_case(), without_endings(own_part)));
            let matched = slug(&format!("{plain} {}", handler.matcher.as_deref().unwrap_or_default()));
            let mut stems = [plain.clone(), matched].into_iter().chain((2..).map(|number| format!("{plain}_{number}")));
            let stem = stems.find(|stem| taken.insert(stem.clone())).expect("the numbers do not end");
            Self { handler: Arc::clone(handler), name, title, stem, script }
        };
        inventory.handlers.iter().map(hook).collect()
    }
}

/// The first of the names that its author wrote which picks no other hook, or else the fewest others.
fn name_of(handler: &Handler, script: Option<&Path>, inventory: &Inventory) -> String {
    // A message may hold the plugin's version, which the name must outlast.
    let steady = |message: String| match excerpt::tells_of_time_or_machine(&message) {
        true => excerpt::common_to(&[message]),
        false => Some(message),
    };
    let mut parts =
        Vec::from_iter(handler.status_message.clone().and_then(steady).filter(|it| it.len() <= LONGEST_LABEL));
    if let Some(script) = script {
        let folders: Vec<_> = script.iter().map(|part| part.to_string_lossy()).collect();
        parts.extend((0..folders.len()).rev().map(|first| folders[first..].join("/")));
        let arguments = handler.command.rsplit_once(&*folders[folders.len() - 1]).map_or("", |(_, rest)| rest);
        let words = arguments.split([' ', '"', '\'']).filter(|word| word.len() > 3 && !word.contains(['>', '$']));
        parts.extend(words.map(Into::into));
    }
    parts.retain(|part| !part.trim().is_empty());
    let within_event = |part: &String| format!("{}:{part}", handler.event);
    let last_resorts = [handler.status_message.clone(), Some(handler.label(false))].into_iter().flatten();
    let names = parts.iter().flat_map(|part| [part.clone(), within_event(part)]).chain([handler.event.clone()]);
    let picks = |name: &String| {
        let picked = inventory.pick(name);
        if picked.iter().any(|it| it.id() == handler.id()) { picked.len() } else { usize::MAX }
    };
    names.chain(last_resorts.flat_map(|part| [part.clone(), within_event(&part)])).min_by_key(picks).unwrap_or_default()
}

fn without_endings(name: &str) -> &str {
    name.rsplit_once('.').filter(|(_, end)| SCRIPT_ENDINGS.contains(end)).map_or(name, |(stem, _)| stem)
}

/// Lower-case ASCII, so that it means one file on every file system.
pub(super) fn slug(name: &str) -> String {
    let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let slug = text::start(&words.join("_"), 64).trim_end_matches('_').to_lowercase();
    if slug.is_empty() { "hook".into() } else { slug }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_pick_one_hook_and_files_differ() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for script in ["a/cli.js", "b/cli.js", "my log.sh"] {
            crate::sandbox::files::write(&root.join(script), "").unwrap();
        }
        let declared = [
            ("Stop", "node $PLUGIN_ROOT/a/cli.js", None),
            ("Stop", "node $PLUGIN_ROOT/b/cli.js", None),
            ("PreToolUse", "node $PLUGIN_ROOT/b/cli.js", None),
            ("SessionEnd", "sh \"$(pwd)/my log.sh\"", None),
            ("Interrupt", "true", Some("../Ünï")),
            ("Interrupt", "false", Some("N")),
            ("PreCompact", "true", Some("(Kit 1.2.3) Saving notes")),
        ];
        let handler = |(event, command, message): (&str, &str, Option<&str>)| {
            let (event, command, status_message) = (event.into(), command.into(), message.map(Into::into));
            Arc::new(Handler { event, command, status_message, ..Handler::default() })
        };
        let inventory = Inventory { handlers: declared.map(handler).into(), ..Inventory::default() };
        let hooks = Hook::all(&inventory, &root);
        assert!(hooks.iter().all(|hook| inventory.pick(&hook.name).len() == 1));
        let stems: Vec<_> = hooks.iter().map(|hook| &*hook.stem).collect();
        let expected = "stop_a_cli stop_b_cli pre_tool_use_cli session_end_my_log interrupt_n interrupt_n_2 pre_compact_saving_notes";
        assert_eq!(stems.join(" "), expected);
    }
}
