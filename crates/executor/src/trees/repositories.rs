//! The repositories in a tree: telling their files from the project's, and giving a tree one of its own.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::disk::{self, At};
use super::git::Repository;
use super::name::Name;
use super::operation;
use super::stack::Stack;

/// The settings that a new repository keeps when it lands. None of them starts a program.
const HARMLESS: [&str; 12] = [
    "repositoryformatversion",
    "filemode",
    "bare",
    "logallrefupdates",
    "worktree",
    "objectformat",
    "url",
    "fetch",
    "remote",
    "merge",
    "name",
    "email",
];

/// The own folder of the repository that `name` is part of, if it is. That of a submodule is inside another's.
pub fn folder_of(name: &Name, files: [&Stack; 2]) -> Option<Name> {
    if !name.as_ref().contains(".git") {
        return None;
    }
    let all: Vec<_> = name.folders().chain([name.clone()]).collect();
    let outer = all.iter().find(|folder| folder.file_name() == ".git")?;
    let modules = outer.join("modules");
    let is_repository = |folder: &&Name| {
        let is_in = |files: &&Stack| files.has(&folder.join("HEAD")) && files.has(&folder.join("objects"));
        folder.beneath(&modules).is_some() && files.iter().any(is_in)
    };
    Some(all.iter().rev().find(is_repository).unwrap_or(outer).clone())
}

/// Whether `name`, in the checkout at `root`, is where the main repository or a submodule keeps its objects.
/// A nested repository's are copied, since it may be moved.
pub fn is_object_store(root: &Path, name: &Name) -> bool {
    name.file_name() == "objects"
        && name.as_ref().starts_with(".git/")
        && root.join(name.parent().path()).join("HEAD").is_file()
}

/// Makes `store` an empty store of objects that reads those of `original`.
pub fn borrow_objects(original: &Path, store: &Path) -> io::Result<()> {
    let info = store.join("info");
    fs::create_dir_all(&info).at(&info)?;
    fs::write(info.join("alternates"), [original.as_os_str().as_bytes(), b"\n"].concat()).at(&info)
}

/// Makes `folder` a repository like `original`, which is outside the checkout and so not part of any tree.
pub fn make_private(original: &Repository, folder: &Path) -> io::Result<()> {
    disk::remove_all(folder)?;
    borrow_objects(&original.common.join("objects"), &folder.join("objects"))?;
    fs::create_dir_all(folder.join("refs")).at(folder)?;
    for part in ["refs", "packed-refs", "reftable", "config", "info", "hooks", "shallow"] {
        copy_all(&original.common, folder, part)?;
    }
    for part in ["HEAD", "index", "info/sparse-checkout", "config.worktree"].into_iter().chain(operation::STATE) {
        copy_all(&original.folder, folder, part)?;
    }
    // The original may name its checkout, or have none.
    let config = fs::read_to_string(folder.join("config")).unwrap_or_default();
    let is_kept = |line: &&str| !matches!(key_of(line).as_deref(), Some("worktree" | "bare"));
    fs::write(folder.join("config"), config.lines().filter(is_kept).collect::<Vec<_>>().join("\n") + "\n").at(folder)
}

fn copy_all(from: &Path, to: &Path, part: &str) -> io::Result<()> {
    let files = Stack::of(from);
    let part = Name::new(part.as_bytes());
    for name in files.descendants(&part).into_iter().chain([part]) {
        if let Some((original, _)) = files.find(&name).filter(|(_, metadata)| metadata.is_file()) {
            let copy = to.join(name.path());
            fs::create_dir_all(copy.parent().unwrap_or(to)).at(&copy)?;
            disk::remove_all(&copy)?;
            disk::copy_file(&original, &copy)?;
        }
    }
    Ok(())
}

/// Whether the file `part` of a repository can make git run a program, or read another repository.
pub fn is_setting(part: &str) -> bool {
    let is_hook = part.starts_with("hooks/") && !part.ends_with(".sample");
    is_hook || part == "hooks" || matches!(part, "config" | "config.worktree" | "commondir" | "objects/info/alternates")
}

/// `config` with only the settings that are known to be harmless.
pub fn harmless_config(config: &str) -> String {
    let is_kept = |line: &&str| {
        let line = line.trim();
        let is_section = line.starts_with('[') && line.find(']') == Some(line.len() - 1);
        let is_harmless = key_of(line).is_some_and(|key| HARMLESS.contains(&key.as_str())) && !line.contains("::");
        (is_section || is_harmless) && !line.contains('\\')
    };
    config.lines().filter(is_kept).map(|line| format!("{line}\n")).collect()
}

fn key_of(line: &str) -> Option<String> {
    Some(line.split_once('=')?.0.trim().to_ascii_lowercase())
}
