//! The folders to which a caller other than the user, such as another agent, is held.

use std::fs;
use std::ops::RangeInclusive;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::paths::{normalize, real};
use crate::problem::Problem;
use crate::text;

/// Where a caller other than the user may work, and what it may have nac read.
#[derive(Debug, Clone)]
pub struct Bounds {
    roots: Vec<PathBuf>,
    private: Vec<PathBuf>,
    worked: Vec<(PathBuf, RangeInclusive<u64>)>,
}

impl Bounds {
    /// All that lies in `roots`, but for the `private` files and folders in them.
    pub fn new(roots: &[PathBuf], private: &[PathBuf]) -> Self {
        let real = |paths: &[PathBuf]| paths.iter().map(|path| real(path)).collect();
        Self { roots: real(roots), private: real(private), worked: Vec::new() }
    }

    /// Takes note that workers could write in `folder` at these moments, in milliseconds since 1970. A file that last
    /// changed there and then counts as the caller's own.
    pub fn worked_in(&mut self, folder: PathBuf, moments: RangeInclusive<u64>) {
        self.worked.push((folder, moments));
    }

    /// Whether `path`, which has no links in it, is within bounds.
    pub fn holds(&self, path: &Path) -> bool {
        self.roots_of(path).next().is_some()
    }

    /// The true path of `path`, if that is within bounds. The refusal does not tell whether it exists.
    pub fn admit(&self, path: &Path) -> Result<PathBuf, Problem> {
        let real = normalize(&real(path));
        if self.holds(&real) { Ok(real) } else { Err(self.refusal(path)) }
    }

    pub(super) fn refusal(&self, path: &Path) -> Problem {
        let roots: Vec<_> = self.roots.iter().map(|root| root.to_string_lossy()).collect();
        let roots = if roots.is_empty() { "none".into() } else { text::list(&roots, 10) };
        Problem::new(format!("{} leads outside the directories that this server was given", normalize(path).display()))
            .help(format!("they are: {roots}. Stay in those, or ask the user to add one with `--allow DIR`"))
    }

    /// The roots that hold `path`. One that lies in a private folder opens that much of it.
    pub(super) fn roots_of<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        let hides = |root: &Path| self.private.iter().any(|own| path.starts_with(own) && !root.starts_with(own));
        self.roots.iter().filter(move |root| path.starts_with(root) && !hides(root))
    }

    pub(super) fn add(&mut self, root: &Path) {
        self.roots.push(real(root));
    }

    /// Whether a worker may have written `file`. The time of a file's last change cannot be set by hand.
    pub(super) fn may_be_written_by_worker(&self, file: &Path) -> bool {
        let changed = |file: fs::Metadata| file.ctime() as u64 * 1000 + file.ctime_nsec() as u64 / 1_000_000;
        let changed = fs::metadata(file).map(changed).unwrap_or_default();
        self.worked.iter().any(|(folder, moments)| file.starts_with(folder) && moments.contains(&changed))
    }
}
