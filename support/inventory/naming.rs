//! The one name by which every report knows a hook.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::{
    Sources,
    lacks::{program_name, script_words},
};
use crate::domain::{handler::Handler, text};

/// How much of a name a table shows. Names differ within it.
pub(crate) const NAME_WIDTH: usize = 40;

const CHOICES: usize = 5;

impl Sources {
    /// Gives each handler the plainest name that no other of its event has.
    pub(super) fn name_all(&self, handlers: &mut [Handler]) {
        let tag = shared_tag(handlers);
        let mut unnamed = handlers.iter_mut().map(|handler| (self.names_for(handler, &tag), handler)).collect_vec();
        let key = |handler: &Handler, name: &str| {
            // Among several plugins, that of a hook will stand before its name.
            let plugin = handler.plugin.clone().filter(|id| self.names_plugins() && self.source_of(id).is_some());
            (plugin, handler.event.clone(), text::one_line(name, NAME_WIDTH))
        };
        let mut taken = HashSet::new();
        for choice in 0..CHOICES {
            let counts: HashMap<_, _> = unnamed.iter().map(|(names, handler)| key(handler, &names[choice])).counts();
            unnamed.retain_mut(|(names, handler)| {
                let key = key(handler, &names[choice]);
                let is_its_own = counts[&key] == 1 && taken.insert(key);
                if is_its_own {
                    handler.display_name.clone_from(&names[choice]);
                }
                !is_its_own
            });
        }
        for (number, (names, handler)) in (1..).zip(unnamed) {
            handler.display_name = format!("#{number} {}", names[0]);
        }
    }

    /// From the plainest to the most telling.
    fn names_for(&self, handler: &Handler, tag: &str) -> [String; CHOICES] {
        let whole = if self.hides_arguments { program_name(handler) } else { handler.label(false) };
        let script = script_words(&handler.command).filter(|_| handler.name.is_none());
        let (path, arguments) = script.as_ref().map_or((&whole, &[][..]), |words| (&words[0], &words[1..]));
        let tail = |parts: usize| match script {
            Some(_) => {
                path.rsplit('/').take(parts).filter(|part| !part.is_empty()).collect_vec().iter().rev().join("/")
            }
            None => whole.clone(),
        };
        let arguments = arguments.iter().filter(|_| !self.hides_arguments);
        let message = handler.status_message.as_ref().map(|message| message.replacen(tag, "", 1));
        [
            handler.name.clone().or(message).unwrap_or(tail(1)),
            tail(1),
            tail(3),
            [&tail(1)].into_iter().chain(arguments).join(" "),
            whole.clone(),
        ]
    }

    /// The commands of `handlers` that have arguments, each with a text to stand for it that has none.
    pub fn stand_ins<'a>(&self, handlers: impl Iterator<Item = &'a Handler>) -> Vec<(String, String)> {
        let mut stand_ins = Vec::new();
        for handler in handlers.filter(|handler| handler.command.trim().contains(char::is_whitespace)) {
            // Runs are told apart by their command, so two commands must not become one.
            let (place, (group, index)) = (handler.plugin.as_ref().unwrap_or(&handler.origin), handler.position);
            let name = format!("{} … ({place}, {} {}.{})", program_name(handler), handler.event, group + 1, index + 1);
            let commands = [&handler.command, &handler.expanded_command].into_iter().filter(|it| !it.is_empty());
            stand_ins.extend(commands.map(|command| (command.clone(), name.clone())));
        }
        stand_ins
    }
}

/// Such as `(Demo 1.0) `, where each status message starts with it. It tells no hook from another.
fn shared_tag(handlers: &[Handler]) -> String {
    let messages = handlers.iter().filter_map(|handler| handler.status_message.as_deref());
    let mut tags =
        messages.map(|message| message.find(") ").filter(|_| message.starts_with('(')).map(|end| &message[..end + 2]));
    tags.all_equal_value().ok().flatten().unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::inventory::tests::Fixture;

    #[rstest]
    #[case::by_script(false, ["sh \"${A:-$B}/x/alpha.sh\" || true", "node x/omega.js pre 2>/dev/null"], ["alpha.sh", "omega.js"])]
    #[case::by_folder(false, ["node a/dist/cli.js", "node b/dist/cli.js"], ["a/dist/cli.js", "b/dist/cli.js"])]
    #[case::by_argument(false, ["./bin/hook pre", "./bin/hook post"], ["hook pre", "hook post"])]
    #[case::by_number(false, ["true", "true"], ["#1 true", "#2 true"])]
    #[case::without_arguments(true, ["./bin/hook pre", "curl -H secret"], ["hook", "curl"])]
    #[case::not_by_argument(true, ["./bin/hook pre", "./bin/hook post"], ["#1 hook", "#2 hook"])]
    fn names_tell_hooks_apart(#[case] hides_arguments: bool, #[case] commands: [&str; 2], #[case] names: [&str; 2]) {
        let mut handlers =
            commands.map(|command| Handler { event: "Stop".into(), command: command.into(), ..Handler::default() });
        Sources { hides_arguments, ..Fixture::on(177).sources }.name_all(&mut handlers);
        assert_eq!(handlers.map(|handler| handler.display_name), names);
    }
}
