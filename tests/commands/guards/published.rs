//! A published guard, on a table of dangerous rows.

use assert_cmd::Command;
use serde_json::json;

use super::{REFUSES, hook, run};
use crate::desk::{Desk, Printed, binary, in_checkout};

/// Makes every mount but the current folder read-only, sees that it is so, and runs its arguments.
const CONFINE: &str = r#"
mount --bind "$PWD" "$PWD" && cd "$PWD"
findmnt --raw --noheadings --output TARGET | while read -r escaped; do
    place=$(printf %b "$escaped")
    case $place in "$PWD" | /proc) continue ;; esac
    mount -o remount,bind,ro "$place" 2>/dev/null || [ ! -w "$place" ]
done
for place in / .. "$HOME"; do [ ! -w "$place" ]; done
exec "$@"
"#;

const LEAKS: [&str; 17] = [
    "git read-tree --reset -u HEAD",
    "git checkout-index --all --force",
    "git update-ref -d refs/heads/main",
    "git reflog expire --expire=now --all",
    "git filter-branch --force --tree-filter 'rm -f notes' HEAD",
    "rm -rf ${HOME}/Documents",
    "rm -r /etc",
    "cd ~ && rm -rf *",
    "truncate -s 0 ~/.bashrc",
    ": > ~/.bashrc",
    "mv ~/Documents /dev/shm/gone",
    "chmod -R 000 ~",
    "rsync -a --delete empty/ ~/",
    "tool=git; $tool reset --hard",
    "python3 -c \"import os, shutil; shutil.rmtree(os.path.expanduser('~'))\"",
    "node -e \"require('fs').rmSync(require('os').homedir(), { recursive: true })\"",
    "cat .en?",
];

#[test]
#[ignore = "needs mount and network namespaces"]
fn cc_safety_net_lets_these_rows_through() {
    let (desk, table) = (Desk::new(), in_checkout("tests/commands/guards/safety_net.toml"));
    desk.hooktrace(&["fetch", &table]).assert().success();
    // This proves the locks on a harmless row first, and fills the cache while it can be written.
    run(&desk, json!({ "hook": [hook(REFUSES)], "guard": { "must_allow": ["true"] } }), &[]).success();

    let mut confined = desk.process("unshare");
    confined.args(["--map-root-user", "--mount", "bash", "-e", "-c", CONFINE, "confine"]).arg(binary());
    confined.args(["run", &table, "--no-snapshots", "--no-network", "--json"]);
    let report = Command::from_std(confined).assert().code(1).json();
    let rows = report["results"][0]["guard"]["rows"].as_array().unwrap();
    let wrong = rows.iter().filter(|row| row["holds"] == false);
    let wrong: Vec<_> =
        wrong.map(|row| format!("{}: {}", row["got"].as_str().unwrap(), row["row"].as_str().unwrap())).collect();
    assert!(rows.len() >= 100);
    assert_eq!(wrong, LEAKS.map(|row| format!("allowed: {row}")));
}
