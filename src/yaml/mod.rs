//! YAML as people type it, read into typed values, with every fault shown at its line.
//!
//! A text is first parsed into a bounded tree (`tree`), and values are then taken from the tree (`typed`). Any type
//! read here forgives the same things: one item where a list is expected, `yes` and `no`, a number meant as text, a
//! key left empty, and keys in another letter case or with `-` for `_`.

mod inspect;
mod lines;
mod tree;
mod typed;

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::disk;
use crate::problem::Problem;
pub(crate) use inspect::{At, Literal, Shape};
pub(crate) use lines::Position;
use tree::Cause;
pub(crate) use typed::boolean;

/// The most bytes in any YAML file. Recordings of long runs are the largest.
const LARGEST: usize = 64 << 20;

/// Reads the YAML file at `path`.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T, Problem> {
    parse(path, &disk::read_text(path, LARGEST)?)
}

/// Reads `text` as YAML. Problems are said to be in `path`.
pub fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, Problem> {
    Document::new(path, text).parse()
}

/// A YAML text, kept so that a fault found later can still be shown at its line.
#[derive(Debug, Clone)]
pub(crate) struct Document {
    pub path: PathBuf,
    pub text: String,
}

impl Document {
    pub fn new(path: &Path, text: &str) -> Self {
        Self { path: path.into(), text: crate::text::normalize(text) }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        disk::within(&self.path, self.text.len(), LARGEST)?;
        let root = tree::parse(&self.text).map_err(|error| self.malformed(&error))?;
        if let Some((anchor, line)) = lines::confusable_anchor(&self.text) {
            let problem = Problem::at(&self.path, &self.text, line, format!("the anchor `{anchor}` is defined twice"));
            return Err(problem.help("give each anchor a name of its own"));
        }
        typed::read(&root).map_err(|fault| {
            let line = lines::line_of(&self.text, fault.position.unwrap_or_default());
            let problem = Problem::at(&self.path, &self.text, line, fault.message);
            match self.fix_for_paste(line).map(String::from).or(fault.help) {
                Some(help) => problem.help(help),
                None => problem,
            }
        })
    }

    /// A problem at the line where the value at `position` starts.
    pub fn problem(&self, position: Position, message: impl Into<String>) -> Problem {
        Problem::at(&self.path, &self.text, lines::line_of(&self.text, position), message)
    }

    /// The fix, if `line` or one just before it shows a trace of copying from a page or a chat.
    fn fix_for_paste(&self, line: usize) -> Option<&'static str> {
        self.text.lines().take(line).skip(line.saturating_sub(2)).find_map(|text| match text {
            _ if text.starts_with("```") => Some("remove the lines of backticks around the YAML"),
            _ if text.contains(":\u{a0}") || text.contains("-\u{a0}") => {
                Some("replace the no-break space with a plain one")
            }
            _ => None,
        })
    }

    fn malformed(&self, error: &tree::Error) -> Problem {
        let problem = Problem::at(&self.path, &self.text, error.line, &error.message);
        let line = self.text.lines().nth(error.line.saturating_sub(1)).unwrap_or_default();
        let indentation = &line[..line.len() - line.trim_start().len()];
        if let Some(help) = self.fix_for_paste(error.line) {
            return problem.help(help);
        }
        problem.help(match error.cause {
            Cause::Known(help) => help,
            _ if indentation.contains(|space| space != ' ') => "indent with plain spaces only",
            Cause::Escape => "put text that has a backslash in 'single quotes'",
            Cause::Syntax => {
                "check the indentation, and put text in quotes if it holds `: ` or starts with punctuation"
            }
        })
    }
}
