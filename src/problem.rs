//! A fault in something that a person wrote, shown with its place and its fix.

use std::fmt;
use std::path::Path;

use crate::text;

/// How many characters of a source line are shown.
const WIDEST: usize = 200;

/// A fault in a job, a script, a config file or an argument. It is found before any model call.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Problem {
    message: String,
    excerpt: Option<String>,
    help: Option<String>,
}

impl Problem {
    /// A problem that belongs to no line of a file.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), excerpt: None, help: None }
    }

    /// A problem at `line`, counted from 1, of the file `path` whose text is `source`.
    pub(crate) fn at(path: &Path, source: &str, line: usize, message: impl Into<String>) -> Self {
        // A parser that runs out of text blames the line after the last.
        let line = line.clamp(1, source.lines().count().max(1));
        let text = source.lines().nth(line - 1).unwrap_or_default().trim_end();
        let shown: String = text.chars().take(WIDEST).collect();
        let more = if shown.len() < text.len() { "…" } else { "" };
        let margin = " ".repeat(line.to_string().len());
        let excerpt = format!("{margin}--> {}:{line}\n{margin} |\n{line} | {shown}{more}\n{margin} |", path.display());
        Self { excerpt: Some(excerpt), ..Self::new(message) }
    }

    /// Adds what to do about it.
    #[must_use]
    pub fn help(self, text: impl Into<String>) -> Self {
        Self { help: Some(text.into()), ..self }
    }

    /// What is wrong, without the place or the help.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The same problem, said to be where `other` is unless it has a place already.
    pub(crate) fn or_at(self, other: Problem) -> Self {
        Self { excerpt: self.excerpt.or(other.excerpt), ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&text::inert(&text::shorten(&self.message, 8_000)))?;
        if let Some(excerpt) = &self.excerpt {
            write!(out, "\n{}", text::inert(excerpt))?;
        }
        if let Some(help) = &self.help {
            write!(out, "\nhelp: {}", text::inert(&text::shorten(help, 8_000)))?;
        }
        Ok(())
    }
}
