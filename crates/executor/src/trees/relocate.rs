//! Mending the absolute paths in files that move between the checkout and a copy of it.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use regex::bytes::Regex;

use super::disk::{self, At};
use super::objects::link_target;

/// No larger file is a script or a list of paths.
const LARGEST: u64 = 1 << 20;

/// Turns paths in one folder into those in another.
#[derive(Clone)]
pub struct Relocation {
    /// Matches the old folder where a path begins with it.
    from: Regex,
    to: PathBuf,
}

impl Relocation {
    pub fn new(from: &Path, to: &Path) -> io::Result<Self> {
        let pattern = format!(r"(?-u){}(?<end>$|[^\w.-])", escape(from));
        Ok(Self { from: Regex::new(&pattern).map_err(io::Error::other)?, to: to.into() })
    }

    pub fn text(&self, text: &[u8]) -> Vec<u8> {
        let replace = |found: &regex::bytes::Captures| [self.to.as_os_str().as_bytes(), &found["end"]].concat();
        self.from.replace_all(text, replace).into_owned()
    }

    /// Mends the values of `env`.
    pub fn environment(&self, env: &mut BTreeMap<String, String>) {
        for value in env.values_mut() {
            *value = String::from_utf8_lossy(&self.text(value.as_bytes())).into_owned();
        }
    }

    /// Puts at `to` what is at `from`, if that is a link or a file with a path to mend, and says whether it was.
    /// Scripts count only if they `are_generated`, or in a virtual environment.
    pub fn transfer(&self, from: &Path, to: &Path, are_generated: bool) -> io::Result<bool> {
        let metadata = from.symlink_metadata().at(from)?;
        if metadata.is_symlink() {
            let target = self.text(&link_target(from)?);
            std::os::unix::fs::symlink(std::ffi::OsStr::from_bytes(&target), to).at(to)?;
            return Ok(true);
        }
        if metadata.len() > LARGEST || !may_hold_paths(from, are_generated) {
            return Ok(false);
        }
        let mut content = vec![];
        io::Read::read_to_end(&mut disk::open(from)?, &mut content).at(from)?;
        if content.contains(&0) || !self.from.is_match(&content) {
            return Ok(false);
        }
        fs::write(to, self.text(&content)).at(to)?;
        disk::open(to)?.set_modified(metadata.modified()?).at(to)?;
        fs::set_permissions(to, metadata.permissions()).at(to)?;
        Ok(true)
    }
}

fn escape(path: &Path) -> String {
    path.as_os_str().as_bytes().iter().map(|byte| format!(r"\x{byte:02x}")).collect()
}

/// Whether the tools that wrote `file` put absolute paths in its kind.
fn may_hold_paths(file: &Path, is_generated: bool) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let Some(folder) = file.parent() else { return false };
    if folder.ends_with("site-packages") {
        return name.ends_with(".pth") || name.ends_with(".egg-link") || name.starts_with("_");
    }
    if folder.ends_with("bin") {
        return is_generated || folder.with_file_name("pyvenv.cfg").exists();
    }
    folder.ends_with(".bin") || matches!(&*name, "pyvenv.cfg" | "direct_url.json")
}
