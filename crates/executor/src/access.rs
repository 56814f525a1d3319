//! What a confined executor may read and write, as real paths on this machine.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// Names can be listed, but no content read.
    Hidden,
    Read,
    Write,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Network {
    Open,
    /// Only a loopback of the run's own.
    Loopback,
    Closed,
}

#[derive(Clone)]
pub struct AccessRules {
    /// Each rule holds beneath its path, up to the next rule.
    pub paths: BTreeMap<PathBuf, Access>,
    /// Where the Unix sockets of programs outside the sandbox may be reached.
    pub sockets: Vec<PathBuf>,
    pub network: Network,
    pub link_local: bool,
}

impl AccessRules {
    /// The access to `path` itself.
    pub fn at(&self, path: &Path) -> Access {
        path.ancestors().find_map(|folder| self.paths.get(folder)).copied().unwrap_or(Access::Hidden)
    }

    /// The access to `path` and to everything beneath it.
    pub fn throughout(&self, path: &Path) -> Access {
        self.beneath(path).map(|(_, access)| access).fold(self.at(path), Access::min)
    }

    /// Calls `grant` for a set of paths that together give what the rules say, for a kernel that can only grant a
    /// whole tree. A folder with something guarded in it is granted entry by entry, so nothing new can be made in it.
    pub fn grants<E>(&self, grant: &mut impl FnMut(&Path, Access) -> Result<(), E>) -> Result<(), E> {
        for (path, access) in &self.paths {
            self.grant_around(path, *access, grant)?;
        }
        Ok(())
    }

    fn grant_around<E>(
        &self,
        path: &Path,
        access: Access,
        grant: &mut impl FnMut(&Path, Access) -> Result<(), E>,
    ) -> Result<(), E> {
        let whole = self.beneath(path).map(|(_, access)| access).fold(access, Access::min);
        if whole > Access::Hidden {
            grant(path, whole)?;
        }
        if whole == access {
            return Ok(());
        }
        let on_the_way = self.beneath(path).filter_map(|(rule, _)| rule.strip_prefix(path).ok()?.iter().next());
        let on_the_way: Vec<_> = on_the_way.collect();
        for entry in path.read_dir().into_iter().flatten().flatten() {
            let inner = entry.path();
            if !on_the_way.contains(&&*entry.file_name()) {
                grant(&inner, access)?;
            } else if !self.paths.contains_key(&inner) {
                self.grant_around(&inner, access, grant)?;
            }
        }
        Ok(())
    }

    /// The rules for what lies beneath `path`.
    pub fn beneath<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a Path, Access)> {
        let after = self.paths.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
        after.take_while(move |(rule, _)| rule.starts_with(path)).map(|(rule, access)| (rule.as_path(), *access))
    }
}
