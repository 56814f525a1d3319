//! The files that only criteria see.

use std::collections::BTreeSet;
use std::io;

use bstr::ByteSlice;

use super::disk;
use super::git;
use super::name::Name;
use super::objects::Version;
use super::origin::Origin;
use super::outside::holds_packages;
use super::patterns::Patterns;
use super::project::Project;

/// A shorter content, such as that of an empty `__init__.py`, tells a worker nothing if git has it under another name.
const SHORTEST_TELLING: u64 = 64;

/// The files that `patterns` match, and what Python has compiled of them.
pub fn find(project: &Project, patterns: &[String]) -> BTreeSet<Name> {
    let mut hidden = BTreeSet::new();
    if patterns.is_empty() {
        return hidden;
    }
    let patterns = Patterns::new(&[patterns.into()]);

    disk::walk(&project.root, &project.workspace, &mut |name, metadata| {
        let path = name.path();
        let path = path.strip_prefix(project.workspace.path()).unwrap_or(&path);
        if metadata.is_dir() {
            return name.file_name() != ".git" && (!holds_packages(project, name) || patterns.name_folder(path));
        }
        if patterns.cover(path) {
            hidden.extend(compiled(project, name).chain([name.clone()]));
        }
        false
    });
    hidden
}

fn compiled(project: &Project, source: &Name) -> impl Iterator<Item = Name> + use<> {
    let start = source.file_name().strip_suffix("py").map(str::to_owned);
    let all = start.as_ref().map(|_| project.files().descendants(&source.parent().join("__pycache__")));
    all.into_iter()
        .flatten()
        .filter(move |name| start.as_ref().is_some_and(|start| name.file_name().starts_with(start)))
}

/// Those of `hidden` that git has: in any version under their own name, or as they are under any.
pub fn in_git<'a>(project: &Project, origin: &Origin, hidden: &'a BTreeSet<Name>) -> io::Result<Vec<&'a Name>> {
    let Some(repository) = &origin.repository else { return Ok(vec![]) };
    let mut paths = b"--\n".to_vec();
    let mut ids = String::new();
    for name in hidden {
        paths.extend(name.path().as_os_str().as_encoded_bytes());
        paths.push(b'\n');
        let path = project.root.join(name.path());
        let is_telling = path.symlink_metadata().is_ok_and(|metadata| metadata.len() >= SHORTEST_TELLING);
        ids += &Version::at(&path)?.filter(|_| is_telling).map_or_else(|| "0".repeat(40), |version| version.id);
        ids.push('\n');
    }
    let words =
        ["--all", "--reflog", "--full-history", "-m", "--no-renames", "--format=", "--name-only", "-z", "--stdin"];
    let logged = git::run(repository.command(&[&["--literal-pathspecs", "log"], &words[..]].concat()), &paths)?;
    let logged: BTreeSet<_> = git::names(&logged).collect();
    let stored = git::run(repository.command(&["cat-file", "--batch-check=%(objecttype)"]), ids.as_bytes())?;
    let is_known = |(name, stored): &(&Name, &[u8])| {
        *stored == b"blob" || logged.contains(name) || origin.tracked().contains(name)
    };
    Ok(hidden.iter().zip(stored.lines()).filter(is_known).map(|(name, _)| name).collect())
}
