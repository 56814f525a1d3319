//! Finding out where a path really leads.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

/// As many links as the kernel follows.
const HOPS: usize = 40;

/// Where an absolute path leads, whether or not anything is there yet.
pub struct Resolved {
    /// With no link and no `..` left in it.
    pub real: PathBuf,
    /// Each link on the way, with what was left of the path there.
    pub links: Vec<(PathBuf, PathBuf)>,
}

pub fn resolve(path: &Path) -> Resolved {
    let mut real = PathBuf::new();
    let mut links = Vec::new();
    let mut rest = path.to_owned();
    loop {
        let mut parts = rest.components();
        let Some(part) = parts.next() else { return Resolved { real, links } };
        let mut after = parts.as_path().to_owned();
        match part {
            Component::CurDir => {}
            Component::ParentDir => {
                real.pop();
            }
            _ => real.push(part),
        }
        if matches!(part, Component::Normal(_))
            && links.len() <= HOPS
            && let Ok(target) = real.read_link()
        {
            links.push((real.clone(), after.clone()));
            real.pop();
            after = target.join(after);
        }
        rest = after;
    }
}

/// The program `name` on the `PATH` of `env`.
pub fn which(name: &str, env: &BTreeMap<String, String>) -> Option<PathBuf> {
    let folders = std::env::split_paths(env.get("PATH").map_or("/usr/local/bin:/usr/bin:/bin", String::as_str));
    let runs = |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    folders.filter(|folder| folder.is_absolute()).map(|folder| folder.join(name)).find(runs)
}
