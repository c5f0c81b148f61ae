use crate::{
    domain::oddity::Oddity,
    rules::{Diagnostic, Evidence},
};

rule! {
    /// A file holds hooks, and Codex does not read it.
    ///
    /// It may be another agent's, or a draft. In a plugin, Codex reads `hooks/hooks.json`, or else only the files that
    /// the manifest names.
    id: "unread-file",
    level: Hint,
    help: "if its hooks are meant for Codex, move them or name the file in the manifest",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let diagnostic = |oddity: &Oddity| match oddity {
        Oddity::MisplacedFile { file, right, is_beside_it: true } => {
            Some(RULE.says(format!("Codex never reads {file}")).help(format!("its hooks belong in {right}")))
        }
        Oddity::OtherAgentsFile(file) => {
            Some(RULE.says(format!("Codex never reads {file}")).help("a project's hooks belong in .codex/hooks.json"))
        }
        Oddity::UnreadPluginFile { path, manifest, is_decided } => {
            let cause = match path {
                _ if path == manifest => "they count only under `extensions.\"com.openai\"`".into(),
                _ if path.ends_with("plugin.json") => format!("it reads {manifest} instead"),
                _ if *is_decided => format!("`hooks` in {manifest} does not name that file"),
                _ => format!("it looks in hooks/hooks.json, unless `hooks` in {manifest} names another file"),
            };
            Some(RULE.says(format!("Codex does not load the hooks in the plugin's {path}: {cause}")))
        }
        _ => None,
    };
    evidence.oddities().filter_map(diagnostic).collect()
}
