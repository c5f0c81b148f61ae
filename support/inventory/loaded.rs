//! Joining what the files declare with what Codex lists.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::Arc,
};

use super::{Sources, config::Configs, declared::voided};
use crate::domain::{
    dialect::Dialect,
    event::spelling_free,
    handler::{Handler, Inventory, Layer, State},
};

impl Sources {
    /// `listed` is Codex's own list, which has the last word. Old releases have none.
    pub fn inventory(&self, listed: Option<Inventory>) -> Inventory {
        let (mut handlers, remarks) = self.declared();
        let configs = self.configs_in_force();
        match &listed {
            Some(listed) => {
                join(&mut handlers, listed);
                self.drop_worktree_copies(&mut handlers);
                for handler in handlers.iter_mut().filter(|handler| handler.order.is_none()) {
                    handler.state = State::NotLoaded(self.why_unlisted(handler, listed, &configs));
                }
            }
            None => {
                handlers = voided(handlers, self.hooks_off(&configs).as_ref());
                number(&mut handlers);
            }
        }
        for handler in &mut handlers {
            handler.lacks = self.lacks(handler, "");
        }
        Inventory { handlers: handlers.into_iter().map(Arc::new).collect(), remarks, ..listed.unwrap_or_default() }
    }

    fn why_unlisted(&self, handler: &Handler, listing: &Inventory, configs: &Configs) -> String {
        let flaw = if let State::NotLoaded(reason) = &handler.state { Some(reason.clone()) } else { None };
        let ours = flaw.or_else(|| self.barrier(handler, configs));
        let file = handler.file.to_string_lossy();
        // With a config that it cannot load, Codex lists nothing, and names only the config.
        let is_about_config = |said: &String| ours.is_none() && listing.config_error.as_ref() == Some(said);
        let theirs = listing
            .warnings
            .iter()
            .filter(|said| (said.contains(&*file) || is_about_config(said)) && can_explain(said, handler));
        let mut reasons: Vec<_> =
            ours.iter().cloned().chain(theirs.take(3).map(|said| format!("Codex says: {said}"))).collect();
        reasons.dedup();
        if reasons.is_empty() { "Codex gave no reason".into() } else { reasons.join("\n") }
    }

    /// A hook that a linked worktree shares with its main checkout is one hook, and Codex reads the latter's.
    fn drop_worktree_copies(&self, handlers: &mut Vec<Handler>) {
        let in_project = handlers.iter().filter(|handler| handler.source == Layer::Project);
        let key = |file: PathBuf, it: &Handler| (file, it.event.clone(), it.matcher.clone(), it.command.clone());
        let copies: HashSet<_> = in_project
            .filter_map(|it| Some(key(self.stands_for(it.file.parent()?)?.join(it.file.file_name()?), it)))
            .collect();
        handlers.retain(|handler| handler.order.is_some() || !copies.contains(&key(handler.file.clone(), handler)));
    }
}

/// Codex's warnings name a file, but not the handler in it.
fn can_explain(warning: &str, handler: &Handler) -> bool {
    let starts = |start: &str| warning.starts_with(start);
    match () {
        () if starts("invalid matcher") => {
            handler.matcher.as_ref().is_some_and(|it| warning.contains(&format!("{it:?}")))
        }
        () if starts("skipping async") => handler.is_async,
        () if starts("skipping empty") => handler.kind == "command" && handler.command.trim().is_empty(),
        () if starts("skipping prompt") => handler.kind == "prompt",
        () if starts("skipping agent") => handler.kind == "agent",
        () if starts("onFailure") => handler.blocks_on_failure,
        () => !["loading hooks from both", "clamping ", "ignoring ", "running "].into_iter().any(starts),
    }
}

fn join(handlers: &mut Vec<Handler>, listing: &Inventory) {
    let place = |handler: &Handler| (handler.file.clone(), spelling_free(&handler.event), handler.position);
    let mut unclaimed: HashMap<_, Vec<usize>> = HashMap::new();
    for (index, handler) in handlers.iter().enumerate().rev() {
        unclaimed.entry(place(handler)).or_default().push(index);
    }
    for listed in &listing.handlers {
        let candidates = unclaimed.entry(place(listed)).or_default();
        // A misspelt event name can stand beside the right one.
        candidates.sort_by_key(|&index| handlers[index].state == State::Active);
        match candidates.pop() {
            Some(index) => load(&mut handlers[index], listed),
            None => handlers.push(Handler::clone(listed)),
        }
    }
}

fn load(declared: &mut Handler, listed: &Handler) {
    declared.timeout = listed.timeout;
    declared.order = listed.order;
    declared.expanded_command.clone_from(&listed.expanded_command);
    declared.trust.clone_from(&listed.trust);
    declared.state = listed.state.clone();
}

/// Takes what has no known problem as loaded, and numbers it as Codex does.
fn number(handlers: &mut [Handler]) {
    let mut order = 0;
    for file in handlers.chunk_by_mut(|a, b| a.file == b.file) {
        for event in Dialect::NUMBERING {
            for handler in file.iter_mut().filter(|handler| handler.state == State::Active && handler.is_for(event)) {
                (handler.order, handler.expanded_command) = (Some(order), handler.command.clone());
                order += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::inventory::fixture::{Fixture, assert_says, reason, stop};

    #[test]
    fn a_warning_goes_to_the_handler_that_it_is_about() {
        let fixture = Fixture::on(177);
        let handlers = json!([{ "type": "prompt" }, { "type": "command", "command": "true" }]);
        fixture.write("home/.codex/hooks.json", json!({ "hooks": { "Stop": [{ "hooks": handlers }] } }));
        let said =
            ["skipping prompt hook in {root}/home/.codex/hooks.json", "clamping x in {root}/home/.codex/hooks.json"];
        let inventory = fixture.unlisted(&said);
        assert_says(reason(&inventory.handlers[0]), "Codex says: skipping prompt hook");
        assert_eq!(reason(&inventory.handlers[1]), "Codex gave no reason");
    }

    #[test]
    fn a_config_that_codex_refuses_explains_every_hook() {
        let fixture = Fixture::on(177);
        let said = "Model provider `x` not found".to_owned();
        let listed = Inventory { warnings: vec![said.clone()], config_error: Some(said), ..Inventory::default() };
        let inventory = fixture.write("home/.codex/hooks.json", stop("true")).sources.inventory(Some(listed));
        assert_eq!(reason(&inventory.handlers[0]), "Codex says: Model provider `x` not found");
    }

    #[test]
    fn codex_has_the_last_word() {
        let fixture = Fixture::on(177);
        fixture.write("home/.codex/hooks.json", format!("\u{feff}{}", stop("true")));
        let file = fixture.sources.codex_home.join("hooks.json");
        let listed =
            Handler { file, event: "stop".into(), order: Some(0), state: State::Untrusted, ..Handler::default() };
        let inventory =
            fixture.sources.inventory(Some(Inventory { handlers: vec![listed.into()], ..Inventory::default() }));
        assert_eq!(Vec::from_iter(inventory.handlers.iter().map(|it| &it.state)), [&State::Untrusted]);
    }

    #[test]
    fn a_release_without_a_list_obeys_its_switch() {
        let fixture = Fixture::on(123);
        fixture.write("home/.codex/hooks.json", stop("true"));
        assert_says(reason(&fixture.sources.inventory(None).handlers[0]), "only with `features.codex_hooks = true`");
        fixture.write("home/.codex/config.toml", "features.codex_hooks = true");
        assert_eq!(fixture.sources.inventory(None).handlers[0].order, Some(0));
        fixture.write("home/.codex/config.toml", "features.codex_hooks = false");
        assert_says(reason(&fixture.sources.inventory(None).handlers[0]), "switched off");
    }
}
