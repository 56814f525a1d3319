//! The git object store in a session's folder: one branch, with a commit for each checkpoint.
//!
//! Only the session's owner writes here, and workers cannot reach it. Git sees no work tree and no configuration, only
//! bytes on its standard input, so no hook, filter or attribute ever applies.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::UNIX_EPOCH;

use bstr::ByteSlice;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, Command};

use super::history::{Checkpoint, Edit, History};
use super::{Error, Result};
use crate::executor::snapshot::{Kind, Name, Version};

const BRANCH: &str = "refs/heads/checkpoints";

/// Contents by id.
pub(super) type Blobs = HashMap<String, Vec<u8>>;

/// The system's git. `PATH` comes last, because it often names folders that workers write, such as a virtual
/// environment's.
fn git() -> Command {
    let installed = ["/usr/bin/git", "/usr/local/bin/git", "/run/current-system/sw/bin/git"];
    let mut git = match installed.into_iter().find(|path| Path::new(path).exists()) {
        Some(path) => Command::new(path),
        None => Command::new("git"),
    };
    git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    // Ctrl-C is for nac, which then takes a last checkpoint.
    git.process_group(0);
    git
}

/// Which git checkpoints use.
pub(crate) async fn git_version() -> Result<String> {
    Ok(printed(git().env_clear().arg("--version").output().await)?.trim().to_str_lossy().into())
}

/// What git printed, if it succeeded.
fn printed(output: io::Result<Output>) -> Result<Vec<u8>> {
    let output = output.map_err(Error::NoGit)?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(Error::Git(output.stderr.trim().to_str_lossy().into())),
    }
}

#[derive(Clone)]
pub(super) struct CheckpointStore {
    pub folder: PathBuf,
}

impl CheckpointStore {
    pub fn exists(&self) -> bool {
        self.folder.join(BRANCH).exists()
    }

    /// The folder for copies of what nac overwrites.
    pub fn saved(&self) -> PathBuf {
        self.folder.join("saved")
    }

    pub fn failed(&self, source: io::Error) -> Error {
        Error::Store { folder: self.folder.clone(), source }
    }

    fn start(&self, args: &[&str]) -> Result<(Child, ChildStdin)> {
        let mut git = git();
        git.env_clear().env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_DIR", ".").current_dir(&self.folder);
        // Or glibc would hand zlib's buffers back to the kernel after each file, which takes longer than all the rest.
        git.env("MALLOC_TOP_PAD_", "4000000");
        let mut child = git.args(args).spawn().map_err(Error::NoGit)?;
        let input = child.stdin.take().expect("git's input is a pipe");
        Ok((child, input))
    }

    async fn run(&self, args: &[&str], text: &str) -> Result<Vec<u8>> {
        let (child, mut input) = self.start(args)?;
        let feed = async move { input.write_all(text.as_bytes()).await };
        printed(tokio::join!(child.wait_with_output(), feed).0)
    }

    /// Every checkpoint so far.
    pub async fn history(&self) -> Result<History> {
        let mut history = History::default();
        if self.exists() {
            let log = ["log", "--reverse", "--root", "--raw", "--no-abbrev", "--no-renames", "-z", "--format=%B"];
            let checkpoints = parse_log(&self.run(&log, "").await?);
            checkpoints.ok_or_else(|| Error::Damaged(self.folder.clone()))?.into_iter().for_each(|c| history.push(c));
        }
        Ok(history)
    }

    /// The content of each of `versions` that was kept.
    pub async fn blobs(&self, versions: impl IntoIterator<Item = &Version>) -> Result<Blobs> {
        let kept = versions.into_iter().filter(|version| version.kind != Kind::Unkept);
        let ids: BTreeSet<String> = kept.map(|version| format!("{}\n", version.id)).collect();
        if ids.is_empty() {
            return Ok(Blobs::new());
        }
        let output = self.run(&["cat-file", "--batch"], &String::from_iter(ids)).await?;
        parse_blobs(&output).ok_or_else(|| Error::Damaged(self.folder.clone()))
    }

    /// Begins to add to the store, making it if need be. Nothing counts until [`Import::finish`].
    pub fn import(&self) -> Result<Import> {
        let continues = self.exists();
        if !continues {
            self.create().map_err(|error| self.failed(error))?;
        }
        // A git that was killed may have left its lock, and the session's own lock rules out any other writer.
        let _ = std::fs::remove_file(self.folder.join(format!("{BRANCH}.lock")));
        // Deltas between unrelated files are not worth looking for.
        let (child, input) = self.start(&["fast-import", "--quiet", "--done", "--depth=0"])?;
        Ok(Import { child, input, continues })
    }

    fn create(&self) -> io::Result<()> {
        const CONFIG: &str =
            "[core]\nbare = true\ncompression = 1\nprotectNTFS = false\nfsync = committed\nfsyncMethod = batch\n";
        std::fs::create_dir_all(self.folder.join("objects"))?;
        std::fs::create_dir_all(self.folder.join("refs"))?;
        std::fs::write(self.folder.join("config"), CONFIG)?;
        std::fs::write(self.folder.join("HEAD"), format!("ref: {BRANCH}\n"))
    }
}

/// Contents and checkpoints on their way into the store.
pub(super) struct Import {
    child: Child,
    input: ChildStdin,
    continues: bool,
}

impl Import {
    pub async fn blobs(&mut self, contents: impl IntoIterator<Item = &[u8]>) {
        let mut stream = Vec::new();
        for content in contents {
            stream.extend([format!("blob\ndata {}\n", content.len()).as_bytes(), content].concat());
        }
        self.send(&stream).await;
    }

    /// Returns once `checkpoints` are on disk: all of them, or none.
    pub async fn finish(mut self, checkpoints: &[Checkpoint]) -> Result<()> {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let mut stream = String::new();
        for (index, checkpoint) in checkpoints.iter().enumerate() {
            let message = serde_json::to_string(checkpoint).expect("a checkpoint is plain data");
            stream += &format!("commit {BRANCH}\ncommitter nac <> {now} +0000\ndata {}\n{message}\n", message.len());
            if index == 0 && self.continues {
                stream += &format!("from {BRANCH}^0\n");
            }
            for Edit { name, after, .. } in &checkpoint.edits {
                stream += &match after {
                    Some(Version { kind, id }) => format!("M {} {id} \"{name}\"\n", mode(*kind)),
                    None => format!("D \"{name}\"\n"),
                };
            }
        }
        self.send((stream + "done\n").as_bytes()).await;
        drop(self.input);
        printed(self.child.wait_with_output().await).map(drop)
    }

    async fn send(&mut self, bytes: &[u8]) {
        // The pipe breaks only if git has failed, and then `finish` gives git's own reason.
        let _ = self.input.write_all(bytes).await;
    }
}

/// Git's mode for a kind of file. One that is not kept is recorded as a submodule would be: an id with no content.
pub(super) fn mode(kind: Kind) -> &'static str {
    match kind {
        Kind::File => "100644",
        Kind::Executable => "100755",
        Kind::Link => "120000",
        Kind::Unkept => "160000",
    }
}

fn parse_log(log: &[u8]) -> Option<Vec<Checkpoint>> {
    let version = |digits: &str, id: &str| {
        let kinds = [Kind::File, Kind::Executable, Kind::Link, Kind::Unkept];
        kinds.into_iter().find(|kind| mode(*kind) == digits).map(|kind| Version { kind, id: id.into() })
    };
    let mut checkpoints: Vec<Checkpoint> = Vec::new();
    let mut fields = log.split_str("\0");
    while let Some(field) = fields.next() {
        let field = field.to_str().ok()?.trim();
        if let Some(raw) = field.strip_prefix(':') {
            let [old_mode, new_mode, old, new, _] = raw.split(' ').collect::<Vec<_>>()[..] else { return None };
            let before = version(old_mode, old);
            let after = version(new_mode, new);
            checkpoints.last_mut()?.edits.push(Edit { name: Name::new(fields.next()?), before, after });
        } else if !field.is_empty() {
            let mut checkpoint = serde_json::from_str(field).ok()?;
            crate::session::upgrade_checkpoint(&mut checkpoint);
            checkpoints.push(serde_json::from_value(checkpoint).ok()?);
        }
    }
    Some(checkpoints)
}

fn parse_blobs(mut output: &[u8]) -> Option<Blobs> {
    let mut blobs = Blobs::new();
    while let Some((header, rest)) = output.split_once_str("\n") {
        let (id, size) = header.to_str().ok()?.split_once(" blob ")?;
        let (content, rest) = rest.split_at_checked(size.parse().ok()?)?;
        blobs.insert(id.into(), content.into());
        output = rest.get(1..)?;
    }
    Some(blobs)
}
