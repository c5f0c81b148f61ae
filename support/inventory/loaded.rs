//! Joining what the files declare with what Codex lists.

use std::{collections::HashMap, sync::Arc};

use super::Sources;
use crate::domain::{
    dialect::Dialect,
    event::spelling_free,
    handler::{Handler, Inventory, Layer, State},
};

impl Sources {
    /// `listed` is Codex's own list, which has the last word. Old releases have none.
    pub fn inventory(&self, listed: Option<Inventory>) -> Inventory {
        let mut handlers = self.declared();
        match &listed {
            Some(listed) => join(&mut handlers, listed),
            None => number(&mut handlers),
        }
        for handler in &mut handlers {
            handler.lacks = self.lacks(handler, "");
        }
        let warnings = listed.map(|listed| listed.warnings).unwrap_or_default();
        Inventory { handlers: handlers.into_iter().map(Arc::new).collect(), warnings, remarks: Vec::new() }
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
    for handler in handlers.iter_mut().filter(|handler| handler.order.is_none()) {
        let file = handler.file.to_string_lossy();
        let ours = if let State::NotLoaded(reason) = &handler.state { Some(reason.clone()) } else { None };
        let theirs = listing.warnings.iter().filter(|warning| warning.contains(&*file)).take(3);
        let mut reasons: Vec<_> = ours.into_iter().chain(theirs.map(|said| format!("Codex says: {said}"))).collect();
        reasons.dedup();
        handler.state =
            State::NotLoaded(if reasons.is_empty() { unexplained(handler).into() } else { reasons.join("\n") });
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

fn unexplained(handler: &Handler) -> &'static str {
    match handler.source {
        Layer::Project => {
            "Codex gave no reason. It reads a project's hooks only if the project is trusted, and from a subfolder only within a git repository"
        }
        Layer::Plugin => {
            "Codex gave no reason. Check that the plugin is enabled, and that its manifest names this file as `./path`"
        }
        _ => "Codex gave no reason. Check that `features.hooks` is not off",
    }
}
