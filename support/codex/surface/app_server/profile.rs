//! Listing hooks as a profile would have them. app-server takes no profile, so the profile's settings
//! reach it as `-c` overrides, and the profile's own hooks are listed apart.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use toml::{Table, Value};

use crate::{
    domain::handler::{Handler, Inventory, Layer, State},
    spec::{Feature, Release},
};

pub(super) struct Profile {
    name: String,
    /// None while a profile is a table of config.toml.
    file: Option<PathBuf>,
}

/// Empty where it is missing or broken: Codex reports that itself.
fn read(file: &Path) -> Table {
    fs::read_to_string(file).ok().and_then(|text| text.parse().ok()).unwrap_or_default()
}

fn hooks_table(file: &Path) -> Table {
    read(file).get("hooks").and_then(Value::as_table).cloned().unwrap_or_default()
}

impl Profile {
    pub fn new(name: &str, codex_home: &Path, release: Release) -> Self {
        let file = release.has(Feature::ProfileFiles).then(|| codex_home.join(format!("{name}.config.toml")));
        Self { name: name.into(), file }
    }

    /// What in it bears on other hooks.
    pub fn settings(&self) -> Vec<String> {
        let Some(file) = &self.file else { return vec![format!("profile={}", Value::from(&*self.name))] };
        let tables = read(file).into_iter().filter(|(key, _)| ["features", "plugins", "projects"].contains(&&**key));
        let state = hooks_table(file).remove("state").map(|state| ("hooks.state".to_owned(), state));
        tables.chain(state).map(|(key, value)| format!("{key}={value}")).collect()
    }

    /// Its own hooks, as overrides.
    pub fn hooks(&self) -> Vec<String> {
        let events = self.file.iter().flat_map(|file| hooks_table(file)).filter(|(key, _)| key != "state");
        events.map(|(event, groups)| format!("hooks.{event}={groups}")).collect()
    }

    /// Moves the handlers that [`Self::hooks`] gave rise to from `listed` into `all`, after the user's others.
    pub fn add(&self, listed: &Inventory, all: &mut Inventory) {
        let Some(file) = &self.file else { return };
        let states = [hooks_table(file), hooks_table(&file.with_file_name("config.toml"))];
        let own = listed.handlers.iter().filter(|handler| handler.source == Layer::SessionFlags).map(|listed| {
            let mut handler = Handler { source: Layer::User, file: file.clone(), ..Handler::clone(listed) };
            if let Some((key, hash)) = &mut handler.trust {
                *key = key.replacen(&*listed.file.to_string_lossy(), &file.to_string_lossy(), 1);
                let stored = |field| states.iter().find_map(|hooks| hooks.get("state")?.get(&*key)?.get(field));
                handler.state = match stored("trusted_hash").and_then(Value::as_str) {
                    _ if stored("enabled") == Some(&false.into()) => State::Disabled,
                    None => State::Untrusted,
                    trusted if trusted == hash.as_deref() => State::Active,
                    Some(_) => State::Modified,
                };
            }
            Arc::new(handler)
        });
        let is_later = |it: &Arc<Handler>| matches!(it.source, Layer::Project | Layer::SessionFlags | Layer::Plugin);
        let place = all.handlers.iter().position(is_later).unwrap_or(all.handlers.len());
        all.handlers.splice(place..place, own);
        for (order, handler) in (0..).zip(&mut all.handlers) {
            Arc::make_mut(handler).order = Some(order);
        }
    }
}
