//! What many modules do with files: read one that a person wrote, replace one whole, find a repository's root.

use std::fs::{DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use crate::problem::Problem;

/// The text of a file that may hold at most `limit` bytes.
pub(crate) fn read_text(path: &Path, limit: usize) -> Result<String, Problem> {
    decode(path, &read_bytes(path, limit)?)
}

/// The content of a file that may hold at most `limit` bytes.
pub(crate) fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Problem::new(format!("cannot read {}: {error}", path.display())))?;
    within(path, bytes.len(), limit)?;
    Ok(bytes)
}

/// Refuses a file of `size` bytes if that is past `limit`.
pub(crate) fn within(path: &Path, size: usize, limit: usize) -> Result<(), Problem> {
    if size > limit {
        return Err(Problem::new(format!("{} is larger than the limit of {} MB", path.display(), limit >> 20)));
    }
    Ok(())
}

/// The text in the `bytes` of a file, without a byte order mark and with `\n` for line ends.
pub(crate) fn decode(path: &Path, bytes: &[u8]) -> Result<String, Problem> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let line = text.lines().position(|line| line.contains('\u{fffd}')).unwrap_or(0) + 1;
        return Err(Problem::at(path, &text, line, "this is not UTF-8 text").help("save the file as UTF-8"));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Makes `folder` and any above it, for the user alone.
pub(crate) fn private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).recursive(true).create(folder)
}

/// Puts a file of nac's own state in place in one step, with any folders that it needs.
pub(crate) fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    private_folder(folder)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    new.write_all(content)?;
    Ok(new.persist(path).map(drop)?)
}

/// The root of the git repository that `path` is in.
pub(crate) fn repository_root(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}
