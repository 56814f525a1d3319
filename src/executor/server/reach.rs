//! What a confined executor may read and write: the policy, resolved to real paths on this machine.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use super::known;
use super::paths::{Resolved, resolve};
use super::place::Place;
use crate::executor::Error;
use crate::executor::protocol::Setup;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// Names can be listed, but no content read.
    Hidden,
    Read,
    Write,
}

pub struct Reach {
    /// Each rule holds beneath its path, up to the next rule.
    pub rules: BTreeMap<PathBuf, Access>,
    /// Where the Unix sockets of programs outside the sandbox may be reached.
    pub sockets: Vec<PathBuf>,
    pub network: bool,
}

impl Reach {
    pub fn new(place: &Place, setup: &Setup) -> Result<Self, Error> {
        let workspace = &place.workspace;
        let rules = [("/".into(), Access::Read), ("/dev".into(), Access::Hidden)].into();
        let mut reach = Self { rules, sockets: Vec::new(), network: setup.sandbox.network };

        // Workers of this job can write in these, or could before this executor started.
        let shared = known::temporary(place).into_iter().map(|path| resolve(&path).real);
        let mut exposed: Vec<_> = shared.chain(known::devices()).collect();
        reach.rules.extend(exposed.iter().map(|path| (path.clone(), Access::Write)));
        exposed.push(workspace.clone());
        let named: Vec<_> = setup.sandbox.write.iter().map(|path| place.path(path)).collect();
        let writable: Vec<_> = known::caches(place).into_iter().chain(known::git(workspace)).collect();
        exposed.extend(named.iter().chain(&writable).map(|path| resolve(path).real));
        // So a link that lies there may be a worker's, and opens nothing.
        let vouched = |path: &PathBuf| {
            let Resolved { real, links } = resolve(path);
            let planted = |link: &Path| exposed.iter().any(|folder| link.starts_with(folder));
            (!links.iter().any(|(link, _)| planted(link))).then_some(real)
        };

        let named: Vec<_> = named.iter().filter_map(vouched).collect();
        for missing in named.iter().filter(|path| !path.starts_with(workspace) && !path.exists()) {
            // The kernel can only be told of what exists.
            let _ = std::fs::create_dir_all(missing);
        }
        reach.rules.extend(writable.iter().filter_map(vouched).map(|path| (path, Access::Write)));
        let hidden = known::credentials(place).into_iter().chain(setup.hidden.iter().map(|path| place.path(path)));
        let hidden = hidden.filter(|path| path.exists()).map(|path| resolve(&path).real);
        let hidden: Vec<_> = hidden.collect();
        reach.rules.insert(workspace.clone(), if place.read_only { Access::Read } else { Access::Write });
        reach.rules.extend(hidden.into_iter().map(|path| (path, Access::Hidden)));
        let readable = setup.sandbox.read.iter().map(|path| place.path(path)).chain(setup.readable.iter().cloned());
        for path in readable.filter_map(|path| vouched(&place.path(path))) {
            if reach.at(&path) == Access::Hidden {
                reach.rules.insert(path, Access::Read);
            }
        }
        reach.rules.extend(named.iter().map(|path| (path.clone(), Access::Write)));
        if place.read_only {
            let repository = known::git(workspace);
            let its_own = |path: &Path| repository.iter().chain([workspace]).any(|folder| path.starts_with(folder));
            for (_, access) in reach.rules.iter_mut().filter(|(path, _)| its_own(path)) {
                *access = Access::Read.min(*access);
            }
        } else if let Some((guarded, _)) = reach.beneath(workspace).find(|(_, access)| *access < Access::Write) {
            // The kernel's rules only grant, so a folder cannot be writable but for a part of it.
            return Err(Error::Unconfined(format!(
                "the workspace {} holds {}, which commands must not reach; work in a folder of its own",
                workspace.display(),
                guarded.display()
            )));
        }

        reach.sockets = named.into_iter().chain([workspace.clone(), place.temp.clone()]).collect();
        reach.sockets.extend(known::sockets(reach.network).map(|path| resolve(path).real));
        Ok(reach)
    }

    /// The access to `path` itself.
    pub fn at(&self, path: &Path) -> Access {
        path.ancestors().find_map(|folder| self.rules.get(folder)).copied().unwrap_or(Access::Hidden)
    }

    /// The access to `path` and to everything beneath it.
    pub fn throughout(&self, path: &Path) -> Access {
        self.beneath(path).map(|(_, access)| access).fold(self.at(path), Access::min)
    }

    /// Calls `grant` for a set of paths that together give what the rules say, for a kernel that can only grant a
    /// whole tree. A folder with something guarded in it is granted entry by entry, so nothing new can be made in it.
    pub fn grants(&self, grant: &mut impl FnMut(&Path, Access)) {
        for (path, access) in &self.rules {
            self.grant_around(path, *access, grant);
        }
    }

    fn grant_around(&self, path: &Path, access: Access, grant: &mut impl FnMut(&Path, Access)) {
        let whole = self.beneath(path).map(|(_, access)| access).fold(access, Access::min);
        if whole > Access::Hidden {
            grant(path, whole);
        }
        if whole == access {
            return;
        }
        let on_the_way = self.beneath(path).filter_map(|(rule, _)| rule.strip_prefix(path).ok()?.iter().next());
        let on_the_way: Vec<_> = on_the_way.collect();
        for entry in path.read_dir().into_iter().flatten().flatten() {
            let inner = entry.path();
            if !on_the_way.contains(&&*entry.file_name()) {
                grant(&inner, access);
            } else if !self.rules.contains_key(&inner) {
                self.grant_around(&inner, access, grant);
            }
        }
    }

    fn beneath<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a Path, Access)> {
        let after = self.rules.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
        after.take_while(move |(rule, _)| rule.starts_with(path)).map(|(rule, access)| (rule.as_path(), *access))
    }
}
