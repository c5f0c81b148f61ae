//! The table of Codex's tools, under the names by which hooks see them.

use super::{Feature, Release};
use crate::domain::{call::Call, matcher};

/// A tool's own name, which a hook gets on stdin, and then the others that a matcher can use.
pub(crate) type Names = &'static [&'static str];

pub(crate) const SHELL: Names = &["Bash"];
pub(crate) const PATCH: Names = &["apply_patch", "Edit", "Write"];
pub(crate) const IMAGE: Names = &["view_image"];
pub(crate) const PLAN: Names = &["update_plan"];
pub(crate) const CREATE_GOAL: Names = &["create_goal"];
pub(crate) const GET_GOAL: Names = &["get_goal"];
pub(crate) const UPDATE_GOAL: Names = &["update_goal"];
/// Under the classic models.
pub(crate) const SPAWN: Names = &["spawn_agent", "Agent"];
pub(crate) const WAIT: Names = &["multi_agent_v1wait_agent"];
/// Under the newer models.
pub(crate) const NEWER_SPAWN: Names = &["collaborationspawn_agent"];
pub(crate) const NEWER_WAIT: Names = &["collaborationwait_agent"];

/// On some release and model. There can be more.
const ALL: &[Names] = &[
    SHELL,
    PATCH,
    IMAGE,
    PLAN,
    CREATE_GOAL,
    GET_GOAL,
    UPDATE_GOAL,
    SPAWN,
    WAIT,
    NEWER_SPAWN,
    NEWER_WAIT,
    &["request_user_input"],
    &["multi_agent_v1close_agent"],
    &["multi_agent_v1send_input"],
    &["multi_agent_v1resume_agent"],
    &["collaborationsend_message"],
    &["collaborationfollowup_task"],
    &["collaborationinterrupt_agent"],
    &["collaborationlist_agents"],
];

/// The model calls the shell by these names, and hooks never see them.
pub(crate) const SHELL_CALLS: &[&str] = &["exec_command", "shell", "shell_command", "local_shell", "unified_exec"];
/// More than Codex keeps of any output.
pub(crate) const WHOLE_OUTPUT_TOKENS: u64 = 1_000_000;
/// Typed input and code-mode scripts, about which Codex asks no hook.
pub(crate) const UNHOOKED: &[&str] = &["write_stdin", "exec"];
/// Tools of Claude Code that Codex does not have.
pub(crate) const FOREIGN: &[&str] = &[
    "Read",
    "Grep",
    "Glob",
    "MultiEdit",
    "NotebookEdit",
    "WebFetch",
    "WebSearch",
    "TodoWrite",
    "Task",
    "Skill",
    "PowerShell",
    "ExitPlanMode",
    "EnterPlanMode",
    "AskUserQuestion",
];
/// The built-in MCP server of ChatGPT's connectors. It comes with a login, and no config can declare it.
pub(crate) const CONNECTORS: &str = "codex_apps";
/// What [`Feature::OptInPlanTool`] asks for.
pub(crate) const PLAN_SETTING: &str = "tools.update_plan.enabled=true";

pub(crate) fn all_names() -> Vec<&'static str> {
    ALL.concat()
}

/// The names by which a matcher can pick the tool that a hook gets as `name`.
pub(crate) fn names_of(name: &str) -> Vec<&str> {
    ALL.iter().find(|names| names[0] == name).map_or(vec![name], |names| names.to_vec())
}

/// The names by which a matcher can pick `call`. Those of the subagent tools depend on the model, and are left out.
pub(crate) fn matcher_names(release: Release, call: &Call) -> Vec<String> {
    let owned = |names: &[&str]| names.iter().map(|&name| name.into()).collect();
    match call {
        Call::Patch { heredoc: true, .. } if release.has(Feature::HooksForHeredocPatches) => {
            owned(&[SHELL, PATCH].concat())
        }
        _ if call.is_shell() => owned(SHELL),
        Call::Patch { .. } if release.has(Feature::HooksForPatchesAndMcp) => owned(PATCH),
        Call::Mcp { server, tool, .. } if release.has(Feature::HooksForPatchesAndMcp) => {
            vec![matcher::mcp_name(server, tool)]
        }
        Call::Tool { name, .. } if release.has(Feature::HooksForAllTools) && !UNHOOKED.contains(&name.as_str()) => {
            vec![name.clone()]
        }
        _ => Vec::new(),
    }
}

/// The namespace in which `release` offers one of its own tools to the model.
pub(crate) fn namespace_of(release: Release, tool: &str) -> Option<&'static str> {
    let (namespace, feature) = match tool {
        "spawn_agent" | "wait_agent" | "close_agent" | "send_input" | "resume_agent" => {
            ("multi_agent_v1", Feature::SubagentNamespace)
        }
        "create_goal" | "get_goal" | "update_goal" => ("goals", Feature::GoalsNamespace),
        _ => return None,
    };
    release.has(feature).then_some(namespace)
}

/// The namespace and name under which the model calls an MCP tool.
pub(crate) fn mcp_call(release: Release, server: &str, tool: &str) -> (Option<String>, String) {
    let (server, tool) = (matcher::mcp_part(server), matcher::mcp_part(tool));
    if release.has(Feature::ShortMcpNamespaces) {
        (Some(format!("mcp__{server}")), tool)
    } else if release.has(Feature::McpNamespaces) {
        (Some(format!("mcp__{server}__")), tool)
    } else {
        (None, format!("mcp__{server}__{tool}"))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn patch(heredoc: bool) -> Call {
        Call::Patch { patch: String::new(), heredoc }
    }

    fn tool(name: &str) -> Call {
        Call::Tool { name: name.into(), namespace: None, args: json!({}) }
    }

    fn mcp() -> Call {
        Call::Mcp { server: "my-notes".into(), tool: "save".into(), args: json!({}) }
    }

    #[rstest]
    #[case(117, Call::shell("ls"), "Bash")]
    #[case(123, patch(false), "")]
    #[case(124, patch(false), "apply_patch Edit Write")]
    #[case(172, patch(true), "Bash")]
    #[case(173, patch(true), "Bash apply_patch Edit Write")]
    #[case(123, mcp(), "")]
    #[case(124, mcp(), "mcp__my_notes__save")]
    #[case(134, tool("view_image"), "")]
    #[case(135, tool("view_image"), "view_image")]
    #[case(177, tool("write_stdin"), "")]
    fn hooks_see_more_calls_on_newer_releases(#[case] minor: u64, #[case] call: Call, #[case] names: &str) {
        assert_eq!(matcher_names(Release { minor }, &call).join(" "), names);
    }

    #[rstest]
    #[case(120, None, "mcp__a__b")]
    #[case(121, Some("mcp__a__"), "b")]
    #[case(135, Some("mcp__a"), "b")]
    fn an_mcp_tool_moves_into_a_namespace(#[case] minor: u64, #[case] namespace: Option<&str>, #[case] name: &str) {
        assert_eq!(mcp_call(Release { minor }, "a", "b"), (namespace.map(Into::into), name.into()));
    }

    #[test]
    fn own_tools_move_into_namespaces() {
        let on = |minor| ["wait_agent", "get_goal", "view_image"].map(|tool| namespace_of(Release { minor }, tool));
        assert_eq!(on(133), [Some("multi_agent_v1"), None, None]);
        assert_eq!(on(173), [Some("multi_agent_v1"), Some("goals"), None]);
    }

    #[test]
    fn a_tool_is_known_by_its_aliases_too() {
        assert_eq!([names_of("spawn_agent"), names_of("new")], [vec!["spawn_agent", "Agent"], vec!["new"]]);
    }
}
