//! Reading and replacing files, with the refusals that hold even without a sandbox.

use std::collections::HashMap;
use std::fs::{self, File, Permissions};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use memchr::memmem;
use parking_lot::Mutex;

use super::edit;
use super::paths::{Resolved, resolve};
use super::place::Place;
use crate::executor::Error;
use crate::executor::protocol::{Edit, Hand, LARGEST, MARGIN, Page};
use crate::executor::snapshot::Patterns;
use crate::secrets::REDACTED;

/// In Base64 this is the 5 MB that providers accept.
const LARGEST_IMAGE: u64 = 3_750_000;

pub struct Files {
    protect: Vec<String>,
    protected: OnceLock<Patterns>,
    frozen: Vec<PathBuf>,
    /// A digest of each file as each hand last read or wrote it.
    seen: Mutex<HashMap<(Hand, PathBuf), u64>>,
    /// Held while a new content is put in place.
    closed: Mutex<bool>,
}

impl Files {
    pub fn new(protect: Vec<String>, frozen: Vec<PathBuf>) -> Self {
        Self { protect, protected: OnceLock::new(), frozen, seen: Mutex::default(), closed: Mutex::default() }
    }

    pub fn read(&self, place: &Place, path: &str) -> Result<Vec<u8>, Error> {
        let real = resolve(&place.path(path)).real;
        let content = read_whole(&real).map_err(|error| place.failure("read", path, &error))?;
        self.seen.lock().insert((Hand::Plugin, real), digest(&content));
        Ok(content)
    }

    /// Up to `lines` lines from line `first` on, within about `bytes`; or a picture.
    pub fn page(
        &self,
        place: &Place,
        path: &str,
        first: u64,
        lines: u64,
        bytes: usize,
    ) -> Result<(Page, Vec<u8>), Error> {
        let real = resolve(&place.path(path)).real;
        let failed = |error| place.failure("read", path, &error);
        let (file, size) = open(&real).map_err(failed)?;
        let mut reader = BufReader::with_capacity(32 << 10, file);
        let start = reader.fill_buf().map_err(failed)?;
        if let Some(media_type) = picture(start) {
            if size > LARGEST_IMAGE {
                let cause = format!("a picture of {size} bytes, and at most {LARGEST_IMAGE} can be shown");
                return Err(Error::Refused(format!("`{path}` is {cause}; make a smaller copy with a command")));
            }
            return Ok((Page::Image { media_type: media_type.into() }, self.read(place, path)?));
        }
        if start.contains(&0) {
            let cause = format!("binary, or text in UTF-16 ({size} bytes)");
            return Err(Error::Refused(format!("`{path}` is {cause}; use a command such as file, xxd or iconv")));
        }
        let (page, text, digest) = paginate(reader, first, lines, bytes).map_err(failed)?;
        self.seen.lock().insert((Hand::Model, real), digest);
        Ok((page, text))
    }

    /// The file that a write to `path` would change, unless that is forbidden under any of its names.
    pub fn writable(&self, place: &Place, path: &str) -> Result<PathBuf, Error> {
        let Resolved { real, links } = resolve(&place.path(path));
        let refuse = |why: &str| Err(Error::Refused(format!("cannot change `{path}`: {why}")));
        if path.ends_with('/') || real.is_dir() {
            return refuse("that names a folder, not a file");
        }
        let plain = |rest: &PathBuf| !rest.components().any(|part| part == std::path::Component::ParentDir);
        let aliases =
            links.iter().filter(|(_, rest)| plain(rest)).map(|(link, rest)| link.iter().chain(rest).collect());
        for name in aliases.chain([real.clone()]) {
            let Ok(inside) = name.strip_prefix(&place.workspace) else { continue };
            if place.read_only {
                return refuse("this work is read-only, so report what should change instead");
            }
            if let Some(pattern) = self.protected.get_or_init(|| Patterns::new(&self.protect)).matching(inside) {
                return refuse(&format!("the job protects `{pattern}`, so reach the goal without it"));
            }
        }
        let settings = place.workspace.join(".nac");
        if self
            .frozen
            .iter()
            .chain([&settings])
            .any(|input| real.starts_with(resolve(&place.workspace.join(input)).real))
        {
            return refuse("the job's own files and `.nac/` are the user's to change");
        }
        place.obstacle(&real, true).map_or(Ok(real), |why| refuse(&why))
    }

    pub fn write(&self, place: &Place, path: &str, by: Hand, content: &[u8]) -> Result<(), Error> {
        self.change(place, path, by, true, |_, stale| {
            if stale {
                let fix = "read it again and redo your change on what is there now, or use edit";
                return Err(Error::Refused(format!("`{path}` has changed since you read it; {fix}")));
            }
            Ok((content.to_vec(), ()))
        })
    }

    /// Edits apply to the file as it is now, so they never undo what someone else did to it.
    pub fn edit(&self, place: &Place, path: &str, edits: &[Edit]) -> Result<Vec<usize>, Error> {
        self.change(place, path, Hand::Model, false, |old, _| {
            edit::apply(old, edits).map_err(|why| Error::Failed(format!("`{path}` is unchanged: {why}")))
        })
    }

    /// Lets a write in progress finish, and no other begin.
    pub fn close(&self) {
        *self.closed.lock() = true;
    }

    /// Replaces a file with what `make` makes of its content, given whether that changed since `by` last saw it.
    fn change<T>(
        &self,
        place: &Place,
        path: &str,
        by: Hand,
        create: bool,
        make: impl FnOnce(&[u8], bool) -> Result<(Vec<u8>, T), Error>,
    ) -> Result<T, Error> {
        let real = self.writable(place, path)?;
        let failed = |error| place.failure("write", path, &error);
        let folder = real.parent().unwrap_or(&real);
        if create {
            fs::create_dir_all(folder).map_err(failed)?;
        }
        // Executors take turns from the check to the rename. The lock is on the folder, since the file gets replaced.
        let turn = File::open(folder).map_err(failed)?;
        // Some network file systems cannot lock a folder; the check still holds there, but for that instant.
        let _ = turn.lock();
        let old = match read_whole(&real) {
            Err(error) if create && error.kind() == io::ErrorKind::NotFound => None,
            read => Some(read.map_err(failed)?),
        };
        let seen = self.seen.lock().get(&(by, real.clone())).copied();
        let stale = seen.zip(old.as_deref()).is_some_and(|(seen, old)| seen != digest(old));
        let old = old.unwrap_or_default();
        let (new, answer) = make(&old, stale)?;

        let marks = |content: &[u8]| memmem::find_iter(content, REDACTED).count();
        if marks(&new) > marks(&old) {
            let cause = format!("{REDACTED} only stands in for a secret that you are not shown, and would destroy it");
            return Err(Error::Refused(format!("`{path}` is unchanged: {cause}; edit the text around it instead")));
        }
        let closed = self.closed.lock();
        if *closed {
            return Err(Error::Lost("the executor is closed".into()));
        }
        replace(&real, folder, &new).map_err(failed)?;
        if !stale {
            self.seen.lock().insert((by, real), digest(&new));
        }
        Ok(answer)
    }
}

/// Puts `content` in place in one step, with the mode and the owner of what it replaces.
fn replace(path: &Path, folder: &Path, content: &[u8]) -> io::Result<()> {
    let old = path.metadata().ok();
    if old.is_some() {
        rustix::fs::access(path, rustix::fs::Access::WRITE_OK)?;
    }
    let mode = Permissions::from_mode(if old.is_some() { 0o600 } else { 0o666 });
    let mut new = match tempfile::Builder::new().prefix(".nac-write-").permissions(mode).tempfile_in(folder) {
        // A file may be writable in a folder that is not.
        Err(error) if old.is_some() && error.kind() == io::ErrorKind::PermissionDenied => {
            return fs::write(path, content);
        }
        made => made?,
    };
    new.write_all(content)?;
    if let Some(old) = old {
        // Only root can give a file away.
        let _ = fchown(new.as_file(), Some(old.uid()), Some(old.gid()));
        new.as_file().set_permissions(old.permissions())?;
    }
    new.persist(path)?;
    Ok(())
}

/// Opens an ordinary file and gives its size. A pipe or a device might never end.
fn open(path: &Path) -> io::Result<(File, u64)> {
    match path.metadata()? {
        found if found.is_file() => Ok((File::open(path)?, found.len())),
        found if found.is_dir() => Err(io::Error::other("it is a folder; list it with glob")),
        _ => Err(io::Error::other("it is not an ordinary file")),
    }
}

fn read_whole(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, size) = open(path)?;
    if size > LARGEST as u64 {
        return Err(io::Error::other(format!("it is larger than {} MB; use a command", LARGEST >> 20)));
    }
    let mut content = Vec::new();
    file.read_to_end(&mut content).map(|_| content)
}

fn digest(content: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(content);
    hasher.finish()
}

fn picture(start: &[u8]) -> Option<&'static str> {
    match start {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] if start.contains(&0) => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

/// Goes through the whole file in bounded memory, to count its lines and digest it as well.
fn paginate(mut reader: impl BufRead, first: u64, most: u64, bytes: usize) -> io::Result<(Page, Vec<u8>, u64)> {
    let mut hasher = DefaultHasher::new();
    let mut text = Vec::new();
    let mut piece = Vec::new();
    let mut total = 0;
    let mut lines = 0;
    let mut cut = false;
    let mut at_start = true;
    let longest = bytes + MARGIN;
    while (&mut reader).take(longest as u64).read_until(b'\n', &mut piece)? > 0 {
        hasher.write(&piece);
        total += u64::from(at_start);
        let is_next = at_start && total == first.saturating_add(lines) && lines < most;
        at_start = piece.ends_with(b"\n");
        if is_next && (lines == 0 || text.len() + piece.len() <= bytes) {
            cut = !at_start && piece.len() == longest;
            text.extend(&piece);
            lines += 1;
        }
        piece.clear();
    }
    Ok((Page::Text { lines, total, cut }, text, hasher.finish()))
}
