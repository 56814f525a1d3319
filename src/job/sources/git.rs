//! Fetches one commit of a source and writes out its files.
//!
//! Nothing is checked out, so no hook, filter or line-end setting has a say: the files are the commit's own bytes.

use std::fs::{self, OpenOptions};
use std::io::{Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use nac_executor::trees::PLAIN_GIT;

use crate::problem::Problem;

const MOST_FILES: usize = 10_000;
const MOST_BYTES: usize = 100 << 20;

const SETTINGS: [&str; 3] = ["fetch.fsckObjects=true", "http.lowSpeedLimit=1", "http.lowSpeedTime=30"];

/// Variables that would lead git to another repository's files, as when nac is started from a hook.
const MISLEADING: [&str; 4] = ["GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"];

/// The ids of a commit and of its content.
pub(super) struct Revision {
    pub commit: String,
    pub tree: String,
}

/// Fetches `reference` from `url`, which if it is a relative path starts at `from`. Its files go into the folder of
/// `cache` that is named for their tree.
pub(super) fn fetch(cache: &Path, from: &Path, url: &str, reference: &str) -> Result<Revision, Problem> {
    fs::create_dir_all(cache).map_err(failed)?;
    let repository = Repository { scratch: tempfile::tempdir_in(cache).map_err(failed)?, from };
    repository.git(&["init", "--quiet", "--bare", "--template="], "")?;
    let revision = repository.fetch(url, reference)?;
    let folder = cache.join(&revision.tree);
    if !folder.is_dir() {
        repository.write(&revision.tree, &folder)?;
    }
    Ok(revision)
}

/// A bare repository that lasts as long as this does.
struct Repository<'a> {
    scratch: TempDir,
    /// Where git runs.
    from: &'a Path,
}

impl Repository<'_> {
    fn fetch(&self, url: &str, reference: &str) -> Result<Revision, Problem> {
        let mut name = "FETCH_HEAD";
        if let Err(problem) = self.git(&["fetch", "--quiet", "--depth=1", "--no-tags", "--", url, reference], "") {
            // Not every server hands out a commit by its id, and none by a short one.
            if !reference.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                return Err(problem);
            }
            self.git(&["fetch", "--quiet", "--tags", "--", url, "refs/heads/*:refs/heads/*"], "")?;
            name = reference;
        }
        let id = |kind: &str| match self.git(&["rev-parse", "--verify", &format!("{name}^{{{kind}}}")], "") {
            Ok(id) => Ok(String::from_utf8_lossy(&id).trim().to_owned()),
            Err(_) => Err(Problem::new(format!("it has no commit `{reference}`"))),
        };
        Ok(Revision { commit: id("commit")?, tree: id("tree")? })
    }

    /// Puts the files of `tree` at `folder`, all at once. Links and submodules are left out.
    fn write(&self, tree: &str, folder: &Path) -> Result<(), Problem> {
        let listing = self.git(&["ls-tree", "-r", "-z", "-l", "--full-tree", tree], "")?;
        let listing = String::from_utf8_lossy(&listing);
        let blobs: Vec<_> = listing.split('\0').filter_map(Blob::parse).collect();
        if blobs.len() > MOST_FILES || blobs.iter().map(|blob| blob.size).sum::<usize>() > MOST_BYTES {
            return Err(Problem::new(format!("it holds more than {MOST_FILES} files or {} MB", MOST_BYTES >> 20)));
        }
        let ids: String = blobs.iter().map(|blob| format!("{}\n", blob.id)).collect();
        let contents = self.git(&["cat-file", "--batch=-"], &ids)?;
        let staging = self.scratch.path().join("files");
        let mut rest = contents.as_slice();
        fs::create_dir(&staging).map_err(failed)?;
        for blob in blobs {
            // Each comes as a line with the dash asked for above, its bytes, and a line end.
            let cut = || Problem::new(format!("git did not give all of {}", blob.path.display()));
            let (record, later) = rest.split_at_checked(blob.size + 3).ok_or_else(cut)?;
            blob.write(&staging, &record[2..blob.size + 2]).map_err(failed)?;
            rest = later;
        }
        // Another nac may have been quicker.
        fs::rename(staging, folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(failed(error)) })
    }

    fn git(&self, words: &[&str], input: &str) -> Result<Vec<u8>, Problem> {
        let mut stdin = tempfile::tempfile_in(&self.scratch).map_err(failed)?;
        stdin.write_all(input.as_bytes()).map_err(failed)?;
        stdin.rewind().map_err(failed)?;
        let mut git = Command::new("git");
        for setting in PLAIN_GIT.into_iter().chain(SETTINGS) {
            git.args(["-c", setting]);
        }
        git.args(words).current_dir(self.from);
        git.env("GIT_DIR", self.scratch.path().join("git")).env("GIT_TERMINAL_PROMPT", "0");
        git.env("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh");
        for variable in MISLEADING {
            git.env_remove(variable);
        }
        let output =
            git.stdin(Stdio::from(stdin)).output().map_err(|error| Problem::new(format!("cannot run git: {error}")))?;
        if !output.status.success() {
            return Err(Problem::new(String::from_utf8_lossy(&output.stderr).trim()));
        }
        Ok(output.stdout)
    }
}

/// A regular file in a commit.
struct Blob<'l> {
    path: &'l Path,
    id: &'l str,
    size: usize,
    executable: bool,
}

impl<'l> Blob<'l> {
    fn parse(entry: &'l str) -> Option<Self> {
        let (facts, path) = entry.split_once('\t')?;
        let [mode, _, id, size] = facts.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        let path = Path::new(path);
        let inside = path.components().all(|component| matches!(component, Component::Normal(_)));
        let is_regular = mode.starts_with("100");
        if !inside || !is_regular {
            return None;
        }
        Some(Self { path, id, size: size.parse().ok()?, executable: mode == "100755" })
    }

    fn write(&self, root: &Path, bytes: &[u8]) -> std::io::Result<()> {
        let path = root.join(self.path);
        fs::create_dir_all(path.parent().unwrap_or(root))?;
        let mode = if self.executable { 0o555 } else { 0o444 };
        OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?.write_all(bytes)
    }
}

fn failed(error: std::io::Error) -> Problem {
    Problem::new(format!("cannot store its files: {error}"))
}
