//! Joining what the files declare with what Codex lists.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use itertools::Itertools;
use walkdir::WalkDir;

use super::{Sources, config::Configs, declared::voided};
use crate::{
    domain::{
        event::spelling_free,
        handler::{Handler, Inventory, Layer, State, TrustRecord},
        obstacle::{NotLoaded, Obstacle},
        oddity::Oddity,
    },
    spec::{self, wording},
};

impl Sources {
    /// `listed` is Codex's own list, which has the last word. Old releases have none.
    pub fn inventory(&self, listed: Option<Inventory>) -> Inventory {
        let (handlers, oddities) = self.joined(listed.as_ref());
        self.completed(handlers, Inventory { oddities, ..listed.unwrap_or_default() })
    }

    pub(super) fn joined(&self, listed: Option<&Inventory>) -> (Vec<Handler>, Vec<Oddity>) {
        let ((mut handlers, oddities), configs) = (self.declared(), self.configs_in_force());
        if let Some(listed) = listed {
            join(&mut handlers, listed);
            self.drop_worktree_copies(&mut handlers);
            for handler in handlers.iter_mut().filter(|handler| handler.order.is_none()) {
                handler.state = State::NotLoaded(self.why_unlisted(handler, listed, &configs));
            }
        } else {
            handlers = voided(handlers, self.hooks_off(&configs).map(Obstacle::Switch));
            number(&mut handlers);
        }
        (handlers, oddities)
    }

    /// `inventory` with `handlers`, and with all that the files show of them.
    pub(super) fn completed(&self, mut handlers: Vec<Handler>, mut inventory: Inventory) -> Inventory {
        let configs = self.configs_in_force();
        self.name_all(&mut handlers);
        for handler in &mut handlers {
            if let Some((id, source)) = handler.plugin.as_ref().and_then(|id| Some((id, self.source_of(id)?))) {
                handler.plugin_source = Some(source.clone());
                handler.is_a_bystander = self.bystanders.contains(source);
                if let Some((name, _)) = id.rsplit_once('@').filter(|_| self.names_plugins()) {
                    handler.plugin_name = Some(name.into());
                    handler.display_name.insert_str(0, &format!("{name}:"));
                }
            }
            handler.lacks.extend(self.lacks_before_a_run(handler));
            handler.fingerprint = self.fingerprint(handler);
            handler.excerpt.take_if(|_| self.hides_arguments);
            if matches!(handler.state, State::Untrusted | State::Modified | State::Disabled) {
                handler.review = trust_record(handler, &configs);
            }
        }
        inventory.oddities.extend(self.unpinned_policy(&handlers));
        Inventory {
            handlers: handlers.into_iter().map(Arc::new).collect(),
            config_flaw: configs.flaw(),
            configs: configs
                .0
                .iter()
                .filter(|config| config.file.is_file())
                .map(|config| config.origin.clone())
                .collect(),
            has_plan_setting: configs.get(&["tools", "update_plan", "enabled"]).is_some_and(|(is_on, _)| is_on == true),
            ..inventory
        }
    }

    fn why_unlisted(&self, handler: &Handler, listing: &Inventory, configs: &Configs) -> NotLoaded {
        let obstacle = handler.obstacle().cloned().or_else(|| self.barrier(handler, configs));
        let file = handler.file.to_string_lossy();
        // With a config that it cannot load, Codex lists nothing, and names only the config.
        let is_about_config = |said: &String| obstacle.is_none() && listing.config_error.as_ref() == Some(said);
        let about_it = listing.warnings.iter().filter(|said| said.contains(&*file) || is_about_config(said));
        let codex_says =
            about_it.filter(|said| wording::can_explain(said, handler)).unique().take(3).cloned().collect();
        NotLoaded { obstacle, codex_says }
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

fn trust_record(handler: &Handler, configs: &Configs) -> TrustRecord {
    let (key, hash) = handler.trust.clone().unwrap_or_default();
    let stored = |field: &str| configs.get(&["hooks", "state", &key, field]);
    // A plugin's hook has a second hash, of the plugin's files.
    let own_hash = hash.as_deref().and_then(|hash| hash.split('/').next()).unwrap_or_default();
    let mut entries = configs.0.iter().filter_map(|config| config.document.at("/hooks/state").as_object()).flatten();
    let plugin_switch = || configs.get(&["plugins", handler.plugin.as_ref()?, "enabled"]);
    let deciding = if handler.state == State::Disabled {
        stored("enabled").or_else(plugin_switch)
    } else {
        stored("trusted_hash")
    };
    let fits_its_hash = stored("trusted_hash").is_some_and(|(stored, _)| stored == own_hash);
    TrustRecord {
        origin: deciding.map_or("$CODEX_HOME/config.toml", |(_, origin)| origin).into(),
        is_plugin_off: handler.plugin.is_some() && stored("enabled").is_none(),
        fits_its_hash,
        is_trusted_elsewhere: entries.any(|(other, entry)| *other != key && entry["trusted_hash"] == own_hash),
        newest_file: handler.plugin_root.as_deref().filter(|_| fits_its_hash).and_then(newest_file),
    }
}

fn newest_file(root: &Path) -> Option<PathBuf> {
    let entries = WalkDir::new(root).into_iter().filter_entry(|entry| entry.file_name() != "__pycache__").flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    let newest = files.max_by_key(|entry| entry.metadata().ok()?.modified().ok())?;
    Some(newest.path().strip_prefix(root).ok()?.into())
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
        for event in spec::NUMBERING {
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
    use crate::inventory::tests::{Fixture, assert_says, obstacle, stop};

    fn codex_says(handler: &Handler) -> &[String] {
        if let State::NotLoaded(why) = &handler.state { &why.codex_says } else { &[] }
    }

    #[test]
    fn a_warning_goes_to_the_handler_that_it_is_about() {
        let fixture = Fixture::on(177);
        let handlers = json!([{ "type": "prompt" }, { "type": "command", "command": "true" }]);
        fixture.write("home/.codex/hooks.json", json!({ "hooks": { "Stop": [{ "hooks": handlers }] } }));
        let said =
            ["skipping prompt hook in {root}/home/.codex/hooks.json", "clamping x in {root}/home/.codex/hooks.json"];
        let inventory = fixture.unlisted(&said);
        assert_eq!([0, 1].map(|index| codex_says(&inventory.handlers[index]).len()), [1, 0]);
    }

    #[test]
    fn a_config_that_codex_refuses_explains_every_hook() {
        let fixture = Fixture::on(177);
        let said = "Model provider `x` not found".to_owned();
        let listed = Inventory { warnings: vec![said.clone()], config_error: Some(said), ..Inventory::default() };
        let inventory = fixture.write("home/.codex/hooks.json", stop("true")).sources.inventory(Some(listed));
        assert_eq!(codex_says(&inventory.handlers[0]), ["Model provider `x` not found"]);
    }

    #[rstest::rstest]
    #[case("", [false, false])]
    #[case("hooks.state.other.trusted_hash = 'own'", [false, true])]
    #[case("hooks.state.key.trusted_hash = 'old'", [false, false])]
    #[case("hooks.state.key.trusted_hash = 'own'", [true, false])]
    fn the_config_shows_what_got_trust(#[case] config: &str, #[case] expected: [bool; 2]) {
        let fixture = Fixture::on(177);
        fixture.write("home/.codex/config.toml", config).write("plugin/scribble.txt", "");
        let trust = Some(("key".into(), Some("own/files".into())));
        let handler = Handler {
            state: State::Modified,
            trust,
            plugin_root: Some(fixture.root.join("plugin")),
            ..Handler::default()
        };
        let record = trust_record(&handler, &fixture.sources.configs_in_force());
        assert_eq!([record.fits_its_hash, record.is_trusted_elsewhere], expected);
        assert_eq!(record.newest_file, expected[0].then(|| "scribble.txt".into()));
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
        assert_says(&obstacle(&fixture.sources.inventory(None).handlers[0]), r#"Unset("codex_hooks")"#);
        fixture.write("home/.codex/config.toml", "features.codex_hooks = true");
        assert_eq!(fixture.sources.inventory(None).handlers[0].order, Some(0));
        fixture.write("home/.codex/config.toml", "features.codex_hooks = false");
        assert_says(&obstacle(&fixture.sources.inventory(None).handlers[0]), "Switch(Off");
    }
}
