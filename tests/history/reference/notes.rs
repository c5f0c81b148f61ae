//! The scenarios whose point an author should know. Each is told in its own `about`.

use hooktrace::{
    Event,
    internal::{self, Entry},
};
use semver::Version;

use super::layout::when;
use crate::compatibility::link;

pub const DECLARING: &[&str] = &[
    "sources/project_adds_to_user",
    "plugins/hook_runs_a_bundled_script",
    "trust/trusted_project_is_not_enough",
    "trust/new_timeout_loses_trust",
    "sources/unknown_top_level_key_drops_the_file",
    "sources/misspelt_event_is_ignored",
    "handlers/run_at_the_same_time",
    "reported/11_async_hook_runs_unreported",
];
pub const INPUT: &[&str] = &[
    "threads/ephemeral_thread_has_no_transcript",
    "process/runs_in_the_threads_folder",
    "process/gets_no_project_variable",
    "reported/05_unread_stdin_loses_the_block",
];
pub const OUTPUT: &[&str] =
    &["process/stderr_of_a_success_is_dropped", "session_start/long_context_is_cut", "handlers/on_failure_blocks"];
pub const TIMEOUTS: &[&str] = &["process/timeout_fails_open", "process/background_child_holds_the_hook"];
pub const MATCHERS: &[&str] = &[
    "matchers/wildcards_match_every_tool",
    "matchers/plain_name_must_be_exact",
    "matchers/regex_is_unanchored",
    "matchers/look_ahead_drops_the_group",
    "matchers/near_misses_never_match",
    "matchers/mcp_server_needs_a_regex",
    "tools/other_tools_can_be_blocked",
    "models/spawn_agent_has_another_name",
];

pub fn of(event: Event) -> &'static [&'static str] {
    match event {
        Event::SessionStart => &[
            "session_start/continue_false_ends_the_first_turn",
            "reported/14_exit_1_hides_the_cause",
            "threads/resume_keeps_the_old_context",
            "subagent_start/takes_the_place_of_session_start",
        ],
        Event::UserPromptSubmit => &["threads/steer_fires_user_prompt_submit", "threads/blocked_steer_ends_the_turn"],
        Event::PreModelRequest => &["pre_model_request/fires_for_compaction"],
        Event::PostModelRequest => {
            &["post_model_request/reports_a_failed_request", "post_model_request/reports_a_cancelled_request"]
        }
        Event::PreToolUse => &[
            "tools/guard_blocks_a_patch",
            "tools/heredoc_patch_fires_both_tools",
            "tools/workdir_is_told_to_hooks",
            "tools/mcp_arguments_can_be_rewritten",
            "handlers/deny_beats_a_rewrite",
            "tools/typed_input_passes_every_guard",
        ],
        Event::PermissionRequest => &[
            "permission_request/is_silent_when_nobody_is_asked",
            "permission_request/escalation_carries_its_justification",
            "permission_request/exit_2_beats_an_allow",
        ],
        Event::PostToolUse => &[
            "post_tool_use/fires_after_a_failing_command",
            "tools/failed_patch_skips_post_tool_use",
            "tools/mcp_error_skips_post_tool_use",
            "reported/18_code_mode_keeps_a_stopped_output",
        ],
        Event::PreCompact => &["pre_compact/continue_false_interrupts_the_turn", "pre_compact/waits_for_the_next_turn"],
        Event::PostCompact => &["post_compact/is_skipped_when_compaction_fails"],
        Event::SubagentStart => &["subagent_start/context_reaches_only_the_child"],
        Event::SubagentStop => {
            &["subagent_stop/block_continues_the_child", "subagent_stop/is_skipped_when_the_child_fails"]
        }
        Event::Stop => &[
            "reported/15_stop_loop_never_ends",
            "stop/active_flag_resets_each_turn",
            "threads/interrupt_skips_stop",
            "threads/server_error_skips_stop",
        ],
        Event::Interrupt => &["interrupt/fires_when_an_approval_is_cancelled"],
        Event::SessionEnd => {
            &["session_end/output_is_ignored", "session_end/timeout_is_capped", "exec/session_end_follows_every_turn"]
        }
        _ => &[],
    }
}

/// Each link names those of `releases` on which its scenario runs.
pub fn list(names: &[&str], catalogue: &[Entry], releases: &[Version]) -> String {
    let item = |name: &&str| {
        let entry = catalogue.iter().find(|it| it.name == *name).unwrap_or_else(|| panic!("no scenario is {name}"));
        let applying: Vec<_> =
            releases.iter().filter(|it| internal::applies_to(&entry.scenario, it)).cloned().collect();
        let about = internal::about(&entry.scenario);
        // The link takes the place of an issue's number.
        let about = about.rsplit_once(" (").filter(|(_, end)| end.contains('#')).map_or(about, |(start, _)| start);
        format!("- {} ({}).\n", about.trim_end_matches('.'), link(&when(&applying, releases), name))
    };
    names.iter().map(item).collect()
}
