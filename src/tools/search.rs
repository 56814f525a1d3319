//! `glob` and `grep`.

use std::path::Path;

use serde::Deserialize;
use serde_json::json;

use super::call::{Call, object, with_note};
use crate::executor::Search;
use crate::message::ToolSpec;
use crate::plugin::{Error, Host, ToolOutput};

/// How much of a search is shown.
const PATHS: usize = 500;
const MATCHES: usize = 200;
const WIDTH: usize = 300;
const BYTES: usize = 30_000;

#[derive(Deserialize)]
pub struct Glob {
    pattern: String,
    path: Option<String>,
}

impl Call for Glob {
    const READ_ONLY: bool = true;

    fn spec() -> ToolSpec {
        let properties = json!({"pattern": {"type": "string"}, "path": {"type": "string"}});
        let description = "List files that match a glob such as src/**/*.rs, under `path` or the workspace. \
            One without / matches names at any depth. Skips git-ignored files.";
        ToolSpec::new("glob", description, object(properties, &["pattern"]))
    }

    fn paths(self) -> Vec<String> {
        places(self.path, Some(self.pattern))
    }

    async fn run(self, host: &Host) -> Result<ToolOutput, Error> {
        let search = Search::new(self.pattern).under(self.path.as_deref()).limit(PATHS);
        let found = host.executor().find_files(search).await?;
        Ok(listing(found.first, found.total, &found.ignored, "files"))
    }
}

#[derive(Deserialize)]
pub struct Grep {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
}

impl Call for Grep {
    const READ_ONLY: bool = true;

    fn spec() -> ToolSpec {
        let properties = json!({"pattern": {"type": "string"}, "path": {"type": "string"}, "glob": {"type": "string"}});
        let description = "Find lines that match a regex (ripgrep's syntax; (?i) ignores case), in `path` or the \
            workspace, and only in files that match `glob` if given. Skips git-ignored and binary files.";
        ToolSpec::new("grep", description, object(properties, &["pattern"]))
    }

    fn paths(self) -> Vec<String> {
        places(self.path, self.glob)
    }

    async fn run(self, host: &Host) -> Result<ToolOutput, Error> {
        let search = Search::new(self.pattern).under(self.path.as_deref()).in_files(self.glob.as_deref());
        let found = host.executor().find_lines(search.limit(MATCHES).width(WIDTH)).await?;
        let lines = found.first.iter().map(|found| format!("{}:{}:{}", found.path, found.line, found.text));
        Ok(listing(lines, found.total, &found.ignored, "matches"))
    }
}

/// Where a search of `path` for files that match `glob` looks.
fn places(path: Option<String>, glob: Option<String>) -> Vec<String> {
    let place = Path::new(&path.unwrap_or_default()).join(glob.unwrap_or_default());
    vec![place.display().to_string()]
}

fn listing(lines: impl IntoIterator<Item = String>, total: usize, ignored: &[String], things: &str) -> ToolOutput {
    let mut text = String::new();
    let mut shown = 0;
    for line in lines {
        if text.len() > BYTES {
            break;
        }
        text.extend([&line, "\n"]);
        shown += 1;
    }
    if !ignored.is_empty() {
        let ignored = ignored.join(", ");
        text =
            with_note(text, &format!("no {things}, but ignored paths are searched only if named in `path`: {ignored}"));
    } else if total == 0 {
        text = with_note(text, &format!("no {things}"));
    } else if shown < total {
        text = with_note(text, &format!("the first {shown} of {total} {things}; narrow the search"));
    }
    text.into()
}
