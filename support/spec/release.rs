//! What each release of Codex has.

use std::fmt;

use semver::Version;

use crate::domain::{axis::SurfaceName, event::Event, handler::HandlerKind};

/// A release, as far as its behaviour goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Release {
    pub(super) minor: u64,
}

macro_rules! features {
    ($($(#[$doc:meta])* $name:ident = $minor:literal,)*) => {
        /// Something that Codex has from one release on.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Feature {
            $($(#[$doc])* $name,)*
        }

        impl Feature {
            pub fn since(self) -> Release {
                match self {
                    $(Self::$name => Release { minor: $minor },)*
                }
            }
        }
    };
}

// Each number is the first release on which the new way was seen, or the one after the last that lacked it.
features! {
    // Declaring hooks.
    /// Before, hooks ran only with `features.codex_hooks`.
    HooksOnByDefault = 124,
    TomlHooks = 124,
    /// Before, even a plain name was a regular expression.
    ExactMatchers = 124,
    /// The `hooks/list` request.
    HooksList = 128,
    /// `features.hooks` is the switch, and `features.codex_hooks` only its old name.
    HooksSwitch = 129,
    /// An unknown top-level key drops the whole hooks.json.
    StrictHooksFile = 140,
    HooksFileDescription = 143,
    AsyncHooks = 148,
    McpToolHooks = 148,
    /// The field `additionalContextLimit`.
    ContextLimit = 148,
    ContextLimitOnMcpHooks = 173,
    OnFailure = 173,

    // Trust, projects, profiles and policies.
    /// A project's hooks load only once the user has been asked about the project.
    ProjectTrust = 122,
    /// Before, Codex made an untrusted project trusted as it started.
    ProjectDistrust = 124,
    Trust = 129,
    /// The flag that bypasses trust. At first nothing acts on it.
    BypassFlag = 131,
    /// And so in the terminal, which is built on it.
    BypassInAppServer = 135,
    BypassInExec = 141,
    /// A linked git worktree gets its hooks from the main checkout.
    WorktreeHooks = 131,
    /// `allow_managed_hooks_only`.
    ManagedOnly = 131,
    /// A hook in requirements.toml that cannot load keeps Codex from opening a thread.
    RequiredManagedHooks = 148,
    /// A profile is a file of its own, and no table in config.toml.
    ProfileFiles = 134,
    /// Before, a profile's file made each hook of the user's hooks.json run twice.
    SingleRunUnderProfile = 140,

    // Plugins.
    PluginHooks = 128,
    /// config.toml can switch off one MCP server of a plugin.
    PluginServerSwitch = 129,
    /// `codex plugin add`. Before, only a request to app-server installed one.
    PluginCommand = 131,
    PluginHooksOnByDefault = 131,
    /// `features.plugin_hooks` has no effect any more.
    PluginHooksAlwaysOn = 139,
    /// A manifest's `skills` can be more than one path.
    ManifestSkillLists = 139,
    ManifestInlineServers = 142,
    DottedPluginNames = 148,
    /// A root `plugin.json` and `.cursor-plugin/plugin.json` are read.
    PortableManifests = 148,
    /// Trust covers all of a plugin's files, and none of them may be a link.
    PluginContentTrust = 164,
    PortableManifestHooks = 173,

    // A hook's output.
    /// The error for exit 2 without a reason names the event.
    NamedMissingReason = 115,
    ContextBeforeCalls = 129,
    /// `updatedInput`.
    Rewrites = 131,
    /// Exit 2 after a call is `blocked`, where it was `completed`.
    BlockedAfterCalls = 141,
    /// Before, a hook that exited without reading its input could fail with a broken pipe.
    UnreadStdin = 146,

    /// A hook starts in a session of its own, and so cannot open `/dev/tty`.
    DetachedHooks = 155,

    // Tools and models.
    McpNamespaces = 121,
    HooksForPatchesAndMcp = 124,
    /// It knows `gpt-5.5`.
    NewerClassicModel = 130,
    SubagentNamespace = 133,
    HooksForAllTools = 135,
    ShortMcpNamespaces = 135,
    /// Hooks see the subagent tools of the default model under `collaboration…`.
    CollaborationTools = 144,
    /// `update_plan` is offered only with a setting.
    OptInPlanTool = 152,
    /// `features.unified_exec_tty = false` leaves no shell to type into.
    TtySwitch = 154,
    UnboundedRetries = 155,
    GoalsNamespace = 173,
    /// The patch hooks are asked about a patch in a shell command too.
    HooksForHeredocPatches = 173,

    // The sources of SessionStart.
    ClearSource = 120,
    CompactSource = 133,
    ForkSource = 155,

    // Surfaces.
    /// `environments.toml` can hand commands and patches to an exec server.
    ExecServer = 131,
    /// The terminal's title tells when it is ready for a prompt.
    TerminalTitle = 117,
    /// The terminal logs the start of a command.
    TerminalCallLog = 125,
    TerminalArchive = 136,
    ExecFork = 148,
    /// `codex exec` keeps the configured approval policy.
    ExecApprovals = 173,
}

impl Release {
    pub fn of(version: &Version) -> Self {
        Self { minor: if version.major == 0 { version.minor } else { u64::MAX } }
    }

    pub fn has(self, feature: Feature) -> bool {
        self >= feature.since()
    }

    pub fn has_event(self, event: Event) -> bool {
        self >= event.spec().since
    }

    pub fn has_handler_type(self, kind: &HandlerKind) -> bool {
        match kind {
            HandlerKind::Command | HandlerKind::Prompt | HandlerKind::Agent => true,
            HandlerKind::McpTool => self.has(Feature::McpToolHooks),
            HandlerKind::Other(_) => false,
        }
    }

    /// Whether it reads a field that handlers have not always had.
    pub fn reads_field(self, kind: &HandlerKind, field: &str) -> bool {
        match field {
            "additionalContextLimit" if *kind == HandlerKind::McpTool => self.has(Feature::ContextLimitOnMcpHooks),
            "additionalContextLimit" => self.has(Feature::ContextLimit),
            "onFailure" => self.has(Feature::OnFailure),
            _ => true,
        }
    }

    pub fn accepts_top_level_key(self, key: &str) -> bool {
        key == "hooks"
            || !self.has(Feature::StrictHooksFile)
            || (key == "description" && self.has(Feature::HooksFileDescription))
    }

    /// Whether hooks without trust run when Codex is told to bypass it.
    pub fn bypasses_trust(self, surface: SurfaceName) -> bool {
        self.has(match surface {
            SurfaceName::AppServer | SurfaceName::Tui => Feature::BypassInAppServer,
            SurfaceName::Exec => Feature::BypassInExec,
        })
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "0.{}.0", self.minor)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn release(version: &str) -> Release {
        Release::of(&version.parse().unwrap())
    }

    #[rstest]
    #[case("0.128.9", false)]
    #[case("0.129.0-alpha.1", true)]
    #[case("0.129.0", true)]
    #[case("1.0.0", true)]
    fn a_feature_is_there_from_its_release_on(#[case] version: &str, #[case] expected: bool) {
        assert_eq!(release(version).has(Feature::Trust), expected);
    }

    #[rstest]
    #[case("0.139.0", [true, true, true])]
    #[case("0.140.0", [true, false, false])]
    #[case("0.143.0", [true, true, false])]
    fn top_level_keys_come_and_go(#[case] version: &str, #[case] expected: [bool; 3]) {
        assert_eq!(
            ["hooks", "description", "$schema"].map(|key| release(version).accepts_top_level_key(key)),
            expected
        );
    }

    #[test]
    fn a_context_limit_is_read_on_commands_before_it_is_on_mcp_hooks() {
        let reads = |(version, kind)| release(version).reads_field(&kind, "additionalContextLimit");
        let cases =
            [("0.147.0", HandlerKind::Command), ("0.148.0", HandlerKind::Command), ("0.148.0", HandlerKind::McpTool)];
        assert_eq!(cases.map(reads), [false, true, false]);
    }

    #[test]
    fn each_surface_learns_to_bypass_trust_in_its_own_time() {
        let surfaces = [SurfaceName::AppServer, SurfaceName::Tui, SurfaceName::Exec];
        assert_eq!(surfaces.map(|surface| release("0.135.0").bypasses_trust(surface)), [true, true, false]);
    }
}
