//! What checkpoints ask of an executor: which files changed, their content, and putting a version back. The store
//! stays with the session's owner, so a target needs no git.

mod files;
mod ignored;
mod links;
mod patterns;
mod scan;

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

pub(crate) use self::files::{fetch, put};
pub use self::ignored::is_cache;
pub use self::patterns::{Patterns, Protection};
pub(crate) use self::scan::Scanner;

/// The size of the largest file whose content is kept.
pub const LARGEST: u64 = 32 << 20;

/// A path within the workspace, as text whatever its bytes: a control character, a quote, a backslash or a byte that
/// is not UTF-8 is written `\ooo`, as git does between quotes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Name(String);

impl Name {
    pub fn new(path: &[u8]) -> Self {
        let mut text = String::with_capacity(path.len());
        let escape = |text: &mut String, bytes: &[u8]| text.extend(bytes.iter().map(|byte| format!("\\{byte:03o}")));
        for chunk in path.utf8_chunks() {
            for character in chunk.valid().chars() {
                match character.is_ascii_control() || matches!(character, '"' | '\\') {
                    true => escape(&mut text, &[character as u8]),
                    false => text.push(character),
                }
            }
            escape(&mut text, chunk.invalid());
        }
        Self(text)
    }

    pub fn path(&self) -> PathBuf {
        let mut parts = self.0.split('\\');
        let mut bytes = Vec::from(parts.next().unwrap_or_default());
        for (octal, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
            bytes.extend(u8::from_str_radix(octal, 8).into_iter().chain(rest.bytes()));
        }
        OsString::from_vec(bytes).into()
    }

    /// The folders that it is in, outermost first.
    pub fn folders(&self) -> impl DoubleEndedIterator<Item = Name> {
        self.0.match_indices('/').map(|(end, _)| Self(self.0[..end].into()))
    }

    /// Whether it leads from the workspace downwards.
    pub fn is_within(&self) -> bool {
        self.path().components().all(|part| matches!(part, std::path::Component::Normal(_)))
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

/// What is at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    File,
    Executable,
    /// A symbolic link, whose content is its target.
    Link,
    /// A file that is too large, or unreadable. Only a fingerprint is kept.
    Unkept,
}

/// One state of a file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub kind: Kind,
    /// Git's id for its content.
    pub id: String,
}

impl Version {
    pub fn of(kind: Kind, content: &[u8]) -> Self {
        Self::hashed(kind, Self::hasher(content.len() as u64).chain_update(content))
    }

    fn hasher(size: u64) -> Sha1 {
        Sha1::new_with_prefix(format!("blob {size}\0"))
    }

    fn hashed(kind: Kind, hasher: Sha1) -> Self {
        Self { kind, id: format!("{:x}", hasher.finalize()) }
    }
}

/// Asks which files may have changed since the last scan.
#[derive(Debug, Serialize, Deserialize)]
pub struct Scan {
    /// Paths to fingerprint whatever their size and the ignore rules.
    pub protect: Protection,
    /// Files to look at even if they are left out, because a file tool has named them.
    pub named: Vec<Name>,
    /// Starts afresh: all is reported, and these files are followed even if they are now ignored.
    pub known: Option<Vec<Name>>,
}

/// What a scan found.
#[derive(Debug, Serialize, Deserialize)]
pub struct Scanned {
    pub files: Vec<Seen>,
    /// The folders that were left out although the rules of the first scan do not ignore them.
    pub left_out: Vec<Name>,
    /// What [`Protection::linked`] would be, as the links are now.
    pub linked: Vec<String>,
    /// A file that is made after this scan is born after this time.
    pub began: SystemTime,
}

/// A file that may have changed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Seen {
    pub name: Name,
    /// `None` if it is gone.
    pub version: Option<Version>,
    pub size: u64,
    /// How long ago it changed, by the clock of the machine that has it.
    pub age: Option<Duration>,
    /// Whether it is seen only because it is protected: the rules of the first scan ignore it.
    pub ignored: bool,
    /// Whether it is seen only because it is among [`Scan::named`].
    pub veiled: bool,
    /// When it was made, unless an earlier scan has seen it under any name.
    pub born: Option<SystemTime>,
    /// If not everyone may read it, the permissions that its group and others lack.
    pub withheld: u32,
}

impl Seen {
    fn gone(name: Name) -> Self {
        Self { name, version: None, size: 0, age: None, ignored: false, veiled: false, born: None, withheld: 0 }
    }

    pub fn has_content(&self) -> bool {
        self.version.as_ref().is_some_and(|version| version.kind != Kind::Unkept)
    }
}
