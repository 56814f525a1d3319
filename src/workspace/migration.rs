//! Gives a keeper the checkpoints of journal format 1, which are commits in a git repository in the session's folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use nac_executor::trees::{Author, Checkpoint, Edit, KeeperRequest, Kind, Name, Version, run_git_in};
use serde::Deserialize;

use super::error::{Error, Result};
use crate::blocking;
use crate::executor::Executor;

const STORE: &str = "checkpoints";
const BRANCH: &str = "refs/heads/checkpoints";
/// A file in the store that names the last commit that the keeper has.
const IMPORTED: &str = "imported";
/// How many contents are in memory at once.
const AT_ONCE: usize = 32;

/// A commit's message.
#[derive(Deserialize)]
struct Message {
    by: OldAuthor,
    /// Added files that were the user's all along.
    #[serde(default)]
    unearthed: BTreeSet<Name>,
    /// Ignored files.
    #[serde(default)]
    veiled: BTreeSet<Name>,
    /// The permissions that private files lack.
    #[serde(default)]
    withheld: BTreeMap<Name, u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum OldAuthor {
    User,
    Job { batch: u32 },
    Undo(usize),
    Redo(usize),
}

pub fn is_needed(session: &Path) -> bool {
    let store = session.join(STORE);
    std::fs::read(store.join(BRANCH)).is_ok_and(|last| std::fs::read(store.join(IMPORTED)).ok() != Some(last))
}

/// The copies of overwritten files that the store has, as a clause.
pub fn saved(session: &Path) -> Option<String> {
    let saved = session.join(STORE).join("saved");
    saved.exists().then(|| format!("the only copies of some files, in {}", saved.display()))
}

pub async fn import(session: &Path, keeper: &Executor) -> Result<()> {
    if !is_needed(session) {
        return Ok(());
    }
    let store = session.join(STORE);
    let damaged = || Error::Damaged(store.clone());
    let last = tokio::fs::read(store.join(BRANCH)).await.map_err(|_| damaged())?;
    let log = ["log", "--reverse", "--root", "--raw", "--no-abbrev", "--no-renames", "-z", "--format=%B"];
    let checkpoints = convert(parse_log(&git(&store, log.into(), String::new()).await?).ok_or_else(damaged)?);

    let edits = checkpoints.iter().flat_map(|checkpoint| &checkpoint.edits);
    let versions = edits.flat_map(|edit| edit.before.iter().chain(&edit.after));
    let ids: BTreeSet<_> = versions.filter(|it| it.has_content()).map(|it| format!("{}\n", it.id)).collect();
    for ids in Vec::from_iter(ids).chunks(AT_ONCE) {
        let printed = git(&store, vec!["cat-file", "--batch"], ids.concat()).await?;
        for content in parse_contents(&printed).ok_or_else(damaged)? {
            keeper.ask_keeper::<String>(KeeperRequest::Store, content).await?;
        }
    }
    keeper.ask_keeper::<()>(KeeperRequest::Import(checkpoints), &[]).await?;
    tokio::fs::write(store.join(IMPORTED), last).await.map_err(|source| Error::Store { folder: store.clone(), source })
}

async fn git(store: &Path, args: Vec<&'static str>, input: String) -> Result<Vec<u8>> {
    let store = PathBuf::from(store);
    let printed = blocking::run(move || run_git_in(&store, &args, input.as_bytes())).await;
    printed.map_err(|error| Error::Git(error.to_string()))
}

/// Leaves out the user's checkpoints. An undo is known by its place, which changes with that.
fn convert(commits: Vec<(Message, Vec<Edit>)>) -> Vec<Checkpoint> {
    let veiled: BTreeSet<_> = commits.iter().flat_map(|(message, _)| message.veiled.clone()).collect();
    let mut withheld: BTreeMap<Name, u32> = BTreeMap::new();
    for (name, permissions) in commits.iter().flat_map(|(message, _)| &message.withheld) {
        *withheld.entry(name.clone()).or_default() |= permissions;
    }
    let mut places = vec![];
    let mut checkpoints = vec![];
    for (message, mut edits) in commits {
        places.push(checkpoints.len());
        let place = |old: usize| places.get(old).copied().unwrap_or_default();
        let by = match message.by {
            OldAuthor::User => continue,
            OldAuthor::Job { batch } => Author::Job(batch),
            OldAuthor::Undo(old) => Author::Undo(place(old)),
            OldAuthor::Redo(old) => Author::Redo(place(old)),
        };
        edits.retain(|edit| !message.unearthed.contains(&edit.name));
        edits.sort_by(|a, b| a.name.cmp(&b.name));
        for edit in &mut edits {
            edit.ignored = veiled.contains(&edit.name);
            for version in edit.before.iter_mut().chain(&mut edit.after) {
                version.mode &= !withheld.get(&edit.name).copied().unwrap_or_default();
            }
        }
        checkpoints.push(Checkpoint { by, edits, branches: vec![] });
    }
    checkpoints
}

fn parse_log(log: &[u8]) -> Option<Vec<(Message, Vec<Edit>)>> {
    let mut commits: Vec<(Message, Vec<Edit>)> = Vec::new();
    let mut fields = log.split_str("\0");
    while let Some(field) = fields.next() {
        let field = field.to_str().ok()?.trim();
        if let Some(raw) = field.strip_prefix(':') {
            let [old_mode, new_mode, old, new, _] = raw.split(' ').collect::<Vec<_>>()[..] else { return None };
            let name = Name::new(fields.next()?);
            let edit = Edit {
                name,
                before: version(old_mode, old),
                after: version(new_mode, new),
                ignored: false,
                modified: None,
            };
            commits.last_mut()?.1.push(edit);
        } else if !field.is_empty() {
            commits.push((serde_json::from_str(field).ok()?, vec![]));
        }
    }
    Some(commits)
}

fn version(git_mode: &str, id: &str) -> Option<Version> {
    let (kind, mode) = match git_mode {
        "100644" => (Kind::File, 0o644),
        "100755" => (Kind::File, 0o755),
        "120000" => (Kind::Link, 0),
        // A file that was too large to keep.
        "160000" => (Kind::Unknown, 0),
        _ => return None,
    };
    Some(Version { kind, id: id.into(), mode })
}

fn parse_contents(mut printed: &[u8]) -> Option<Vec<&[u8]>> {
    let mut contents = vec![];
    while let Some((header, rest)) = printed.split_once_str("\n") {
        let (_, size) = header.to_str().ok()?.split_once(" blob ")?;
        let (content, rest) = rest.split_at_checked(size.parse().ok()?)?;
        contents.push(content);
        printed = rest.get(1..)?;
    }
    Some(contents)
}
