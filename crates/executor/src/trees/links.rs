//! Protecting what protected symbolic links lead to, without which they would protect no content.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::patterns::Patterns;
use crate::paths::{Resolved, resolve};

/// Patterns for all that `stated` protects through any of `links`, and for the links on the way there.
pub(super) fn linked(root: &Path, stated: &[Vec<String>], mut links: Vec<PathBuf>) -> Vec<String> {
    let mut found = BTreeSet::new();
    loop {
        let linked: Vec<String> = found.iter().cloned().collect();
        let patterns = Patterns::new(&[stated, std::slice::from_ref(&linked)].concat());
        let count = found.len();
        links.retain(|link| {
            let endings = patterns.through(link);
            if !endings.is_empty() {
                let Resolved { real, links } = resolve(&root.join(link));
                found.extend(links.iter().filter_map(|(link, _)| pattern(root, link)));
                found.extend(endings.iter().filter_map(|ending| Some(pattern(root, &real)? + ending)));
            }
            endings.is_empty()
        });
        if found.len() == count {
            return linked;
        }
    }
}

/// The pattern that matches just `path`, if that is beneath `root`.
fn pattern(root: &Path, path: &Path) -> Option<String> {
    let inside = path.strip_prefix(root).ok()?.to_str().filter(|inside| !inside.is_empty())?;
    let escape = |character| r"\*?[]{} ".contains(character).then_some('\\').into_iter().chain([character]);
    Some("/".chars().chain(inside.chars().flat_map(escape)).collect())
}
