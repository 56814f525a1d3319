//! A command to run in an executor.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A command to run in an executor. It starts in the workspace, with no input and no time limit.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Command {
    /// The line for a shell; if there is none, `words` are the program and its arguments.
    pub(crate) line: Option<String>,
    pub(crate) words: Vec<String>,
    pub(crate) timeout: Option<Duration>,
    /// Travels as the frame's body.
    #[serde(skip)]
    pub(crate) stdin: Vec<u8>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) dir: Option<String>,
    pub(crate) files: BTreeMap<String, String>,
    pub(crate) merged: bool,
    pub(crate) keep: usize,
    pub(crate) logged: bool,
    #[serde(skip)]
    shown_as: Option<String>,
}

impl Command {
    /// How much of each stream is kept unless [`Command::keep`] says otherwise.
    const KEEP: usize = 16 << 20;

    /// A line for `bash`, or for `sh` where there is none.
    pub fn shell(line: impl Into<String>) -> Self {
        Self { line: Some(line.into()), keep: Self::KEEP, ..Self::default() }
    }

    /// A program and its arguments, which no shell sees.
    pub fn argv(words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { words: words.into_iter().map(Into::into).collect(), keep: Self::KEEP, ..Self::default() }
    }

    /// Ends the command, with all that it started, after this long.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Gives it this input.
    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: bytes.into(), ..self }
    }

    /// Sets a variable.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Starts it in this folder, which may be relative to the workspace.
    pub fn dir(self, path: impl Into<String>) -> Self {
        Self { dir: Some(path.into()), ..self }
    }

    /// Puts `text` in a temporary file for as long as the command runs, and the file's path in `variable`.
    pub fn file(mut self, variable: impl Into<String>, text: impl Into<String>) -> Self {
        self.files.insert(variable.into(), text.into());
        self
    }

    /// Has it appear as `text` in evidence and messages.
    pub fn shown_as(self, text: impl Into<String>) -> Self {
        Self { shown_as: Some(text.into()), ..self }
    }

    /// Sends standard error to standard output.
    pub fn merged(self) -> Self {
        Self { merged: true, ..self }
    }

    /// Keeps about this many bytes of each stream: its head and its tail, with a note between them.
    pub fn keep(self, bytes: usize) -> Self {
        Self { keep: bytes, ..self }
    }

    /// Saves more of an output that was cut in a file, which the note names. The latest 16 such files last as long
    /// as the executor.
    pub fn logged(self) -> Self {
        Self { logged: true, ..self }
    }
}

/// The command as one would type it.
impl std::fmt::Display for Command {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(line) = self.shown_as.as_ref().or(self.line.as_ref()) {
            return out.write_str(line);
        }
        let quoted = shlex::try_join(self.words.iter().map(String::as_str));
        out.write_str(&quoted.unwrap_or_else(|_| self.words.join(" ")))
    }
}
