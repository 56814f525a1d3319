//! Finding the files that changed, reading only those whose status did.
//!
//! A worker must not be able to hide its changes by editing ignore files. So a file that has been seen is followed
//! whatever the rules come to say, and new files are judged by the rules of the first scan. Later rules can leave out
//! only a whole new folder, such as a build's output, and those folders are named.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::ignored::{Rules, is_cache};
use super::{Kind, LARGEST, Name, Patterns, Protection, Scan, Scanned, Seen, Version, files, links};
use crate::os;

/// The most files that a workspace may have, ignored ones apart.
const MOST_FILES: usize = 1_000_000;

/// The most bytes that one scan offers to keep. Protected files come first, then the smallest.
const MOST_BYTES: u64 = 2 << 30;

/// How far the clock that stamps files may lag.
const TICK: Duration = Duration::from_millis(10);

/// What changes whenever a file does. Unlike the time of modification, that of the last change cannot be set back.
#[derive(PartialEq)]
struct Stamp {
    changed: SystemTime,
    size: u64,
    inode: u64,
    mode: u32,
}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        let changed = UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
        Self { changed, size: file.len(), inode: file.ino(), mode: file.mode() }
    }

    /// Whether an edit after `now` would get another time. File systems count in ticks, some in whole seconds.
    fn is_settled(&self, now: SystemTime) -> bool {
        let coarse = self.changed.duration_since(UNIX_EPOCH).is_ok_and(|time| time.subsec_nanos() == 0);
        self.changed + Duration::from_millis(if coarse { 3000 } else { 100 }) < now
    }
}

#[derive(Default)]
struct Known {
    /// `None` if the file must be read again.
    stamp: Option<Stamp>,
    /// Whether the scan under way has come across it.
    found: bool,
}

/// Remembers a workspace from one scan to the next.
pub struct Scanner {
    root: PathBuf,
    /// Folders that are never entered: nac's own.
    hidden: Vec<PathBuf>,
    known: BTreeMap<Name, Known>,
    /// The files that are left out but were named, as last read.
    veiled: BTreeMap<Name, Stamp>,
    /// The device and inode of every file that has been read.
    met: HashSet<(u64, u64)>,
    protection: Protection,
    protected: Patterns,
    /// The rules of the first scan.
    rules: Option<Rules>,
}

/// One pass over the workspace.
struct Walk<'a> {
    known: &'a mut BTreeMap<Name, Known>,
    protected: &'a Patterns,
    rules: &'a mut Rules,
    /// Today's rules, read as new folders call for them.
    rules_now: Option<Rules>,
    root: &'a Path,
    hidden: Vec<PathBuf>,
    is_first: bool,
    on_nfs: bool,
    began: SystemTime,
    /// The folders still to enter, each with whether it is ignored.
    pending: Vec<(PathBuf, bool)>,
    stale: Vec<(Name, Metadata)>,
    left_out: Vec<Name>,
    links: Vec<PathBuf>,
}

impl Scanner {
    pub fn new(root: PathBuf, hidden: Vec<PathBuf>) -> Self {
        Self {
            root,
            hidden,
            known: BTreeMap::new(),
            veiled: BTreeMap::new(),
            met: HashSet::new(),
            protection: Protection::default(),
            protected: Patterns::default(),
            rules: None,
        }
    }

    pub fn scan(&mut self, Scan { protect, named, known }: Scan) -> io::Result<Scanned> {
        if let Some(names) = known {
            self.known = names.into_iter().map(|name| (name, Known::default())).collect();
            self.veiled.clear();
        }
        if protect != self.protection {
            self.protected = protect.patterns();
            self.protection = protect;
            self.known.values_mut().for_each(|known| known.stamp = None);
        }
        let is_first = self.rules.is_none();
        let mut walk = Walk {
            known: &mut self.known,
            protected: &self.protected,
            rules: self.rules.get_or_insert_with(|| Rules::around(&self.root)),
            rules_now: None,
            root: &self.root,
            hidden: self.hidden.iter().filter_map(|folder| folder.canonicalize().ok()).collect(),
            is_first,
            on_nfs: os::is_on_nfs(&self.root)?,
            began: SystemTime::now(),
            pending: vec![(self.root.clone(), false)],
            stale: vec![],
            left_out: vec![],
            links: vec![],
        };
        while let Some((folder, ignored)) = walk.pending.pop() {
            walk.enter(&folder, ignored)?;
        }
        let Walk { mut stale, mut left_out, links, began, .. } = walk;
        left_out.sort();
        let missing = self.look_up(named, began, &mut stale);
        let inodes: Vec<_> = stale.iter().map(|(_, metadata)| (metadata.dev(), metadata.ino())).collect();
        let mut files = self.read(stale);
        self.met.extend(inodes);
        let gone = self.known.extract_if(.., |_, known| !std::mem::take(&mut known.found));
        files.extend(gone.map(|(name, _)| name).chain(missing).map(Seen::gone));
        let linked = links::linked(&self.root, &self.protection.stated, links);
        Ok(Scanned { files, left_out, linked, began: began - TICK })
    }

    /// Adds to `stale` those of `named` that the walk left out and that may have changed. Gives those that are missing.
    fn look_up(&mut self, named: Vec<Name>, now: SystemTime, stale: &mut Vec<(Name, Metadata)>) -> Vec<Name> {
        let mut missing = Vec::new();
        for name in named.into_iter().filter(|name| !self.known.contains_key(name)) {
            let is_astray = name.path().iter().any(|part| part.eq_ignore_ascii_case(".git"))
                || name.folders().any(|folder| self.root.join(folder.path()).is_symlink());
            let last = self.veiled.remove(&name);
            let found = fs::symlink_metadata(self.root.join(name.path()));
            let Some(metadata) = found.ok().filter(|it| !is_astray && (it.is_file() || it.is_symlink())) else {
                missing.push(name);
                continue;
            };
            let stamp = Stamp::of(&metadata);
            if last.as_ref() != Some(&stamp) {
                stale.push((name.clone(), metadata));
            }
            self.veiled.extend(stamp.is_settled(now).then_some((name, stamp)));
        }
        missing
    }

    fn read(&self, stale: Vec<(Name, Metadata)>) -> Vec<Seen> {
        let mut stale: Vec<_> = stale.into_iter().map(|file| (self.protected.cover(&file.0.path()), file)).collect();
        stale.sort_by_key(|(protected, (_, metadata))| (!protected, metadata.len()));
        let mut total = 0;
        let see = |(protected, (name, metadata)): (bool, (Name, Metadata))| {
            let path = self.root.join(name.path());
            let size = metadata.len();
            total += if size <= LARGEST { size } else { 0 };
            let content = (total <= MOST_BYTES).then(|| files::read(&path)).flatten();
            let version = content.map(|(kind, content)| Version::of(kind, &content));
            let version = version.or_else(|| protected.then(|| fingerprint(&path, size).ok()).flatten());
            let status = || {
                Version::of(Kind::Unkept, format!("{size} {} {}", metadata.mtime(), metadata.mtime_nsec()).as_bytes())
            };
            let age = Stamp::of(&metadata).changed.elapsed().unwrap_or_default();
            let ignored = protected && self.rules.as_ref().is_some_and(|rules| rules.hide(&self.root, &path));
            let is_met = self.met.contains(&(metadata.dev(), metadata.ino()));
            let born = metadata.created().or_else(|_| metadata.modified()).ok().filter(|_| !is_met);
            Seen {
                version: Some(version.unwrap_or_else(status)),
                size,
                age: Some(age),
                ignored,
                veiled: !self.known.contains_key(&name),
                born: born.map(|born| born.max(UNIX_EPOCH)),
                withheld: if metadata.mode() & 0o044 == 0o044 { 0 } else { !metadata.mode() & 0o066 },
                name,
            }
        };
        stale.into_iter().map(see).collect()
    }
}

fn fingerprint(path: &Path, size: u64) -> io::Result<Version> {
    let mut hasher = Version::hasher(size);
    io::copy(&mut io::BufReader::with_capacity(1 << 20, files::open(path)?), &mut hasher)?;
    Ok(Version::hashed(Kind::Unkept, hasher))
}

impl Walk<'_> {
    fn enter(&mut self, folder: &Path, ignored: bool) -> io::Result<()> {
        let entries = match fs::read_dir(folder) {
            Ok(entries) => entries,
            Err(error) if folder == self.root => return Err(error),
            // It has gone, or the sandbox hides it.
            Err(_) => return Ok(()),
        };
        if self.is_first && !ignored {
            self.rules.add(folder);
        }
        for entry in entries.flatten() {
            let (Ok(kind), name) = (entry.file_type(), entry.file_name()) else { continue };
            // Git stores nothing under these names.
            if name.eq_ignore_ascii_case(".git") || (kind.is_symlink() && name.eq_ignore_ascii_case(".gitmodules")) {
                continue;
            }
            if kind.is_dir() {
                self.folder(entry.path(), ignored);
            } else if kind.is_file() || kind.is_symlink() {
                self.file(&entry, ignored);
            }
        }
        if self.known.len() > MOST_FILES {
            let fix = "list the folders that the job does not change in .gitignore";
            return Err(io::Error::other(format!("it has more than {MOST_FILES} files; {fix}")));
        }
        Ok(())
    }

    fn folder(&mut self, path: PathBuf, mut ignored: bool) {
        let relative = path.strip_prefix(self.root).unwrap_or(&path);
        let name = Name::new(relative.as_os_str().as_bytes());
        let inside = Name(format!("{name}/"));
        let is_followed = self.known.range(&inside..).next().is_some_and(|(first, _)| first.0.starts_with(&inside.0));
        ignored = ignored || self.rules.ignore(&path, true);
        if !ignored && !is_followed && (is_cache(&path) || (!self.is_first && self.is_ignored_now(&path))) {
            ignored = true;
            self.left_out.push(name);
        }
        if (!ignored || is_followed || self.protected.reach(relative)) && !self.hidden.contains(&path) {
            self.pending.push((path, ignored));
        }
    }

    fn is_ignored_now(&mut self, folder: &Path) -> bool {
        let rules = self.rules_now.get_or_insert_with(|| Rules::around(self.root));
        folder.ancestors().skip(1).take_while(|above| above.starts_with(self.root)).for_each(|above| rules.add(above));
        rules.ignore(folder, true)
    }

    fn file(&mut self, entry: &DirEntry, ignored: bool) {
        let path = entry.path();
        let relative = path.strip_prefix(self.root).unwrap_or(&path);
        let name = Name::new(relative.as_os_str().as_bytes());
        if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
            self.links.push(relative.into());
        }
        let known = match self.known.get_mut(&name) {
            Some(known) => known,
            None if (ignored || self.rules.ignore(&path, false)) && !self.protected.cover(relative) => return,
            None => self.known.entry(name.clone()).or_default(),
        };
        if self.on_nfs && entry.file_type().is_ok_and(|kind| kind.is_file()) {
            // Until a file is opened, NFS may answer from its cache, which hides what other nodes have written.
            let _ = files::open(&path);
        }
        let Ok(metadata) = entry.metadata() else { return };
        let stamp = Stamp::of(&metadata);
        known.found = true;
        if known.stamp.as_ref() != Some(&stamp) {
            known.stamp = stamp.is_settled(self.began).then_some(stamp);
            self.stale.push((name, metadata));
        }
    }
}
