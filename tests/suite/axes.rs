//! Which models and surfaces the catalogue runs on. `HOOKTRACE_AXES` is `sample` (the default), `none`, `all`,
//! or a list such as `default,exec,default+tui`.

use std::env;

use hooktrace::internal::{self, Axis, Entry, Target};
use libtest_mimic::Failed;

const ALL: &str = "default,exec,tui";
/// One scenario for each way in which a surface or a model could go wrong.
const SAMPLE: [&str; 10] = [
    "handlers/deny_beats_a_rewrite",
    "interrupt/stdin_payload",
    "permission_request/deny_refuses_the_command",
    "post_tool_use/block_replaces_the_output",
    "pre_tool_use/exit_2_blocks_the_command",
    "stop/block_continues_the_turn",
    "threads/resume_keeps_the_old_context",
    "tools/guard_blocks_a_patch",
    "tools/guard_covers_a_subagent",
    "tools/mcp_call_fires_tool_hooks",
];

pub struct Selection {
    axes: Vec<Axis>,
    /// A few scenarios, on the newest selected release alone.
    is_a_sample: bool,
}

impl Selection {
    pub fn from_environment() -> Result<Self, Failed> {
        let chosen = env::var("HOOKTRACE_AXES").unwrap_or_default().trim().to_lowercase();
        let (list, is_a_sample) = match &*chosen {
            "" | "sample" => (ALL, true),
            "all" => (ALL, false),
            "none" => ("", false),
            list => (list, false),
        };
        let axes =
            list.split(',').filter(|name| !name.is_empty()).map(str::parse).collect::<Result<_, hooktrace::Error>>()?;
        Ok(Self { axes, is_a_sample })
    }

    pub fn runs(&self, entry: &Entry, targets: &[Target]) -> Vec<(Target, Axis)> {
        let mut runs = Vec::new();
        for (index, target) in targets.iter().enumerate() {
            let is_included = !self.is_a_sample || (index + 1 == targets.len() && SAMPLE.contains(&&*entry.name));
            let asked = [Axis::default()].into_iter().chain(self.axes.iter().filter(|_| is_included).cloned());
            let mut axes: Vec<_> = asked.flat_map(|axis| internal::axes(&entry.scenario, &axis)).collect();
            axes.sort();
            axes.dedup();
            runs.extend(axes.into_iter().map(|axis| (target.clone(), axis)));
        }
        runs
    }
}
