//! Which `.codex` folders of a project Codex reads.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{Sources, config::Configs};
use crate::{domain::obstacle::ProjectFlaw, spec::Feature};

/// The root of the git checkout that holds `folder`.
pub(crate) fn checkout_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

/// The root of the linked git worktree that holds `folder`, and that of its main checkout.
fn worktree_of(folder: &Path) -> Option<(&Path, PathBuf)> {
    let root = checkout_of(folder)?;
    let link = fs::read_to_string(root.join(".git")).ok()?;
    let git_folder = root.join(link.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
    let worktrees = git_folder.parent().filter(|parent| parent.ends_with("worktrees"))?;
    Some((root, worktrees.parent()?.parent()?.into()))
}

impl Sources {
    /// The `.codex` folders from the workspace down to where the thread starts.
    pub fn project_folders(&self) -> Vec<PathBuf> {
        let inside =
            self.cwd.ancestors().take_while(|folder| *folder == self.cwd || folder.starts_with(&self.workspace));
        let mut folders: Vec<_> = inside.map(|folder| folder.join(".codex")).collect();
        folders.retain(|folder| folder.canonicalize().as_ref().unwrap_or(folder) != &self.codex_home);
        folders.reverse();
        folders
    }

    /// The project's folders, and in a linked worktree also those that Codex reads in their place.
    pub(super) fn hook_folders(&self) -> Vec<PathBuf> {
        let mut folders = self.project_folders();
        let Some((worktree, main)) = self.worktree() else { return folders };
        let twins: Vec<_> = folders.iter().filter_map(|it| Some(main.join(it.strip_prefix(worktree).ok()?))).collect();
        folders.retain(|folder| !twins.contains(folder));
        [twins, folders].concat()
    }

    fn worktree(&self) -> Option<(&Path, PathBuf)> {
        worktree_of(&self.cwd).filter(|_| self.release.has(Feature::WorktreeHooks))
    }

    /// The folder in this checkout for which Codex reads the hooks of `folder`, if that is in another.
    pub(super) fn stands_for(&self, folder: &Path) -> Option<PathBuf> {
        let (worktree, main) = self.worktree().filter(|(worktree, _)| !folder.starts_with(worktree))?;
        Some(worktree.join(folder.strip_prefix(main).ok()?)).filter(|own| self.project_folders().contains(own))
    }

    /// Why Codex loads no hook of the `.codex` folder `folder`.
    pub(super) fn project_barrier(&self, folder: &Path, configs: &Configs) -> Option<ProjectFlaw> {
        if let Some(own) = self.stands_for(folder) {
            return if own.is_dir() {
                self.project_problem(&own, configs)
            } else {
                Some(ProjectFlaw::WorktreeLacksFolder(own))
            };
        }
        let twin = self.worktree().and_then(|(worktree, main)| Some(main.join(folder.strip_prefix(worktree).ok()?)));
        twin.map(ProjectFlaw::WorktreeReadsMain).or_else(|| self.project_problem(folder, configs))
    }

    /// Why Codex reads nothing in the `.codex` folder `folder`.
    pub(super) fn project_problem(&self, folder: &Path, configs: &Configs) -> Option<ProjectFlaw> {
        let (folder, root) = (folder.parent()?, self.project_root(configs));
        if !folder.starts_with(root) {
            let is_in_a_repository = root != self.cwd || checkout_of(root).is_some();
            return Some(ProjectFlaw::AboveRoot { root: root.into(), folder: folder.into(), is_in_a_repository });
        }
        let repository =
            worktree_of(&self.cwd).map(|(_, main)| main).or_else(|| checkout_of(&self.cwd).map(Into::into));
        let mut keys = [folder, root].into_iter().chain(repository.as_deref());
        match keys.find_map(|key| Some((key, configs.get(&["projects", key.to_str()?, "trust_level"])?))) {
            Some((key, (level, origin))) if level != "trusted" && self.release.has(Feature::ProjectDistrust) => {
                Some(ProjectFlaw::Distrusted { project: key.into(), level: level.to_string(), origin: origin.into() })
            }
            None if self.release.has(Feature::ProjectTrust) => {
                Some(ProjectFlaw::Untrusted(repository.as_deref().unwrap_or(root).into()))
            }
            _ => None,
        }
    }

    fn project_root(&self, configs: &Configs) -> &Path {
        let written = configs.get(&["project_root_markers"]).and_then(|(markers, _)| markers.as_array());
        let markers = written.map_or(vec![".git"], |markers| markers.iter().filter_map(Value::as_str).collect());
        let is_root = |folder: &&Path| markers.iter().any(|marker| folder.join(marker).exists());
        self.cwd.ancestors().find(is_root).unwrap_or(&self.cwd)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use crate::inventory::tests::{Fixture, assert_says, obstacle, stop};

    #[rstest]
    #[case("", "work/.git/HEAD", "Untrusted")]
    #[case("projects.'{root}'.trust_level = 'trusted'", "work/.git/HEAD", "Untrusted")]
    #[case("projects.'{root}/work'.trust_level = 'untrusted'", "work/.git/HEAD", "Distrusted")]
    #[case("projects.'{root}/work'.trust_level = 'trusted'", "work/.git/HEAD", "unknown")]
    #[case("projects.'{root}/work'.trust_level = 'trusted'", "work/file", "AboveRoot")]
    #[case("projects.'{root}/work'.trust_level = 'trusted'", "work/sub/.git/HEAD", "AboveRoot")]
    fn a_project_that_codex_skips_has_its_cause(#[case] config: &str, #[case] file: &str, #[case] expected: &str) {
        let mut fixture = Fixture::on(177);
        fixture.sources.cwd.push("sub");
        fixture.write("home/.codex/config.toml", config).write(file, "").write("work/.codex/hooks.json", stop("true"));
        assert_says(&obstacle(&fixture.unlisted(&[]).handlers[0]), expected);
    }

    #[rstest]
    #[case(121, "", true)]
    #[case(123, "", false)]
    #[case(123, "projects.'{root}/work'.trust_level = 'untrusted'", true)]
    fn an_old_release_overlooks_distrust(#[case] minor: u64, #[case] config: &str, #[case] is_read: bool) {
        let fixture = Fixture::on(minor);
        let sources = &fixture.write("home/.codex/config.toml", config).sources;
        assert_eq!(sources.project_problem(&sources.cwd.join(".codex"), &sources.configs(&[])).is_none(), is_read);
    }

    #[rstest]
    #[case(177, "work", "WorktreeReadsMain")]
    #[case(129, "work", "unknown")]
    #[case(177, "main", "WorktreeLacksFolder")]
    fn a_linked_worktree_has_the_main_checkouts_hooks(
        #[case] minor: u64,
        #[case] holder: &str,
        #[case] expected: &str,
    ) {
        let fixture = Fixture::on(minor);
        fixture
            .write("main/.git/worktrees/work/HEAD", "")
            .write("work/.git", "gitdir: {root}/main/.git/worktrees/work\n");
        fixture.write("home/.codex/config.toml", "projects.'{root}/main'.trust_level = 'trusted'");
        fixture.write(&format!("{holder}/.codex/hooks.json"), stop("true"));
        assert_says(&obstacle(&fixture.unlisted(&[]).handlers[0]), expected);
    }
}
