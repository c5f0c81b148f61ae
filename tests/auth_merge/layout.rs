//! `extract` replaces only a Codex home, and only with an archive that has a home at its top.

use predicates::str::contains;
use rstest::rstest;

use crate::{archives::*, fixture::*};

/// Files from a list of names with spaces between them. `name=text` gives one its contents.
fn files(list: &str) -> impl Iterator<Item = (&str, String)> {
    list.split_whitespace().map(|name| match name.split_once('=') {
        Some((name, text)) => (name, text.to_owned()),
        None if name.ends_with("auth.json") => (name, login(OLD)),
        None => (name, String::new()),
    })
}

fn archive_of(list: &str) -> Vec<u8> {
    tar(&files(list).map(|(name, contents)| file(name, &contents)).collect::<Vec<_>>())
}

fn sandbox_of(list: &str) -> Homes {
    let homes = Homes::new();
    files(list).for_each(|(name, contents)| homes.write(&format!("sandbox/{name}"), contents));
    homes.write("home.tar", host_archive(&login(NEW)));
    homes
}

#[track_caller]
fn assert_refused(homes: &Homes, cause: &str) {
    let before = homes.tree();
    homes.run(EXTRACT).code(1).stderr(contains(cause));
    homes.run(&["extract", "--dry-run", "sandbox", "home.tar"]).code(1).stderr(contains(cause));
    assert_eq!(homes.tree(), before);
}

#[rstest]
#[case::top_folder(".codex/auth.json .codex/config.toml")]
#[case::dot_prefix("./.codex/auth.json")]
#[case::deep("home/me/.codex/auth.json")]
#[case::under_a_name_that_homes_also_have("tmp/run/auth.json")]
#[case::under_sessions("sessions/7/home/auth.json")]
#[case::any_name("s3cr3t/auth.json")]
#[case::no_login("a/b/config.toml")]
#[case::only_sessions("backup/sessions/a.jsonl")]
#[case::only_skills("tmp/backup/skills/a/SKILL.md")]
#[case::nothing_familiar(".codex/notes.txt")]
#[case::macos_litter("._.codex .DS_Store ._auth.json .codex/._auth.json .codex/auth.json")]
#[case::beside_other_files("README.md AGENTS.md codex-home/auth.json")]
#[case::a_whole_user_home(".bashrc config.toml skills/a.md .codex/auth.json")]
#[case::beside_another_programs_login("auth.json={} .codex/auth.json")]
fn a_wrapped_archive_is_refused(#[case] list: &str) {
    assert_refused(&homes(&login(NEW), archive_of(list)), "lies in a folder");
}

#[test]
fn an_archive_of_a_link_to_the_home_is_refused() {
    assert_refused(&homes(&login(NEW), tar(&[symlink(".codex", "dotfiles/codex")])), "lies in a folder");
}

#[rstest]
#[case::plugin_with_a_login("auth.json plugins/cache/a/auth.json plugins/cache/a/.codex/config.toml")]
#[case::only_installed_files("skills/a/config.toml plugins/a/auth.json")]
#[case::spare_logins("auth.json accounts/work/auth.json .codex/auth.json")]
#[case::keyring_login("config.toml old/auth.json worktrees/a/.codex/auth.json")]
#[case::macos_litter("._. ._auth.json auth.json")]
#[case::only_instructions("AGENTS.md notes/prompts/a.md")]
fn a_home_may_hold_look_alikes(#[case] list: &str) {
    let homes = homes("", archive_of(list));
    homes.run(EXTRACT).code(0).stderr("");
    for (name, contents) in files(list) {
        assert_eq!(homes.read(&format!("sandbox/{name}")), contents);
    }
}

#[rstest]
#[case::user_home(".bashrc .codex/auth.json")]
#[case::bare_user_home(".codex/auth.json")]
#[case::user_home_with_a_stray_login(".ssh/id auth.json")]
#[case::project(".git/HEAD AGENTS.md config.toml")]
#[case::project_with_a_stray_login("Cargo.toml src/main.rs auth.json")]
#[case::php_project("composer.json auth.json={}")]
#[case::plugin(".codex-plugin/plugin.json skills/a.md hooks/hooks.json")]
#[case::another_programs_config("config.toml=title='blog' content/a.md")]
#[case::scripts("AGENTS.md main.py")]
#[case::parent_of_homes("one/auth.json two/auth.json")]
#[case::papers("thesis.tex sessions/monday.md")]
fn what_is_plainly_no_home_is_refused(#[case] list: &str) {
    assert_refused(&sandbox_of(list), "does not look like a Codex home");
}

#[test]
fn a_shared_folder_is_no_home() {
    let homes = sandbox_of("auth.json");
    homes.set_mode("sandbox", 0o1777);
    assert_refused(&homes, "does not look like a Codex home");
}

#[rstest]
#[case::empty("")]
#[case::fresh_volume("lost+found/a .DS_Store")]
#[case::killed_while_unpacking(".codex-auth-merge-staging/a")]
#[case::unusual_extras("auth.json notes.txt a.png b.png .git/HEAD package.json README.md .codex/config.toml")]
#[case::broken_login("auth.json={ a b")]
#[case::logged_out("config.toml=model='m' a b")]
#[case::logged_out_and_in_git("state_5.sqlite .git/HEAD")]
#[case::only_sessions("sessions/2026/01/02/a.jsonl a b")]
#[case::barely_used("tmp/arg0/a log/a.log")]
#[case::only_skills("skills/a/SKILL.md")]
fn a_home_of_any_shape_is_replaced(#[case] list: &str) {
    let homes = sandbox_of(list);
    homes.run(EXTRACT).code(0).stderr("");
    assert_eq!(homes.names_in("sandbox"), RESTORED);
}

#[rstest]
#[case::named_as_a_home(".codex", ".codex/notes.txt")]
#[case::holding_only_the_archive("new", "new/home.tar")]
fn an_unfamiliar_file_need_not_matter(#[case] home: &str, #[case] archive: &str) {
    let homes = Homes::new();
    homes.write(archive, host_archive(&login(NEW)));
    homes.run(&["extract", home, archive]).code(0);
    assert_eq!(homes.names_in(home), RESTORED);
}
