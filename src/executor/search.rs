//! Finding files by name and lines by content.

use nac_executor::protocol::{MARGIN, Query, Request};
use nac_executor::{Error, Found, Match};

use super::client::Executor;

/// The most results that a search gives unless it says otherwise.
const RESULTS: usize = 1_000_000;

/// A search through the files that ignore files do not name.
#[derive(Debug, Clone)]
pub struct Search(Query);

impl Search {
    /// A search of the workspace for a glob or a regular expression.
    pub fn new(pattern: impl Into<String>) -> Self {
        Self(Query { pattern: pattern.into(), under: None, glob: None, limit: RESULTS, width: None })
    }

    /// Searches this file or folder, if one is given.
    pub fn under(self, path: Option<&str>) -> Self {
        Self(Query { under: path.map(Into::into), ..self.0 })
    }

    /// Gives at most this many results, and only counts the rest.
    pub fn limit(self, limit: usize) -> Self {
        Self(Query { limit, ..self.0 })
    }

    /// Looks for lines only in the files that match this glob, if one is given.
    pub fn in_files(self, glob: Option<&str>) -> Self {
        Self(Query { glob: glob.map(Into::into), ..self.0 })
    }

    /// Redacts each line that is found, and cuts a longer one to this many bytes and `…`.
    pub fn width(self, bytes: usize) -> Self {
        Self(Query { width: Some(bytes), ..self.0 })
    }
}

impl Executor {
    /// All the files that [`Executor::find_files`] finds for `pattern`.
    pub async fn glob(&self, pattern: &str, under: Option<&str>) -> Result<Vec<String>, Error> {
        all(self.find_files(Search::new(pattern).under(under)).await?)
    }

    /// All the lines that [`Executor::find_lines`] finds for `pattern`.
    pub async fn grep(&self, pattern: &str, under: Option<&str>) -> Result<Vec<Match>, Error> {
        all(self.find_lines(Search::new(pattern).under(under)).await?)
    }

    /// The files that match a glob, in order. It is matched against the path from where the search starts; one
    /// without a `/` against the name alone.
    pub async fn find_files(&self, search: Search) -> Result<Found<String>, Error> {
        self.ask(Request::Glob(search.0)).await
    }

    /// The lines of text files that match a regular expression, in order.
    pub async fn find_lines(&self, search: Search) -> Result<Found<Match>, Error> {
        let Some(width) = search.0.width else { return self.ask(Request::Grep(search.0)).await };
        let with_margin = width.saturating_add(MARGIN);
        let mut found: Found<Match> = self.ask(Request::Grep(search.width(with_margin).0)).await?;
        for line in &mut found.first {
            let length = line.text.len();
            line.text = self.redact_head(line.text.as_bytes(), length >= with_margin);
            line.text.truncate(line.text.floor_char_boundary(width));
            if length > width {
                line.text.push('…');
            }
        }
        Ok(found)
    }
}

fn all<T>(found: Found<T>) -> Result<Vec<T>, Error> {
    if found.total > found.first.len() {
        return Err(Error::Refused(format!("the search has more than {RESULTS} results; narrow it")));
    }
    Ok(found.first)
}
