//! `glob` and `grep`.

use serde::Deserialize;
use serde_json::json;

use super::{Call, noted, object};
use crate::executor::Match;
use crate::executor::protocol::{Found, MARGIN, Request, Search};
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

    async fn run(self, host: &Host) -> Result<ToolOutput, Error> {
        let request = Request::Glob { pattern: self.pattern, under: self.path, limit: PATHS };
        let (Found::<String> { first, total }, _) = host.executor().call(request, &[]).await?;
        Ok(listing(first, total, "files"))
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

    async fn run(self, host: &Host) -> Result<ToolOutput, Error> {
        let Self { pattern, path, glob } = self;
        let search = Search { pattern, under: path, glob, limit: MATCHES, width: WIDTH + MARGIN };
        let (Found::<Match> { first, total }, _) = host.executor().call(Request::Grep(search), &[]).await?;
        let show = |Match { path, line, text }| {
            let more = if text.len() > WIDTH { "…" } else { "" };
            let text = host.executor().trim(text.as_bytes(), false, text.len() >= WIDTH + MARGIN);
            format!("{path}:{line}:{}{more}", &text[..text.floor_char_boundary(WIDTH)])
        };
        Ok(listing(first.into_iter().map(show), total, "matches"))
    }
}

fn listing(lines: impl IntoIterator<Item = String>, total: usize, things: &str) -> ToolOutput {
    let mut text = String::new();
    let mut shown = 0;
    for line in lines {
        if text.len() > BYTES {
            break;
        }
        text.extend([&line, "\n"]);
        shown += 1;
    }
    match total {
        0 => noted(text, &format!("no {things}")),
        _ if shown < total => noted(text, &format!("the first {shown} of {total} {things}; narrow the search")),
        _ => text,
    }
    .into()
}
