//! The name of a file in a tree.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A path from the top of a tree, as text whatever its bytes: a control character, a quote, a backslash or a byte that
/// is not UTF-8 is written `\ooo`, as git does between quotes. The default is the top itself.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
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

    /// What is called `child` in this folder.
    pub fn join(&self, child: impl AsRef<OsStr>) -> Self {
        let child = Self::new(child.as_ref().as_bytes());
        if self.0.is_empty() { child } else { Self(format!("{}/{}", self.0, child.0)) }
    }

    pub fn parent(&self) -> Self {
        self.folders().next_back().unwrap_or_default()
    }

    /// Its last part.
    pub fn file_name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// What follows `folder` in it, if it is beneath that.
    pub fn beneath(&self, folder: &Self) -> Option<&str> {
        if folder.0.is_empty() { Some(&self.0) } else { self.0.strip_prefix(&folder.0)?.strip_prefix('/') }
    }

    /// All the names that can be beneath it.
    pub fn descendants(&self) -> std::ops::Range<Self> {
        // `0` follows `/`.
        Self(format!("{}/", self.0))..Self(format!("{}0", self.0))
    }

    /// As seen from `folder`.
    pub fn shown_from(&self, folder: &Self) -> String {
        match self.beneath(folder) {
            Some(rest) => rest.into(),
            None => format!("../{}", self.shown_from(&folder.parent())),
        }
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
