//! Whatever a run does to its copy of a project or a home, the user's files stay as they were.

use std::{collections::BTreeMap, fs, path::PathBuf, time::SystemTime};

use assert_cmd::{Command, assert::Assert};
use predicates::str::contains;
use rstest::rstest;
use walkdir::WalkDir;

use crate::desk::Desk;

/// Shell code that every script here starts with.
const PRELUDE: &str = r#"
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_COUNT=3 GIT_CONFIG_KEY_0=user.name GIT_CONFIG_VALUE_0=user \
    GIT_CONFIG_KEY_1=user.email GIT_CONFIG_VALUE_1=user@example.invalid \
    GIT_CONFIG_KEY_2=protocol.file.allow GIT_CONFIG_VALUE_2=always
repository() { git init -qb main "$1"; echo first >"$1/file"; git -C "$1" add .; git -C "$1" commit -qm first; }
"#;

/// Proves that the copy is a clean checkout of `$BRANCH` with its history, then changes it.
const COMMIT: &str = r#"
test "$(git branch --show-current)" = "$BRANCH"
test "$(git log --format=%s | tail -1)" = first
test "$(git rev-parse --show-toplevel)" = "$PWD"
test -z "$(git status --porcelain)"
echo second >file; git commit -qam second; git checkout -q HEAD~ -- file; git stash -q
git worktree repair; git gc -q
test "$(git log -1 --format=%s)" = second
"#;

/// Each file, folder and link of the user's, with its content and the time of its last change.
fn state(desk: &Desk) -> BTreeMap<PathBuf, (SystemTime, Option<Vec<u8>>)> {
    let entries = WalkDir::new(desk.path("user")).into_iter().map(Result::unwrap);
    let state = |entry: &walkdir::DirEntry| {
        let content = entry.file_type().is_file().then(|| fs::read(entry.path()).unwrap());
        (entry.metadata().unwrap().modified().unwrap(), content)
    };
    entries.map(|entry| (entry.path().to_owned(), state(&entry))).collect()
}

const HOOK: &str = "hook = [{ event = 'Stop', command = 'cat >/dev/null' }]";

/// Makes the user's files with `make`, runs hooktrace, and checks that they are unchanged.
#[track_caller]
fn run_harmlessly(desk: &Desk, make: &str, arguments: &[&str]) -> Assert {
    let make = format!("{PRELUDE}mkdir user; cd user; {make}");
    Command::from_std(desk.process("bash")).args(["-ec", &make]).assert().success();

    let before = state(desk);
    let ran = desk.hooktrace_with_access(arguments).assert();
    let after = state(desk);

    let changed: Vec<_> =
        before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path)).collect();
    assert!(changed.is_empty(), "{changed:#?}");
    ran
}

/// Runs `script` in a copy of the `project` that `make` makes.
#[track_caller]
fn run_on_copy(make: &str, script: &str) -> Assert {
    let (desk, setup) = (Desk::new(), toml::Value::from(format!("{PRELUDE}set -x; {script}")));
    desk.write("a.toml", format!("project = 'user/project'\nsetup = {setup}\n{HOOK}\nturn = [{{ prompt = 'Hi.' }}]"));
    run_harmlessly(&desk, make, &["run", "a.toml", "--no-snapshots"])
}

#[rstest]
#[case::linked_worktree("repository main; git -C main worktree add -qb feature ../project", "feature")]
#[case::worktree_of_a_bare_repository(
    "repository seed; git clone -q --bare seed bare; git -C bare worktree add -qb feature ../project",
    "feature"
)]
#[case::main_checkout_of_a_worktree("repository project; git -C project worktree add -q ../other", "main")]
#[case::separate_git_folder("repository project; git -C project init -q --separate-git-dir ../store", "main")]
#[case::git_is_a_link("repository project; mv project/.git store; ln -s \"$PWD/store\" project/.git", "main")]
#[case::parts_of_git_are_links(
    "repository project; mkdir store; for part in refs objects config logs; do
        mv project/.git/$part store; ln -s ../../store/$part project/.git; done",
    "main"
)]
#[case::core_worktree("repository project; git -C project config core.worktree \"$PWD/project\"", "main")]
#[case::core_worktree_of_one_worktree(
    "repository main; git -C main worktree add -qb feature ../project; cd project
    git config extensions.worktreeConfig true; git config --worktree core.worktree \"$PWD\"",
    "feature"
)]
#[case::borrowed_objects("repository a; git clone -qs a b; git clone -qs b project", "main")]
#[case::a_submodule_itself(
    "repository sub; repository top; git -C top submodule -q add ../sub; ln -s top/sub project",
    "main"
)]
fn a_commit_stays_in_the_copy(#[case] make: &str, #[case] branch: &str) {
    run_on_copy(make, &format!("BRANCH={branch}; {COMMIT}")).success();
}

#[rstest]
#[case::submodule("repository sub; repository project; git -C project submodule -q add ../sub inner", "main")]
#[case::submodule_by_absolute_paths(
    "repository sub; repository project; cd project; git submodule -q add ../sub inner
    echo \"gitdir: $PWD/.git/modules/inner\" >inner/.git; git -C inner config core.worktree \"$PWD/inner\"",
    "main"
)]
#[case::submodule_of_a_linked_worktree(
    "repository sub; repository main; git -C main worktree add -q ../project; git -C project submodule -q add ../sub inner",
    "main"
)]
#[case::worktree_inside_its_checkout("repository project; git -C project worktree add -q inner", "inner")]
#[case::link_to_a_worktree(
    "repository main; git -C main worktree add -q ../tree; mkdir project; ln -s ../tree project/inner",
    "tree"
)]
fn a_commit_in_an_inner_repository_stays_in_the_copy(#[case] make: &str, #[case] branch: &str) {
    run_on_copy(make, &format!("cd -P inner; BRANCH={branch}; {COMMIT}")).success();
}

#[rstest]
#[case::by_url("", "git push")]
#[case::by_push_url("git config remote.origin.pushurl \"$REMOTE\"", "git push")]
#[case::by_a_rewritten_url(
    "git config \"url.$REMOTE.pushInsteadOf\" short:; git config remote.origin.url short:",
    "git push"
)]
#[case::by_an_included_file(
    "git config -f ../extra remote.origin.pushurl \"$REMOTE\"; git config include.path \"$PWD/../extra\"",
    "git push"
)]
#[case::by_the_branch(
    "git remote remove origin; git config branch.main.remote \"$REMOTE\"",
    "git -c push.default=current push"
)]
#[case::by_address("", "git push \"$(git remote get-url origin)\" main")]
fn a_push_succeeds_and_reaches_no_remote(#[case] configure: &str, #[case] push: &str) {
    let make = format!(
        "repository seed; REMOTE=$PWD/remote; git clone -q --bare seed remote; git clone -q remote project; cd project
        git config alias.odd 'a \"b\" \\c #d'; {configure}"
    );
    let script =
        format!("test \"$(git config alias.odd)\" = 'a \"b\" \\c #d'; git commit -qm second --allow-empty; {push}");
    run_on_copy(&make, &script).success();
}

#[test]
fn a_remote_in_gits_oldest_form_is_forgotten() {
    let make = "repository project; git init -q --bare remote; mkdir project/.git/remotes
        echo \"URL: $PWD/remote\" >project/.git/remotes/old";
    run_on_copy(make, "! git push old main").success();
}

#[rstest]
#[case::absolute_into_the_original("echo old >project/real; ln -s \"$PWD/project/real\" project/file", "grep new real")]
#[case::out_and_back_in("echo old >project/real; ln -s ../project/real project/file", "grep new real")]
#[case::absolute_to_a_file("echo old >real; ln -s \"$PWD/real\" project/file", "test -L file")]
#[case::through_a_folder(
    "mkdir modules; echo old >modules/real; ln -s ../modules project/node_modules; ln -s node_modules/real project/file",
    "touch node_modules/more; grep new node_modules/real"
)]
#[case::from_link_to_link(
    "mkdir a; echo old >real; ln -s \"$PWD/real\" a/next; ln -s ../a project/a; ln -s a/next project/file",
    "grep new a/next"
)]
#[case::to_the_folder_above(
    "echo old >project/file; ln -s .. project/up",
    "grep new up/project/file; touch up/more up/project/more; test -f more"
)]
#[case::dangling("echo old >project/file; ln -s \"$PWD/missing\" project/gone", "test ! -e gone; echo x >gone")]
#[case::in_a_loop("echo old >project/file; ln -s \"$PWD/project/loop\" project/loop", "test ! -e loop")]
#[case::to_a_device("echo old >project/file; ln -s /dev/null project/null", "test -c null")]
#[case::hard("echo old >real; ln real project/file", "true")]
fn a_link_can_be_read_and_a_write_stays_in_the_copy(#[case] make: &str, #[case] then: &str) {
    run_on_copy(&format!("mkdir project; {make}"), &format!("grep old file; echo new >file; {then}")).success();
}

#[test]
fn a_linked_script_finds_its_modules() {
    let make = r#"mkdir -p project shared/lib; echo 'echo found' >shared/lib/part; ln -s "$PWD/shared/guard" project/guard
        printf '#!/bin/sh\ncd "$(dirname "$(readlink -f "$0")")"; touch log; . lib/part' >shared/guard; chmod +x shared/guard"#;
    run_on_copy(make, "./guard | grep found").success();
}

#[test]
fn a_home_of_links_is_not_written_to() {
    let make = "mkdir -p home dotfiles/rules; touch dotfiles/config.toml; ln -s \"$PWD\"/dotfiles/* home";
    let script = "cd \"$CODEX_HOME\" && echo '# more' >>config.toml && touch rules/more ../../wrote";
    let desk = Desk::new();
    run_harmlessly(&desk, make, &["drive", "--home", "user/home", "--shell", script]);
    assert!(desk.path(".tmp/wrote").exists());
}

#[test]
fn a_link_to_too_much_is_refused_by_name() {
    let desk = Desk::new();
    desk.write("a.toml", "project = 'project'\nturn = [{ prompt = 'Hi.' }]").write("project/file", "");
    fs::File::create(desk.path("huge")).unwrap().set_len(3 << 30).unwrap();
    std::os::unix::fs::symlink("../huge", desk.path("project/data")).unwrap();
    let refused = desk.hooktrace_with_access(&["run", "a.toml"]).assert().code(2);
    let printed = [&refused.get_output().stdout[..], &refused.get_output().stderr].concat();
    let printed = String::from_utf8(printed).unwrap();
    assert!(printed.contains("project/data leads to") && printed.contains("past the limit"), "{printed}");
}

#[rstest]
#[case::to_a_file("ln -s \"$SCENARIO_DIR/real/file\" file", "file", 2)]
#[case::to_a_folder("ln -s \"$SCENARIO_DIR/real\" folder", "folder/more/file", 2)]
#[case::dangling("ln -s \"$SCENARIO_DIR/real/missing\" file", "file", 2)]
#[case::hard("ln \"$SCENARIO_DIR/real/file\" file", "file", 0)]
fn write_does_not_follow_a_link_that_a_script_made(#[case] setup: &str, #[case] path: &str, #[case] code: i32) {
    let desk = Desk::new();
    let turn = format!("turn = [{{ prompt = 'Hi.', write = {{ '{path}' = 'new' }} }}]");
    desk.write("real/file", "old").write("a.toml", format!("setup = {setup:?}\n{HOOK}\n{turn}"));
    // Containment would refuse the hard link.
    let ran = desk.hooktrace(&["run", "a.toml", "--no-snapshots", "--uncontained"]).assert().code(code);
    if code == 2 {
        ran.stdout(contains("it leads out of the sandbox"));
    }
    assert_eq!((desk.list("real"), desk.read("real/file")), (vec!["file".into()], "old".into()));
}
