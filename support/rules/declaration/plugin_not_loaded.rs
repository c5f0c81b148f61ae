use crate::{domain::obstacle::PluginFlaw, rules::Cause};

rule! {
    /// A plugin's manifest or files keep Codex from loading its hooks.
    ///
    /// A path in the manifest must start with `./` and stay inside the plugin. Codex installs no symbolic link.
    id: "plugin-not-loaded",
    level: Error(NotLoaded),
    help: "correct the plugin's manifest",
    check: |evidence| super::not_loaded(&RULE, evidence),
}

pub(super) fn of(flaw: &PluginFlaw) -> Cause {
    match flaw {
        PluginFlaw::Unsupported => Cause::with("this release runs no hooks from plugins", "use a newer one"),
        PluginFlaw::InvalidManifest(error) => Cause::new(error),
        PluginFlaw::NotInPortableManifest => Cause::with(
            "with a plugin.json at the plugin's root, Codex loads only the hooks that this file names in \
             `extensions.\"com.openai\".hooks`",
            "name them there, as \"./hooks/hooks.json\"",
        ),
        PluginFlaw::PortableUnsupported => Cause::with(
            "this release loads no hook of a plugin that has a plugin.json at its root",
            "keep only .codex-plugin/plugin.json",
        ),
        PluginFlaw::PathsAndObjects => Cause::new("Codex takes paths or objects in a manifest's `hooks`, but not both"),
        PluginFlaw::EventsAtTopLevel => {
            Cause::new("in a manifest, the events must stand in a second \"hooks\" object inside `hooks`")
        }
        PluginFlaw::PathOutside { path, manifest } => Cause::with(
            format!("Codex ignores the path \"{path}\" in {manifest}"),
            "it must stay inside the plugin, without `..`",
        ),
        PluginFlaw::PathWithoutDot { path, manifest } => {
            Cause::with(format!("Codex ignores the path \"{path}\" in {manifest}"), "it must start with `./`")
        }
        PluginFlaw::MissingFile(namesake) => Cause {
            text: "the manifest names this file, and it is not there".into(),
            help: namesake
                .as_ref()
                .map(|it| format!("such a path counts from the plugin's root, so write \"./{}\"", it.display())),
        },
        PluginFlaw::LinkedFile => Cause::with(
            "the file is missing from the installed copy: Codex leaves out symbolic links",
            "ship the file itself",
        ),
        PluginFlaw::HoldsLink(link) => Cause::with(
            format!("this release loads no hook of a plugin that holds a symbolic link, such as {}", link.display()),
            "its links must become files",
        ),
    }
}
