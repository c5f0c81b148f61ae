//! Which hooks a run trusts, and which it switches off.

use std::{collections::HashSet, sync::Arc};

use super::stage::Stage;
use crate::{
    codex::surface::Review,
    domain::{
        error::{Result, bail},
        handler::{Handler, HookId, Inventory, Layer, State},
    },
    scenario::Trust,
    spec::Feature,
};

fn picked(names: &[String], hooks: &Inventory) -> Result<HashSet<HookId>> {
    let mut picked = HashSet::new();
    for name in names {
        let handlers = hooks.pick(name);
        if handlers.is_empty() {
            bail!("{}", hooks.no_such_name(name));
        }
        picked.extend(handlers.iter().map(|handler| handler.id()));
    }
    Ok(picked)
}

pub(super) fn reviews(stage: &Stage, hooks: &Inventory) -> Result<Vec<Review>> {
    let (settings, release) = (&stage.plan.settings, stage.sources.release);
    if !settings.only.is_empty() && !release.has(Feature::Trust) {
        bail!("`only` needs Codex {} or later, which can switch a hook off", Feature::Trust.since());
    }
    let (distrusted, disabled) = (picked(&settings.distrust, hooks)?, picked(&settings.disable, hooks)?);
    let only = picked(&settings.only, hooks)?;
    let review = |handler: &Arc<Handler>| {
        let ((key, hash), identity) = (handler.trust.as_ref()?, handler.id());
        let trusts = settings.trust == Trust::Stored
            && release.has(Feature::Trust)
            && !handler.source.is_managed()
            && !distrusted.contains(&identity)
            && (!settings.keeps_home_trust || is_added_to_the_home(stage, handler, key));
        let is_one_too_many = !only.is_empty() && !only.contains(&identity) && !handler.is_a_bystander;
        let disabled = disabled.contains(&identity) || is_one_too_many;
        (trusts || disabled).then(|| Review {
            key: key.clone(),
            trusted_hash: hash.clone().filter(|_| trusts),
            disabled,
        })
    };
    Ok(hooks.handlers.iter().filter_map(review).collect())
}

fn is_added_to_the_home(stage: &Stage, handler: &Handler, key: &str) -> bool {
    match handler.source {
        Layer::Plugin => stage.sources.plugins.iter().any(|(id, _)| key.starts_with(&format!("{id}:"))),
        _ => stage.plan.install.hooks_file.is_some() && handler.file == stage.sandbox.codex_home.join("hooks.json"),
    }
}

/// Codex lists a hook as untrusted even where it is told to do without trust. And the hooks that
/// `--only` switched off are no part of the test.
pub(super) fn as_played(stage: &Stage, mut hooks: Inventory) -> Inventory {
    let settings = &stage.plan.settings;
    if settings.trust == Trust::Bypassed && stage.sources.release.bypasses_trust(settings.surface) {
        for handler in hooks.handlers.iter_mut().filter(|it| matches!(it.state, State::Untrusted | State::Modified)) {
            Arc::make_mut(handler).state = State::Active;
        }
    }
    if let Some(only) = picked(&settings.only, &hooks).ok().filter(|only| !only.is_empty()) {
        let can_run = |handler: &Handler| !matches!(handler.state, State::Disabled | State::NotLoaded(_));
        let is_kept = |handler: &Handler| can_run(handler) || only.contains(&handler.id());
        let is_about_others = |warning: &&String| {
            let quotes_it =
                |it: &&Arc<Handler>| matches!(&it.state, State::NotLoaded(why) if why.codex_says.contains(warning));
            let mut about = hooks.handlers.iter().filter(quotes_it).peekable();
            about.peek().is_some() && !about.any(|handler| is_kept(handler))
        };
        hooks.set_aside = hooks.warnings.iter().filter(is_about_others).cloned().collect();
        (hooks.handlers, hooks.switched_off) = hooks.handlers.into_iter().partition(|handler| is_kept(handler));
    }
    hooks
}
