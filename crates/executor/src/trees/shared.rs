//! Work in the checkout itself, where all that changes while a dispatch runs counts as the job's.

use std::collections::{BTreeMap, BTreeSet};

use super::disk::{self, Stamp};
use super::ignored::Rules;
use super::name::Name;
use super::project::Project;
use super::protection::Protection;

/// The stamps of the checkout's files, outside repositories' own folders and the `unwatched` ones, to which it adds
/// those that are ignored.
pub fn scan(
    project: &Project,
    protection: &Protection,
    rules: &mut Rules,
    unwatched: &mut BTreeSet<Name>,
) -> BTreeMap<Name, Option<Stamp>> {
    let mut stamps = BTreeMap::new();
    disk::walk(&project.root, &Name::default(), &mut |name, metadata| {
        if name.file_name() == ".git" || project.state.starts_with(project.root.join(name.path())) {
            return false;
        }
        stamps.insert(name.clone(), Some(Stamp::of(metadata)));
        if metadata.is_dir() && rules.is_ignored_folder(name) && !protection.reaches_into(name) {
            unwatched.insert(name.clone());
        }
        !unwatched.contains(name)
    });
    stamps
}
