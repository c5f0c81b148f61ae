//! What the source and the files made from it must be like. These tests need no Codex.

use std::{env, fs, path::PathBuf};

use regex::Regex;
use walkdir::WalkDir;

/// Each may import from those before it.
const LAYERS: [&str; 15] = [
    "domain",
    "spec",
    "os",
    "scenario",
    "inventory",
    "model",
    "sandbox",
    "observer",
    "codex",
    "trace",
    "engine",
    "rules",
    "report",
    "workflows",
    "cli",
];

fn root() -> PathBuf {
    env::var_os("CARGO_MANIFEST_DIR").map_or(env!("CARGO_MANIFEST_DIR").into(), PathBuf::from)
}

/// Each match of `pattern` in the code of a folder of `support/`, but for its tests and comments.
fn found(folder: &str, pattern: &str) -> Vec<String> {
    let (pattern, mut found) = (Regex::new(pattern).unwrap(), Vec::new());
    let files = WalkDir::new(root().join("support").join(folder)).into_iter();
    for file in files.filter_entry(|entry| !entry.file_name().to_string_lossy().contains("tests")) {
        let path = file.unwrap().into_path();
        if path.extension().is_some_and(|end| end == "rs") {
            let source = fs::read_to_string(&path).unwrap();
            let lines = source.lines().take_while(|line| *line != "mod tests {");
            let code = lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
            found.extend(pattern.find_iter(&code).map(|it| format!("{}: {}", path.display(), it.as_str().trim())));
        }
    }
    found
}

fn imports(folder: &str, others: &[&str]) -> Vec<String> {
    let others = others.join("|");
    found(folder, &format!(r"crate::\{{?({others})\b|use crate::\{{[^;]*\n    ({others})\b"))
}

#[test]
fn a_layer_imports_only_from_those_before_it() {
    assert!(!imports("rules", &["domain"]).is_empty(), "the search finds nothing");
    let upward = (1..LAYERS.len()).flat_map(|next| imports(LAYERS[next - 1], &LAYERS[next..]));
    assert_eq!(upward.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn auth_stands_apart() {
    assert_eq!(imports("auth", &LAYERS), [""; 0]);
}

#[test]
fn a_verdict_rests_on_nothing_but_the_journal() {
    let effects = r"\b(fs|env|process|thread)::[a-z_]+\(|::now\(|\.(exists|is_file|is_dir|canonicalize)\(\)";
    assert!(!found("engine", effects).is_empty(), "the search finds nothing");
    for layer in ["spec", "trace", "rules"] {
        assert_eq!(imports(layer, &["os", "inventory", "model", "observer", "sandbox", "codex", "engine"]), [""; 0]);
        assert_eq!(found(layer, effects), [""; 0]);
    }
    assert_eq!(imports("report", &["engine", "codex"]), [""; 0]);
}

#[test]
fn no_release_number_stands_outside_spec() {
    // An error may give one as an example of the form.
    let numbers = |layer: &&str| {
        found(layer, r".*(\b0\.1\d\d\b|\.minor\b *[<>=]).*")
            .into_iter()
            .filter(|line| !line.contains("as in") && !line.contains("such as"))
    };
    assert!(!found("spec", r"\.minor\b").is_empty(), "the search finds nothing");
    assert_eq!(LAYERS.iter().filter(|layer| **layer != "spec").flat_map(numbers).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_page_of_rules_is_current() {
    let (file, page) = (root().join("docs/rules.md"), hooktrace::internal::rules_manual());
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&file, &page).unwrap();
    }
    assert!(fs::read_to_string(file).unwrap() == page, "run `UPDATE_DOCS=1 cargo nextest run --test source`");
}

#[test]
fn each_rule_file_is_in_its_folders_list() {
    let declared = found("rules", r"(?m)^    id: .*").len();
    assert_eq!(hooktrace::internal::rules_manual().matches("\n### ").count(), declared);
}

#[test]
fn unsafe_code_and_platform_switches_stay_in_os() {
    let pattern = r"\bunsafe |target_os";
    assert!(!found("os", pattern).is_empty(), "the search finds nothing");
    let others = LAYERS.iter().filter(|layer| **layer != "os").flat_map(|layer| found(layer, pattern));
    assert_eq!(others.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_json_schema_is_current() {
    let printed = assert_cmd::cargo::cargo_bin_cmd!("hooktrace").arg("schema").assert().success();
    let (file, schema) = (root().join("docs/scenario.schema.json"), &printed.get_output().stdout);
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&file, schema).unwrap();
    }
    let parse = |bytes: &[u8]| serde_json::from_slice::<serde_json::Value>(bytes).unwrap();
    assert!(parse(&fs::read(file).unwrap()) == parse(schema), "run `UPDATE_DOCS=1 cargo nextest run --test source`");
}
