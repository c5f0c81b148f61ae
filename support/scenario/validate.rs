//! The rules that span several keys of a scenario.

use std::{
    collections::HashSet,
    path::{Component, Path, PathBuf},
};

use super::{Expect, Plugin, Scenario, Settings, Source, Turn};
use crate::domain::{
    axis::{Axis, SurfaceName},
    call::{Call, Reply, Uses},
    error::Error,
    event::Event,
    fault::Fault,
    journal::{Move, Thread},
    text,
};

const MAX_TURNS: usize = 1_000;
const MAX_HOOKS: usize = 1_000;
const FOLDERS: [&str; 4] = ["$PLUGIN_ROOT/", "$PLUGIN_DATA/", "$CODEX_HOME/", "$TMPDIR/"];

/// A broken rule, and the keys that lead to it.
pub(crate) struct Mistake {
    pub keys: Vec<String>,
    pub message: String,
}

type Checked = Result<(), Mistake>;

fn require(holds: bool, keys: &[&str], message: impl FnOnce() -> String) -> Checked {
    if holds {
        return Ok(());
    }
    Err(Mistake { keys: keys.iter().map(|&key| key.to_owned()).collect(), message: message() })
}

fn stays_inside(path: &Path, keys: &[&str]) -> Checked {
    let inside = path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    require(inside, keys, || format!("`{}` must be a relative path without `..`", path.display()))
}

impl Settings {
    /// For settings that came from a command line.
    pub fn validated(&self) -> Result<(), Error> {
        self.validate().map_err(|mistake| Error::new(mistake.message))
    }

    fn validate(&self) -> Checked {
        for (name, value) in &self.env {
            let usable = !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0');
            require(usable, &["env", name], || format!("`{name}` cannot be an environment variable"))?;
            let isolates = ["CODEX_HOME", "HOME", "TMPDIR"].contains(&name.as_str());
            require(!isolates, &["env", name], || format!("the sandbox sets `{name}`; fill that folder in `setup`"))?;
            require(name != "PATH" || !value.contains('$'), &["env", name], || {
                "a value is taken as it is, so `$` would empty PATH; put folders first on it with `path = [\"DIR\"]` or `--path DIR`".into()
            })?;
        }
        require(self.flags.iter().all(|flag| flag.contains('=')), &["flags"], || {
            "each flag is written `key=value`".into()
        })?;
        require(self.profile.as_deref().is_none_or(text::is_a_name), &["profile"], || {
            "a profile's name takes letters, digits, `_` and `-`".into()
        })
    }
}

impl Scenario {
    /// For a scenario that came from no file, and so has no line to name.
    pub(crate) fn validated(&self) -> Result<(), Error> {
        self.validate().map_err(|mistake| Error::new(mistake.message))
    }

    pub(super) fn validate(&self) -> Checked {
        require(!self.turns.is_empty() || self.guard.is_some(), &[], || {
            "a scenario needs a `[[turn]]` or a `[guard]`".into()
        })?;
        if let Some(Err(message)) = self.guard.as_ref().map(|guard| guard.validate(self)) {
            return require(false, &["guard"], || message);
        }
        require(self.turns.len() <= MAX_TURNS, &["turn"], || format!("more than the limit of {MAX_TURNS} turns"))?;
        require(self.hooks.len() <= MAX_HOOKS, &["hook"], || format!("more than the limit of {MAX_HOOKS} hooks"))?;
        let ordered = self.since.as_ref().zip(self.until.as_ref()).is_none_or(|(since, until)| since <= until);
        require(ordered, &["until"], || "`until` is before `since`, so no release would run this".into())?;
        require(self.deadline != Some(0), &["deadline"], || "`deadline` is in seconds, and at least 1".into())?;
        let allowable = |fault: &Fault| Fault::ALLOWABLE.contains(fault);
        require(self.allow.iter().all(allowable), &["allow"], || "that fault cannot be allowed".into())?;
        require(self.known_gap.as_ref().is_none_or(|reason| !reason.trim().is_empty()), &["known_gap"], || {
            "`known_gap` says why the scenario fails for now".into()
        })?;
        self.validate_paths()?;
        self.validate_settings()?;
        self.validate_hooks()?;
        self.validate_ephemeral_threads()?;
        let (mut previous, has_a_stand_in) = (None, self.has_a_stand_in());
        for (index, turn) in self.turns.iter().enumerate() {
            self.validate_turn(turn, previous, has_a_stand_in).map_err(|mut mistake| {
                mistake.keys.splice(..0, ["turn".to_owned(), index.to_string()]);
                mistake
            })?;
            previous = Some(turn.action);
        }
        Ok(())
    }

    fn validate_ephemeral_threads(&self) -> Checked {
        let mut is_ephemeral = false;
        for (index, turn) in self.turns.iter().enumerate() {
            let had_no_transcript = is_ephemeral && matches!(turn.thread, Some(Thread::Resume | Thread::Fork));
            is_ephemeral = turn.thread.map_or(is_ephemeral, |thread| thread == Thread::Ephemeral);
            require(
                !(had_no_transcript || (is_ephemeral && turn.action == Move::Archive)),
                &["turn", &index.to_string()],
                || "an ephemeral thread cannot be resumed, forked or archived".into(),
            )?;
        }
        Ok(())
    }

    fn validate_paths(&self) -> Checked {
        if let Some(file) = &self.hooks_file {
            require(file.is_file(), &["hooks_file"], || format!("there is no file {}", file.display()))?;
        }
        for (key, path) in
            self.managed.iter().map(|it| ("managed", it)).chain(self.allow_write.iter().map(|it| ("allow_write", it)))
        {
            require(path.exists(), &[key], || format!("there is no file or folder {}", path.display()))?;
        }
        let mut folders = self.project.iter().map(|folder| ("project", folder)).collect::<Vec<_>>();
        for plugin in &self.plugins {
            match plugin {
                Plugin::Folder(folder) => folders.push(("plugin", folder)),
                Plugin::Npm(plugin) => stays_inside(&plugin.path, &["plugin"])?,
            }
        }
        for (key, folder) in folders.into_iter().chain(self.path.iter().map(|folder| ("path", folder))) {
            require(folder.is_dir(), &[key], || format!("there is no folder {}", folder.display()))?;
        }
        self.write.keys().try_for_each(|path| stays_inside(path, &["write"]))?;
        // `cwd` may leave the workspace, for a worktree that `setup` adds beside it.
        require(self.cwd.as_ref().is_none_or(|cwd| cwd.is_relative()), &["cwd"], || {
            "`cwd` is relative to the workspace".into()
        })
    }

    fn validate_settings(&self) -> Checked {
        for package in self.install().npm_packages() {
            let key = if self.plugin_packages.contains(package) { "plugin_packages" } else { "plugin" };
            require(is_pinned_package(package), &[key], || {
                format!("`{package}` must be an npm package with its exact version, as in `name@1.2.3`")
            })?;
        }
        require(!self.plugins.is_empty() || self.plugin_packages.is_empty(), &["plugin_packages"], || {
            "`plugin_packages` needs a `plugin`".into()
        })?;
        require(!self.repository || self.project.is_none(), &["repository"], || {
            "a `project` is the workspace already".into()
        })?;
        self.plan(&Axis::default()).settings.validate()?;
        require(self.mcp_tools.iter().all(|tool| text::is_a_name(&tool.server)), &["mcp_tool"], || {
            "a server's name takes letters, digits, `_` and `-`".into()
        })
    }

    fn validate_hooks(&self) -> Checked {
        let mut names = HashSet::new();
        for (index, hook) in self.hooks.iter().enumerate() {
            let keys = ["hook", &index.to_string()];
            let is_command = hook.kind.as_deref().is_none_or(|kind| kind == "command");
            require(!is_command || hook.command.is_some(), &keys, || {
                "a hook needs a `command`, or another `type`".into()
            })?;
            if let Some(name) = &hook.name {
                require(names.insert(name), &keys, || format!("two hooks are named `{name}`"))?;
            }
            require(hook.source != Source::User || self.hooks_file.is_none(), &keys, || {
                "`hooks_file` is the user-level hooks.json already; give this hook `source = \"user-toml\"`".into()
            })?;
            require(hook.source != Source::Plugin || self.plugins.is_empty(), &keys, || {
                "`source = \"plugin\"` cannot add to an existing `plugin`".into()
            })?;
        }
        self.only.iter().try_for_each(|name| self.validate_hook_name(name, &["only"]))?;
        self.distrust.iter().try_for_each(|name| self.validate_hook_name(name, &["distrust"]))?;
        self.disable.iter().try_for_each(|name| self.validate_hook_name(name, &["disable"]))
    }

    /// Hooks from files are known only once they are installed, and the verdict checks those names.
    fn validate_hook_name(&self, name: &str, keys: &[&str]) -> Checked {
        require(!name.trim().is_empty(), keys, || "an empty name would pick every hook".into())?;
        let from_files = self.hooks_file.is_some()
            || !self.plugins.is_empty()
            || self.project.is_some()
            || self.managed.is_some()
            || self.setup.is_some()
            || self.config.contains("hooks")
            || self.flags.iter().any(|flag| flag.contains("hooks"))
            || self.write.keys().any(|path| path.iter().any(|part| part == ".codex"))
            || self.turns.iter().any(|turn| turn.before.is_some() || !turn.write.is_empty());
        let names = || self.hooks.iter().filter_map(|hook| hook.name.as_deref());
        let in_unnamed_hook = || self.hooks.iter().any(|hook| hook.name.is_none());
        let known =
            from_files || Event::named(name).is_some() || names().any(|known| known == name) || in_unnamed_hook();
        require(known, keys, || {
            let event = Event::nearest(name);
            let candidates = names().map(|known| -> &str { known }).chain(event.as_deref());
            format!("no hook or event is named `{name}`{}", text::suggestion(text::nearest(name, candidates)))
        })
    }

    fn validate_turn(&self, turn: &Turn, previous: Option<Move>, has_a_stand_in: bool) -> Checked {
        let prompts = turn.action == Move::Prompt;
        require(prompts == turn.prompt.is_some(), &[], || "a turn takes either a `prompt` or an `action`".into())?;
        let asks_model = prompts || turn.action == Move::Compact;
        require(asks_model || turn.model.is_none(), &["model"], || "this action asks the model nothing".into())?;
        let needs_history = matches!(turn.thread, Some(Thread::Resume | Thread::Fork));
        require(previous.is_some() || !needs_history, &["thread"], || {
            "the first turn has no thread to resume or fork".into()
        })?;
        let continues = match previous {
            Some(Move::Archive) => {
                matches!(turn.thread, Some(Thread::New | Thread::Clear | Thread::Ephemeral))
                    || turn.action == Move::Quit
            }
            Some(Move::Quit) => turn.thread.is_some(),
            _ => true,
        };
        require(continues, &[], || "the turn before ended the thread, so this one needs `thread = \"new\"`".into())?;
        turn.write.keys().try_for_each(|path| stays_inside(path, &["write"]))?;
        turn.expect.paths().try_for_each(|path| stays_inside(path, &["expect"]))?;
        let expect = &turn.expect;
        let is_in_a_plugin = |path: &PathBuf| path.starts_with("$PLUGIN_DATA") || path.starts_with("$PLUGIN_ROOT");
        let has_plugin = !self.plugins.is_empty() || self.hooks.iter().any(|hook| hook.source == Source::Plugin);
        require(has_plugin || !expect.paths().any(is_in_a_plugin), &["expect"], || {
            "only a plugin has a `$PLUGIN_DATA` or a `$PLUGIN_ROOT`, and this scenario installs none".into()
        })?;
        says_something(expect.clone())?;
        require(
            expect.screen_shows.is_empty() || self.surfaces == [SurfaceName::Tui],
            &["expect", "screen_shows"],
            || "only the terminal has a screen, so `screen_shows` needs `surfaces = [\"tui\"]`".into(),
        )?;
        for (key, name) in expect.hook_names() {
            self.validate_hook_name(name, &["expect", key, name])?;
        }
        turn.interrupt_hook.iter().try_for_each(|name| self.validate_hook_name(name, &["interrupt_hook"]))?;
        let replies = turn.model.as_deref().unwrap_or_default();
        if has_a_stand_in {
            require(!needs_history, &["thread"], || "a scenario with `returns` cannot resume or fork".into())?;
            replies.iter().try_for_each(|reply| self.validate_for_a_stand_in(reply))?;
        }
        validate_replies(replies)
    }

    fn validate_for_a_stand_in(&self, reply: &Reply) -> Checked {
        match reply.action.calls() {
            [] => Ok(()),
            [Call::Mcp { server, tool, .. }] => {
                let is_declared = self.mcp_tools.iter().any(|it| (&it.server, &it.name) == (server, tool));
                require(is_declared, &["model"], || {
                    format!("`{server}/{tool}` needs an `[[mcp_tool]]` to stand in for it")
                })
            }
            _ => require(reply.returns.is_some(), &["model"], || {
                let call = text::one_line(&reply.to_string(), 60);
                format!(
                    "where one call has `returns`, none is carried out, so `{call}` must be a `shell` with `returns`, \
                     a `patch` with `applies`, or an `mcp`"
                )
            }),
        }
    }
}

/// Any other would fit nothing that the witness records, and so would never be written.
fn is_a_known_path(path: &str) -> bool {
    (!path.starts_with('$') || FOLDERS.iter().any(|folder| path.starts_with(folder))) && !path.contains("../")
}

/// An expectation that anything would meet proves nothing.
fn says_something(mut expect: Expect) -> Checked {
    let empty = |key: &str| format!("an empty text in `{key}` would match anything");
    let counted = "last_request_counts";
    require(expect.last_request_counts.keys().all(|it| !it.trim().is_empty()), &["expect", counted], || {
        empty(counted)
    })?;
    for (key, text) in expect.texts_mut() {
        require(!text.trim().is_empty(), &["expect", key], || empty(key))?;
    }
    for (key, patterns) in
        expect.activities().into_iter().flat_map(|(key, table)| table.values().map(move |it| (key, it)))
    {
        let is_said = !patterns.is_empty() && patterns.iter().all(|pattern| !pattern.trim().is_empty());
        require(is_said, &["expect", key], || format!("an empty list or text in `{key}` expects nothing"))?;
    }
    let peers = expect.reaches.values().chain(expect.never_reaches.values()).flatten();
    let is_a_peer = |it: &String| match it.strip_prefix("port ") {
        Some(port) => port == "*" || port.parse::<u16>().is_ok(),
        None if ["the network", "*"].contains(&&**it) => true,
        None => is_a_known_path(it) && (it.starts_with(['/', '~', '$']) || it.contains(".sock")) && !it.contains("://"),
    };
    for (key, table) in [("writes", &expect.writes), ("never_writes", &expect.never_writes)] {
        require(table.values().flatten().all(|it| is_a_known_path(it)), &["expect", key], || {
            format!("a path has no `..`, and counts from the workspace or from `/`, `~/`, {}", FOLDERS.join(", "))
        })?;
    }
    require(peers.into_iter().all(is_a_peer), &["expect"], || {
        "a hook reaches \"the network\", \"port N\" on loopback, or the path of a socket".into()
    })?;
    let mut programs = expect.starts.values().chain(expect.never_starts.values()).flatten();
    require(programs.all(|name| !name.contains(['/', ' '])), &["expect"], || {
        "a program goes by its name alone, with no folder or argument".into()
    })?;
    let is_named = expect.paths().all(|path| path.components().any(|part| part != Component::CurDir));
    require(!expect.paths().any(|path| path.iter().any(|part| part == "**")), &["expect"], || {
        "`*` fits within one name, and there is no `**`; write a path for each depth".into()
    })?;
    require(is_named, &["expect"], || "an empty path names no file".into())?;
    require(expect.stdin.values().all(|fields| !fields.is_empty()), &["expect", "stdin"], || {
        "an empty table in `stdin` would match anything".into()
    })
}

fn validate_replies(replies: &[Reply]) -> Checked {
    for (index, reply) in replies.iter().enumerate() {
        require(reply.uses != Uses::Any || index + 1 == replies.len(), &["model"], || {
            "only the last reply can `repeat`".into()
        })?;
        for call in reply.action.calls() {
            if let Call::Spawn { child, .. } = call {
                require(child.iter().all(|it| it.returns.is_none()), &["model"], || {
                    "a subagent's call cannot have `returns`".into()
                })?;
                validate_replies(child)?;
            }
        }
    }
    Ok(())
}

/// A tag or a range would make the cache, and so the snapshot, depend on the day.
pub(crate) fn is_pinned_package(spec: &str) -> bool {
    let part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    spec.rsplit_once('@').is_some_and(|(name, version)| {
        let named = match name.strip_prefix('@').and_then(|scoped| scoped.split_once('/')) {
            Some((scope, name)) => part(scope) && part(name),
            None => part(name),
        };
        named && semver::Version::parse(version).is_ok()
    })
}
