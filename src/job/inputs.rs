//! Looks again at the files that a loaded job was made from.

use std::path::{Path, PathBuf};

use super::files::{Files, LARGEST, digest};
use super::resolved::Job;
use crate::disk;
use crate::problem::Problem;

impl Job {
    /// A problem at the line of the job's files that holds `text`, for a fault that is found after loading.
    pub(crate) fn locate(&self, text: &str, message: impl Into<String>) -> Problem {
        let mut paths: Vec<_> = self.inputs.keys().collect();
        // Job files come first.
        paths.sort_by_key(|path| path.extension().is_some_and(|ending| ending == "lua" || ending == "md"));
        for path in paths {
            let Ok(file) = Files::default().load(path.clone()) else { continue };
            // The shortest line is the one most about the text, and not a sentence that mentions it.
            let lines = file.text.lines().enumerate().filter(|(_, line)| mentions(line, text));
            if let Some((index, _)) = lines.min_by_key(|(_, line)| line.len()) {
                return Problem::at(path, &file.text, index + 1, message);
            }
        }
        Problem::new(message)
    }

    /// The job's files that no longer hold what they held when it loaded.
    pub(crate) fn changed_inputs(&self) -> Vec<PathBuf> {
        let same = |path: &Path, then: &str| {
            path.is_file() && disk::read_bytes(path, LARGEST).is_ok_and(|now| digest(&now) == then)
        };
        self.inputs.iter().filter(|(path, then)| !same(path, then)).map(|(path, _)| path.clone()).collect()
    }
}

/// Whether `line` is no comment and holds `text`, other than inside a longer word.
fn mentions(line: &str, text: &str) -> bool {
    if line.trim_start().starts_with('#') {
        return false;
    }
    let in_word = |character: char| character.is_alphanumeric() || "_-".contains(character);
    line.match_indices(text).any(|(start, _)| {
        let before = &line[..start];
        let after = &line[start + text.len()..];
        !before.ends_with(in_word) && !after.starts_with(in_word)
    })
}
