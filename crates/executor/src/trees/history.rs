//! What a tree has done to the checkout's repositories. Of that, only commits and branches land.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::git::{self, Repository};
use super::ledger::Ledger;
use super::name::Name;
use super::objects::{Version, are_alike};
use super::operation;
use super::project::{Project, main_repository};
use super::protection::Protection;
use super::repositories;
use super::stack::Stack;
use super::tree::Tree;
use super::work::{BranchMove, Work};

pub struct History<'a> {
    project: &'a Project,
    ledger: &'a Ledger,
    protection: &'a Protection,
    tree: &'a Tree,
    /// By folder. `None` is a repository that the checkout lacks.
    repositories: BTreeMap<Name, Option<Changed>>,
}

struct Changed {
    repository: Repository,
    /// The names that have changed, from the repository's folder.
    parts: Vec<String>,
}

impl<'a> History<'a> {
    pub fn new(project: &'a Project, ledger: &'a Ledger, protection: &'a Protection, tree: &'a Tree) -> Self {
        Self { project, ledger, protection, tree, repositories: BTreeMap::new() }
    }

    /// Notes a change to `name` in the repository at `folder`, and says whether the checkout has that repository.
    pub fn note(&mut self, folder: &Name, name: &Name) -> bool {
        let open = |folder: &Name| Some(Changed { repository: self.project.repository(folder)?, parts: vec![] });
        let Some(changed) = self.repositories.entry(folder.clone()).or_insert_with_key(open) else { return false };
        changed.parts.push(name.beneath(folder).unwrap_or_default().into());
        true
    }

    /// Adds the moves of branches to `work`, and all else that matters to `left_behind`.
    pub fn add_to(&self, work: &mut Work, left_behind: &mut BTreeSet<String>) -> io::Result<()> {
        let files = self.tree.files(self.project);
        for (folder, changed) in &self.repositories {
            let Some(Changed { repository, parts }) = changed else { continue };
            let shown = self.project.shown(folder);
            let Some(head) = files.read(&folder.join("HEAD")) else {
                if files.read(folder) != self.project.files().read(folder)
                    || repository.folder == self.project.root.join(folder.path())
                {
                    left_behind.insert(format!("the removal of {shown}"));
                }
                continue;
            };
            for part in parts.iter().filter(|part| {
                repositories::is_setting(part) || *part == "refs/stash" || part.starts_with("refs/tags/")
            }) {
                let own = files.find(&folder.join(part)).map(|(path, _)| Version::at(&path)).transpose()?.flatten();
                if !are_alike(own.as_ref(), Version::at(&repository.common.join(part))?.as_ref()) {
                    left_behind.insert(if part == "refs/stash" {
                        "the stash".into()
                    } else {
                        format!("{shown}/{part}")
                    });
                }
            }
            let is_main = *folder == main_repository();
            if head != repository.head() && parts.iter().any(|part| part == "HEAD") {
                let detached = git::commit_of(&head, &git::Branches::new());
                let kept = if detached.is_some() { " (commits on no branch are kept under refs/nac)" } else { "" };
                let ends_rebase =
                    operation::rebased_branch(repository).is_some_and(|it| git::branch_of(&head) == Some(&it));
                left_behind.extend((!ends_rebase).then(|| format!("the change of {shown}/HEAD{kept}")));
                work.detached.extend(detached.map(|commit| (folder.clone(), commit)));
                work.head = work.head.take().or(is_main.then_some(head));
            }
            if parts.iter().any(|part| part.starts_with("refs/heads") || part == "packed-refs") {
                self.add_moves(folder, repository, &files, work, left_behind);
            }
        }
        for moved in &self.tree.unshown_moves {
            if !work.branches.iter().any(|own| own.repository == moved.repository && own.branch == moved.branch) {
                work.branches.push(moved.clone());
            }
        }
        Ok(())
    }

    fn add_moves(
        &self,
        folder: &Name,
        repository: &Repository,
        files: &Stack,
        work: &mut Work,
        left_behind: &mut BTreeSet<String>,
    ) {
        let users = repository.branches();
        let old = self.tree.branches.get(folder).unwrap_or(&users);
        let new = git::read_branches(files, folder);
        let objects = self.tree.top(self.project).join(folder.path()).join("objects");
        for branch in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let before = old.get(branch).cloned();
            let after = new.get(branch).cloned();
            // An overlay shows the user's own moves too.
            let is_pending = self.ledger.pending_branches.contains_key(&(folder.clone(), branch.clone()));
            if after == before || (after.as_ref() == users.get(branch) && !is_pending) {
                continue;
            }
            if let Some(after) = &after {
                let start = before.clone().or_else(|| git::commit_of(&self.tree.head, old));
                let Ok(changes) = repository.changes(Some(&objects), start.as_deref(), Some(after)) else {
                    left_behind.insert(format!("the branch {branch}, whose commits git cannot read"));
                    continue;
                };
                let is_guarded = |name: &Name| self.protection.matches(name) || self.protection.is_git_setting(name);
                let in_checkout = |name: &Name| folder.parent().join(name.path());
                let changes_guarded =
                    changes.iter().map(|change| (in_checkout(&change.name), change)).any(|(name, change)| {
                        let users = Version::at(&self.project.root.join(name.path())).ok().flatten();
                        is_guarded(&name) && users.is_none_or(|users| users.id != change.new_id)
                    });
                if changes_guarded {
                    left_behind.insert(format!("the commits on {branch}, which change a protected file or a hook"));
                    continue;
                }
            }
            let is_lost = |before: &String| {
                let is_forward =
                    after.as_ref().is_some_and(|after| repository.is_forward(Some(&objects), before, after));
                !is_forward && !self.is_the_jobs(before)
            };
            if before.as_ref().is_some_and(is_lost) {
                work.losses.push(folder.join("refs/heads").join(branch));
            }
            work.branches.push(BranchMove { repository: folder.clone(), branch: branch.clone(), before, after });
        }
    }

    fn is_the_jobs(&self, commit: &String) -> bool {
        self.ledger.accepted().flat_map(|work| &work.branches).any(|moved| moved.after.as_ref() == Some(commit))
    }
}
