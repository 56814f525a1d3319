//! Reading and replacing files, with the refusals that hold even without a sandbox.

use std::collections::HashMap;
use std::fs::{self, File, Permissions};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use memchr::memmem;
use parking_lot::Mutex;

use super::edit;
use super::environment::Environment;
use crate::error::Error;
use crate::paths::{Resolved, resolve};
use crate::protocol::{LARGEST, MARGIN, PageHeader, PageRange};
use crate::secrets::REDACTED;
use crate::trees::Patterns;
use crate::values::{Actor, Replacement};

/// In Base64 this is the 5 MB that providers accept.
const LARGEST_IMAGE: u64 = 3_750_000;

pub struct Files {
    protect: Vec<Vec<String>>,
    protected: OnceLock<Patterns>,
    frozen: Vec<PathBuf>,
    resumed_from: Option<SystemTime>,
    /// A digest of each file as each actor last read or wrote it.
    seen: Mutex<HashMap<(Actor, PathBuf), u64>>,
    /// Held while a new content is put in place.
    closed: Mutex<bool>,
}

impl Files {
    pub fn new(protect: Vec<Vec<String>>, frozen: Vec<PathBuf>, resumed_from: Option<SystemTime>) -> Self {
        Self {
            protect,
            protected: OnceLock::new(),
            frozen,
            resumed_from,
            seen: Mutex::default(),
            closed: Mutex::default(),
        }
    }

    pub fn read(&self, environment: &Environment, path: &str) -> Result<Vec<u8>, Error> {
        let real = resolve(&environment.path(path)).real;
        let content = read_whole(&real).map_err(|error| environment.failure("read", path, &error))?;
        self.seen.lock().insert((Actor::Plugin, real), digest(&content));
        Ok(content)
    }

    /// The lines in `range`, or a picture.
    pub fn page(
        &self,
        environment: &Environment,
        path: &str,
        range: PageRange,
    ) -> Result<(PageHeader, Vec<u8>), Error> {
        let real = resolve(&environment.path(path)).real;
        let failed = |error| environment.failure("read", path, &error);
        let (file, size) = open(&real).map_err(failed)?;
        let mut reader = BufReader::with_capacity(32 << 10, file);
        let start = reader.fill_buf().map_err(failed)?;
        if let Some(media_type) = picture(start) {
            if size > LARGEST_IMAGE {
                let cause = format!("a picture of {size} bytes, and at most {LARGEST_IMAGE} can be shown");
                return Err(Error::Refused(format!("`{path}` is {cause}; make a smaller copy with a command")));
            }
            return Ok((PageHeader::Image { media_type: media_type.into() }, self.read(environment, path)?));
        }
        if start.contains(&0) {
            let cause = format!("binary, or text in UTF-16 ({size} bytes)");
            return Err(Error::Refused(format!("`{path}` is {cause}; use a command such as file, xxd or iconv")));
        }
        let mut hasher = DefaultHasher::new();
        let page = paginate(reader, range, &mut hasher).map_err(failed)?;
        self.seen.lock().insert((Actor::Model, real), hasher.finish());
        Ok(page)
    }

    /// The file that a write to `path` would change, unless that is forbidden under any of its names.
    fn writable(&self, environment: &Environment, path: &str) -> Result<PathBuf, Error> {
        let Resolved { real, links } = resolve(&environment.path(path));
        let refuse = |why: &str| Err(Error::Refused(format!("cannot change `{path}`: {why}")));
        if path.ends_with('/') || real.is_dir() {
            return refuse("that names a folder, not a file");
        }
        let mut names: Vec<PathBuf> = Vec::new();
        for (link, rest) in &links {
            if !rest.components().any(|part| part == Component::ParentDir) {
                names.push(link.iter().chain(rest).collect());
            }
        }
        names.push(real.clone());
        for name in names {
            let Ok(inside) = name.strip_prefix(&environment.workspace) else { continue };
            if environment.read_only {
                return refuse("this work is read-only, so report what should change instead");
            }
            if let Some(pattern) = self.protected.get_or_init(|| Patterns::new(&self.protect)).matching(inside) {
                return refuse(&format!("the job protects `{pattern}`, so reach the goal without it"));
            }
        }
        let settings = environment.workspace.join(".nac");
        let mut inputs = self.frozen.iter().chain([&settings]);
        if inputs.any(|input| real.starts_with(resolve(&environment.path(input)).real)) {
            return refuse("the job's own files and `.nac/` are the user's to change");
        }
        match environment.obstacle(&real, true) {
            Some(why) => refuse(&why),
            None => Ok(real),
        }
    }

    pub fn write(&self, environment: &Environment, path: &str, actor: Actor, content: &[u8]) -> Result<(), Error> {
        self.change(environment, path, actor, true, |_, stale| {
            if stale {
                let fix = "read it again and redo your change on what is there now, or use edit";
                return Err(Error::Refused(format!("`{path}` has changed since you read it; {fix}")));
            }
            Ok((content.to_vec(), ()))
        })
    }

    /// Edits apply to the file as it is now, so they never undo what someone else did to it.
    pub fn edit(&self, environment: &Environment, path: &str, edits: &[Replacement]) -> Result<Vec<usize>, Error> {
        self.change(environment, path, Actor::Model, false, |old, _| {
            edit::apply(old, edits).map_err(|why| Error::Failed(format!("`{path}` is unchanged: {why}")))
        })
    }

    /// Lets a write in progress finish, and no other begin.
    pub fn close(&self) {
        *self.closed.lock() = true;
    }

    /// What a resumed worker read before, another executor saw.
    fn has_changed_since_resume(&self, path: &Path) -> bool {
        self.resumed_from.is_some_and(|since| path.metadata().and_then(|it| it.modified()).is_ok_and(|at| at > since))
    }

    /// Replaces a file with what `make` makes of its content, given whether that changed since `actor` last saw it.
    fn change<T>(
        &self,
        environment: &Environment,
        path: &str,
        actor: Actor,
        create: bool,
        make: impl FnOnce(&[u8], bool) -> Result<(Vec<u8>, T), Error>,
    ) -> Result<T, Error> {
        let real = self.writable(environment, path)?;
        let failed = |error| environment.failure("write", path, &error);
        let folder = real.parent().unwrap_or(&real);
        if create {
            fs::create_dir_all(folder).map_err(failed)?;
        }
        // Executors take turns from the check to the rename. The lock is on the folder, since the file gets replaced.
        let lock = File::open(folder).map_err(failed)?;
        // Some network file systems cannot lock a folder; the check still holds there, but for that instant.
        let _ = lock.lock();
        let old = match read_whole(&real) {
            Err(error) if create && error.kind() == io::ErrorKind::NotFound => None,
            read => Some(read.map_err(failed)?),
        };
        let seen = self.seen.lock().get(&(actor, real.clone())).copied();
        let stale = match (seen, &old) {
            (_, None) => false,
            (Some(seen), Some(old)) => seen != digest(old),
            (None, Some(_)) => actor == Actor::Model && self.has_changed_since_resume(&real),
        };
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
            self.seen.lock().insert((actor, real), digest(&new));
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
    file.read_to_end(&mut content)?;
    Ok(content)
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
fn paginate(mut reader: impl BufRead, range: PageRange, hasher: &mut impl Hasher) -> io::Result<(PageHeader, Vec<u8>)> {
    let mut text = Vec::new();
    let mut piece = Vec::new();
    let mut total = 0;
    let mut lines = 0;
    let mut cut = false;
    let mut at_start = true;
    let longest = range.bytes.saturating_add(MARGIN);
    while (&mut reader).take(longest as u64).read_until(b'\n', &mut piece)? > 0 {
        hasher.write(&piece);
        total += u64::from(at_start);
        let is_next = at_start && total == range.first.saturating_add(lines) && lines < range.lines;
        at_start = piece.ends_with(b"\n");
        if is_next && (lines == 0 || text.len() + piece.len() <= range.bytes) {
            cut = !at_start && piece.len() == longest;
            text.extend(&piece);
            lines += 1;
        }
        piece.clear();
    }
    Ok((PageHeader::Text { lines, total, cut }, text))
}
