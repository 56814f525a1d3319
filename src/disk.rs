//! What many modules do with files: read one that a person wrote, replace one whole, find a repository's root.

use std::fs::File;
use std::io::Read;
use std::path::Path;

pub(crate) use nac_executor::disk::{private_folder, replace, repository_root};

use crate::problem::Problem;
use crate::text::{self, Decoded};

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
    let Decoded { text, malformed } = text::decode(bytes);
    if malformed {
        let line = text.lines().position(|line| line.contains('\u{fffd}')).unwrap_or(0) + 1;
        return Err(Problem::at(path, &text, line, "this is not UTF-8 text").help("save the file as UTF-8"));
    }
    Ok(text.replace('\r', "\n"))
}
