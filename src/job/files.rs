//! Reads the files that a job is made of, from disk or from the bundle, and remembers which they were.
//!
//! A path on disk is absolute and a bundled one relative, so `../lua/cargo.lua` leads the same way in both.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use sha2::{Digest, Sha256};

use super::guest::Fence;
use super::{Job, Source};
use crate::problem::Problem;
use crate::{bundled, disk, text};

/// The most bytes in a job file, a script or a prompt.
pub(super) const LARGEST: usize = 1 << 20;

#[derive(Debug, Default)]
pub(crate) struct Files {
    /// Each file read from disk, with the digest of its content.
    pub read: BTreeMap<PathBuf, String>,
    /// Each path that was looked at, found or not: a change to any of them may change the job.
    pub sought: BTreeSet<PathBuf>,
    /// Set where the caller is not the user.
    pub(super) fence: Option<Fence>,
}

impl Files {
    pub(super) fn may_read(&self, path: &Path) -> Result<(), Problem> {
        self.fence.as_ref().map_or(Ok(()), |fence| fence.may_read(path))
    }

    /// The one true path of the file at `path`, if there is a file.
    pub(super) fn find(&mut self, path: &Path) -> Option<PathBuf> {
        let plain = normalize(path);
        if path.is_relative() {
            return bundled::file(plain.to_str()?).map(|_| plain);
        }
        self.sought.insert(plain);
        let real = path.canonicalize().ok().filter(|real| real.is_file())?;
        self.sought.insert(real.clone());
        Some(real)
    }

    /// The file that `name` leads to from `folder`.
    pub(super) fn named(&mut self, folder: &Path, name: &str) -> Result<PathBuf, Problem> {
        let path = folder.join(name.trim());
        self.find(&path).ok_or_else(|| {
            let path = normalize(&path);
            let problem = Problem::new(format!("there is no file {}", path.display()));
            let beside = path.parent().map(names_in).unwrap_or_default();
            let typed = path.file_name().unwrap_or_default().to_string_lossy();
            match text::nearest(&typed, beside.iter().map(String::as_str)) {
                _ if path.is_dir() => problem.help("that is a folder; name a file in it"),
                Some(nearest) => problem.help(format!("did you mean `{nearest}`?")),
                None if name.contains('\\') => problem.help("write paths with `/`"),
                None => problem,
            }
        })
    }

    /// Reads a file that [`Self::find`] found.
    pub(super) fn load(&mut self, path: PathBuf) -> Result<Source, Problem> {
        if let Some(text) = path.to_str().filter(|_| path.is_relative()).and_then(bundled::file) {
            return Ok(Source { path, text: text.into() });
        }
        self.may_read(&path)?;
        let bytes = disk::read_bytes(&path, LARGEST)?;
        self.read.insert(path.clone(), digest(&bytes));
        Ok(Source { text: disk::decode(&path, &bytes)?, path })
    }

    /// Counts the file at `path`, which something else reads, among these. It need not be there.
    pub fn note(&mut self, path: &Path) {
        if let Some(real) = self.find(path).filter(|real| !self.read.contains_key(real)) {
            let _ = self.load(real);
        }
    }

    /// Adds to `modules` what `script` requires from beside it, and what those require.
    ///
    /// A module that is not there is left for Lua to report, since the `require` may be in a comment.
    pub(super) fn load_modules(
        &mut self,
        script: &Source,
        within: &Path,
        modules: &mut Vec<Source>,
    ) -> Result<(), Problem> {
        let mut wanted = required(script);
        while let Some(path) = wanted.pop() {
            let Some(real) = self.find(&path) else { continue };
            if modules.iter().any(|module| module.path == path) {
                continue;
            }
            let module = Source { path, ..self.load(confined(real, within)?)? };
            wanted.extend(required(&module));
            modules.push(module);
        }
        Ok(())
    }
}

/// The paths in a script's literal `require("./name")` calls.
fn required(script: &Source) -> Vec<PathBuf> {
    let folder = script.path.parent().unwrap_or(Path::new(""));
    let names = script.text.split("require").skip(1).filter_map(|after| {
        let quoted = after.trim_start().trim_start_matches('(').trim_start().strip_prefix(['"', '\''])?;
        quoted.split(['"', '\'']).next().filter(|name| name.starts_with("./") || name.starts_with("../"))
    });
    names.map(|name| normalize(&folder.join(format!("{}.lua", name.trim_end_matches(".lua"))))).collect()
}

/// Refuses a file on disk that lies outside `within`.
pub(super) fn confined(path: PathBuf, within: &Path) -> Result<PathBuf, Problem> {
    if path.is_absolute() && !path.starts_with(within) {
        let problem = Problem::new(format!("{} is outside the template's source", path.display()));
        return Err(problem.help("a shared template may use only the files that come with it"));
    }
    Ok(path)
}

/// The names in a folder on disk or in the bundle, sorted.
pub(super) fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<String> = match folder.to_str() {
        Some(top) if folder.is_relative() => bundled::names(top).map(String::from).collect(),
        _ => folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect(),
    };
    names.sort();
    names
}

/// `path` without `.` and `..`.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    plain
}

/// The SHA-256 of `bytes`, in hexadecimal.
fn digest(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

impl Job {
    /// A problem at the line of the job's files that holds `text`, for a fault that is found after loading.
    pub fn locate(&self, text: &str, message: impl Into<String>) -> Problem {
        let in_word = |character: char| character.is_alphanumeric() || "_-".contains(character);
        let holds = |line: &str| {
            let apart =
                |(start, _)| !line[..start].ends_with(in_word) && !line[start + text.len()..].starts_with(in_word);
            !line.trim_start().starts_with('#') && line.match_indices(text).any(apart)
        };
        let is_yaml = |path: &&PathBuf| path.extension().is_none_or(|ending| ending != "lua" && ending != "md");
        let (jobs, others): (Vec<_>, Vec<_>) = self.inputs.keys().partition(is_yaml);
        for path in jobs.into_iter().chain(others) {
            let Ok(file) = Files::default().load(path.clone()) else { continue };
            // The shortest line is the one most about the text, and not a sentence that mentions it.
            let lines = file.text.lines().enumerate().filter(|(_, line)| holds(line));
            if let Some((index, _)) = lines.min_by_key(|(_, line)| line.len()) {
                return Problem::at(path, &file.text, index + 1, message);
            }
        }
        Problem::new(message)
    }

    /// The job's files that no longer hold what they held when it loaded.
    pub fn changed_inputs(&self) -> Vec<PathBuf> {
        let same = |path: &Path, then: &str| {
            path.is_file() && disk::read_bytes(path, LARGEST).is_ok_and(|now| digest(&now) == then)
        };
        self.inputs.iter().filter(|(path, then)| !same(path, then)).map(|(path, _)| path.clone()).collect()
    }
}
