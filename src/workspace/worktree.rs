//! A branch and a worktree of a session's own.
//!
//! A worker, in this session or an earlier one, may have written the repository's hooks, filters or config. So git
//! runs only inside the sandbox, with hooks off; and in the worktree it gets no more rights than a worker has.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use nac_executor::trees::{PLAIN_GIT, Patterns, Relocation, gitlinks, is_cache};

use super::error::{Error, Result};
use crate::executor::{Command, Launcher, Policy, Program, Target};
use crate::job::Sandbox;
use crate::session::Session;
use crate::{disk, text};

/// Where worktrees are, in nac's home.
const FOLDER: &str = "worktrees";

/// Variables that would lead git to another repository, as when nac is started from a hook.
const MISLEADING: [&str; 4] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];

/// A session's worktree, whether or not it has been made.
pub(crate) struct Worktree {
    /// Its top.
    pub folder: PathBuf,
    pub branch: String,
    /// The list of the huge files in the checkout to which it links.
    borrowed: PathBuf,
    /// The job's `hide`.
    hidden: Vec<String>,
    program: Program,
    /// Its workspace is the folder of the user's checkout in which the session began.
    policy: Policy,
}

/// A worktree that is ready for work.
pub(crate) struct WorkFolder {
    /// The folder in it that answers to the one in which the session began.
    pub workspace: PathBuf,
    /// Whether it was just made, and lacks changes that the user has not committed.
    pub lacks_changes: bool,
    /// Whether it was just made.
    pub is_new: bool,
}

impl Worktree {
    /// The worktree of `session`, which began in the workspace of `policy`.
    pub fn new(home: &Path, session: &Session, program: Program, mut policy: Policy, hidden: Vec<String>) -> Self {
        policy.env.retain(|name, _| !MISLEADING.contains(&name.as_str()));
        let id = session.id();
        let borrowed = session.folder().join("borrowed.json");
        Self { folder: home.join(FOLDER).join(id), branch: format!("nac/{id}"), borrowed, hidden, program, policy }
    }

    /// Remembers the files in the checkout to which it links.
    pub fn note_borrowed(&self, files: &[PathBuf]) -> Result<()> {
        let list = serde_json::to_vec(files).map_err(std::io::Error::from);
        list.and_then(|list| disk::replace(&self.borrowed, &list)).map_err(|error| self.failed(error))
    }

    /// Points the variables of `policy` at the worktree, and hides the user's checkout. Otherwise an active virtual
    /// environment would have tests run the checkout's code in silence.
    pub fn keep_from_checkout(&self, policy: &mut Policy) {
        let directory = &self.policy.workspace;
        let checkout = disk::repository_root(directory).unwrap_or(directory);
        // A repository of settings in the home folder also holds the user's tools.
        if policy.env.get("HOME").is_some_and(|home| Path::new(home).starts_with(checkout)) {
            return;
        }
        if let Ok(relocation) = Relocation::new(checkout, &self.folder) {
            relocation.environment(&mut policy.env);
        }
        policy.hidden.push(checkout.into());
        policy.readable.push(checkout.join(".git"));
        let borrowed = std::fs::read(&self.borrowed).unwrap_or_default();
        policy.readable.extend(serde_json::from_slice::<Vec<PathBuf>>(&borrowed).unwrap_or_default());
    }

    /// The top of the worktree that `workspace` is a part of. It must be readable, though the rest of `home` is not.
    pub fn around<'a>(home: &Path, workspace: &'a Path) -> Option<&'a Path> {
        workspace.ancestors().skip(1).find(|folder| folder.parent() == Some(&home.join(FOLDER)))
    }

    /// Makes the worktree unless it has been `used` and is still there. A new branch starts at the user's `HEAD`.
    pub async fn open(&self, used: bool) -> Result<WorkFolder> {
        let checkout = self.checkout();
        let unfit = |why: &str| Error::NoWorktree { directory: self.policy.workspace.clone(), why: why.into() };
        let prefix = checkout.run(&["rev-parse", "--show-prefix"]).await;
        let prefix = prefix.map_err(|error| if let Error::Git(why) = &error { unfit(why) } else { error })?;
        let mut opened = WorkFolder {
            workspace: self.folder.join(prefix).components().collect(),
            lacks_changes: false,
            is_new: false,
        };
        if used && self.folder.exists() {
            return Ok(opened);
        }
        let head = checkout.run(&["rev-parse", "--verify", "HEAD"]).await.map_err(|_| unfit("it has no commit yet"))?;
        // A crash may have left half of one.
        let repository = self.clear().await?;
        let branched = self.has_branch().await?;
        let folder = self.folder.to_string_lossy();
        let start: &[&str] = if branched { &[&folder, &self.branch] } else { &["-b", &self.branch, &folder, &head] };
        repository.run(&[&["worktree", "add", "--quiet"], start].concat()).await?;
        std::fs::create_dir_all(&opened.workspace).map_err(|error| self.failed(error))?;
        opened.is_new = true;
        // A filter such as that of LFS may fail where it cannot write.
        opened.lacks_changes = !branched && checkout.is_dirty().await.unwrap_or(true);
        Ok(opened)
    }

    /// Removes the files that a commit would add. Ignored ones stay.
    pub async fn remove_untracked(&self) -> Result<()> {
        self.inside().run(&["clean", "--force", "-d", "--quiet"]).await?;
        Ok(())
    }

    /// The repositories in it whose files no commit on the branch can hold.
    pub async fn nested_repositories(&self) -> Result<Vec<String>> {
        let entries = self.inside().run(&["ls-files", "-z", "--stage"]).await?;
        let has_files = |path: &String| self.folder.join(path).read_dir().is_ok_and(|mut files| files.next().is_some());
        Ok(gitlinks(entries.as_bytes()).map(|path| path.to_str_lossy().into()).filter(has_files).collect())
    }

    /// Commits all that is in the worktree to the session's branch, even if a worker has switched to another.
    pub async fn commit(&self, message: &str) -> Result<()> {
        let git = self.inside();
        git.run(&["symbolic-ref", "HEAD", &self.reference()]).await?;
        let left_out = self.hidden_unless_ignored().await?;
        let left_out: Vec<_> = left_out.iter().map(|path| format!(":(exclude,literal){path}")).collect();
        let add: Vec<_> = ["add", "--all", "--", "."].into_iter().chain(left_out.iter().map(String::as_str)).collect();
        git.run(&add).await?;
        if !git.run(&["diff", "--cached", "--shortstat"]).await?.is_empty() {
            let known = git.run(&["var", "GIT_AUTHOR_IDENT"]).await.is_ok();
            let author: &[&str] = if known { &[] } else { &["-c", "user.name=nac", "-c", "user.email=nac@localhost"] };
            git.run(&[author, &["commit", "--quiet", "--message", message]].concat()).await?;
        }
        Ok(())
    }

    /// Removes the worktree and its branch. Unless `force`, it refuses if that would lose any work.
    pub async fn remove(&self, force: bool) -> Result<()> {
        let unknown = |error| Some(format!("work that git cannot account for ({error})"));
        if !force && let Some(what) = self.unmerged().await.unwrap_or_else(unknown) {
            return Err(Error::Unmerged { what, branch: self.branch.clone(), folder: self.folder.clone() });
        }
        let from_git = async {
            let repository = self.clear().await?;
            if self.has_branch().await? {
                repository.run(&["branch", "--delete", "--force", &self.branch]).await?;
            }
            Ok(())
        };
        // The repository itself may be gone.
        let forgotten: Result<()> = from_git.await;
        self.erase().await?;
        if force { Ok(()) } else { forgotten }
    }

    /// What exists nowhere but here, if anything does.
    async fn unmerged(&self) -> Result<Option<String>> {
        let mut tips = Vec::new();
        if self.folder.exists() {
            if self.inside().is_dirty().await? {
                return Ok(Some("changes that are not committed".into()));
            }
            let outside = self.outside_commits().await?;
            if !outside.is_empty() {
                let names = text::list(&outside, 10);
                return Ok(Some(format!("ignored files or nested repositories, which no commit holds ({names})")));
            }
            tips.push(self.inside().run(&["rev-parse", "HEAD"]).await?);
        }
        tips.extend(self.has_branch().await?.then(|| self.reference()));
        let others = ["--not", "--tags", "--remotes", "--exclude", &self.branch, "--branches", "--"];
        let words = ["rev-list", "-1"].into_iter().chain(tips.iter().map(String::as_str)).chain(others);
        let alone = self.checkout().run(&words.collect::<Vec<_>>()).await?;
        Ok((!alone.is_empty()).then(|| "commits that no other branch has".into()))
    }

    /// What no commit can hold: ignored paths other than caches, and repositories, of which git keeps only an id.
    async fn outside_commits(&self) -> Result<Vec<String>> {
        let git = self.inside();
        let status =
            git.run(&["status", "--porcelain", "-z", "--untracked-files=normal", "--ignored=matching"]).await?;
        let original = self.policy.workspace.join(self.checkout().run(&["rev-parse", "--show-cdup"]).await?);
        let mut ignored = vec![];
        for path in status.split('\0').filter_map(|line| line.strip_prefix("!! ")) {
            // The worktree began with copies of the checkout's.
            let copied = original.join(path).display().to_string();
            let compare = ["diff", "--no-index", "--quiet", "--", path, &copied];
            if !is_cache(&self.folder, path) && git.run(&compare).await.is_err() {
                ignored.push(path);
            }
        }
        Ok(ignored.into_iter().map(String::from).chain(self.nested_repositories().await?).collect())
    }

    /// The hidden files that a commit would add, because the work has removed the rule that ignored them.
    async fn hidden_unless_ignored(&self) -> Result<Vec<String>> {
        if self.hidden.is_empty() {
            return Ok(vec![]);
        }
        let patterns = Patterns::new(std::slice::from_ref(&self.hidden));
        let workspace = self.checkout().run(&["rev-parse", "--show-prefix"]).await?;
        let is_hidden = |path: &&str| path.strip_prefix(&workspace).is_some_and(|path| patterns.cover(Path::new(path)));
        let untracked = self.inside().run(&["ls-files", "-z", "--others", "--exclude-standard"]).await?;
        Ok(untracked.split_terminator('\0').filter(is_hidden).map(String::from).collect())
    }

    /// Leaves an empty folder of which git knows nothing, and gives the git that can make a worktree there.
    async fn clear(&self) -> Result<Git> {
        let common = self.policy.workspace.join(self.checkout().run(&["rev-parse", "--git-common-dir"]).await?);
        self.erase().await?;
        // Git forgets a worktree whose folder is missing, and complains if it knows of none.
        let forget = ["worktree", "remove", "--force", "--force", &self.folder.to_string_lossy()];
        let _ = self.git(&common, |_| {}).run(&forget).await;
        std::fs::create_dir_all(&self.folder).map_err(|error| self.failed(error))?;
        Ok(self.git(&common, |policy| policy.sandbox.write.push(self.folder.to_string_lossy().into())))
    }

    async fn erase(&self) -> Result<()> {
        if self.folder.exists() {
            tokio::fs::remove_dir_all(&self.folder).await.map_err(|error| self.failed(error))
        } else {
            Ok(())
        }
    }

    async fn has_branch(&self) -> Result<bool> {
        Ok(!self.checkout().run(&["for-each-ref", &self.reference()]).await?.is_empty())
    }

    fn reference(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    fn failed(&self, source: std::io::Error) -> Error {
        Error::Store { folder: self.folder.clone(), source }
    }

    /// Git in the user's checkout, which it cannot change.
    fn checkout(&self) -> Git {
        self.git(&self.policy.workspace, |policy| policy.read_only = true)
    }

    /// Git in the worktree. If a worker has removed `.git`, it does not go looking for another repository.
    fn inside(&self) -> Git {
        self.git(&self.folder, |policy| drop(policy.set.insert("GIT_DIR".into(), ".git".into())))
    }

    fn git(&self, folder: &Path, adjust: impl FnOnce(&mut Policy)) -> Git {
        let sandbox = Sandbox { write: vec![], ..self.policy.sandbox.clone() };
        let mut policy = Policy { workspace: folder.into(), read_only: false, sandbox, ..self.policy.clone() };
        adjust(&mut policy);
        Git(Launcher::new(self.program.clone(), Target::Local, policy))
    }
}

struct Git(Launcher);

impl Git {
    /// What the command printed, without its last line break.
    async fn run(&self, words: &[&str]) -> Result<String> {
        let settings = PLAIN_GIT.into_iter().flat_map(|setting| ["-c", setting]);
        let command = Command::argv(["git"].into_iter().chain(settings).chain(words.iter().copied()));
        let executor = self.0.executor("git", None);
        let output = executor.exec(command).await;
        executor.close().await;
        match output? {
            output if output.code == Some(0) => Ok(output.stdout.to_str_lossy().trim_end_matches('\n').into()),
            output => Err(Error::Git(output.stderr.trim().to_str_lossy().into())),
        }
    }

    async fn is_dirty(&self) -> Result<bool> {
        Ok(!self.run(&["status", "--porcelain", "--untracked-files=normal"]).await?.is_empty())
    }
}
