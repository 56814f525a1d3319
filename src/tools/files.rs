//! `read`, `write` and `edit`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;

use super::call::{Call, object, with_note};
use crate::executor::{Actor, Page, Replacement, TextPage};
use crate::message::{Image, ToolSpec};
use crate::plugin::{Error, Host, ToolOutput};
use crate::text;

/// The size of a page.
const LINES: u64 = 2000;
const BYTES: usize = 40_000;

#[derive(Deserialize)]
pub struct Read {
    path: String,
    offset: Option<u64>,
    limit: Option<u64>,
    #[serde(default)]
    numbered: bool,
}

impl Call for Read {
    const READ_ONLY: bool = true;

    fn spec() -> ToolSpec {
        let properties = json!({
            "path": {"type": "string"},
            "offset": {"type": "integer", "description": "First line, from 1"},
            "limit": {"type": "integer", "description": "Most lines"},
            "numbered": {"type": "boolean", "description": "Show line numbers"},
        });
        ToolSpec::new("read", "Read a text file, a page at a time, or view an image.", object(properties, &["path"]))
    }

    fn paths(self) -> Vec<String> {
        vec![self.path]
    }

    async fn run(self, host: &Host) -> Result<ToolOutput, Error> {
        let first = self.offset.unwrap_or(1).max(1);
        let lines = self.limit.unwrap_or(LINES).max(1);
        let page = host.executor().read_page(&self.path, first, lines, BYTES).await?;
        if let Page::Image { media_type, bytes } = page {
            let mut output = ToolOutput::from(format!("[{media_type}, {} bytes]", bytes.len()));
            output.images.push(Image { media_type, base64: BASE64_STANDARD.encode(bytes) });
            return Ok(output);
        }
        let Page::Text(page) = page else { return Err(format!("`{}` cannot be shown", self.path).into()) };
        if page.total_lines == 0 {
            return Ok("[the file is empty]".into());
        }
        if page.lines == 0 {
            return Err(format!("`{}` ends at line {}", self.path, page.total_lines).into());
        }
        Ok(show(page, first, self.numbered).into())
    }
}

/// A page that begins at line `first`, with notes on what is not in it.
fn show(page: TextPage, first: u64, numbered: bool) -> String {
    let TextPage { mut text, lines, total_lines, cut, malformed, .. } = page;
    if numbered {
        text = (first..).zip(text.lines()).map(|(number, line)| format!("{number}\t{line}\n")).collect();
    }
    let last = first + lines - 1;
    if cut {
        text = with_note(text, &format!("line {last} is too long to show; a command such as cut -c gives the rest"));
    } else if malformed {
        text = with_note(text, "the file is not UTF-8; \u{fffd} marks bytes that only edit leaves as they are");
    }
    if lines < total_lines {
        let more = if last < total_lines { format!("; continue with offset {}", last + 1) } else { String::new() };
        text = with_note(text, &format!("lines {first}-{last} of {total_lines}{more}"));
    }
    text
}

#[derive(Deserialize)]
pub struct Write {
    path: String,
    content: String,
}

impl Call for Write {
    fn spec() -> ToolSpec {
        let properties = json!({"path": {"type": "string"}, "content": {"type": "string"}});
        let description = "Create or replace a whole file, making its folders.";
        ToolSpec::new("write", description, object(properties, &["path", "content"]))
    }

    fn paths(self) -> Vec<String> {
        vec![self.path]
    }

    async fn run(self, host: &Host) -> Result<ToolOutput, Error> {
        host.executor().write_as(Actor::Model, &self.path, self.content.as_bytes()).await?;
        Ok(format!("Wrote {} bytes to {}.", self.content.len(), self.path).into())
    }
}

#[derive(Deserialize)]
pub struct Edit {
    path: String,
    edits: Vec<Replacement>,
}

impl Call for Edit {
    fn spec() -> ToolSpec {
        let edit = json!({"old": {"type": "string"}, "new": {"type": "string"}, "all": {"type": "boolean"}});
        let edits = json!({"type": "array", "items": object(edit, &["old", "new"])});
        let description = "Replace text in a file. Each `old` must match exactly, and only once unless `all` is set. \
            Edits apply in order; if one fails, none does.";
        ToolSpec::new(
            "edit",
            description,
            object(json!({"path": {"type": "string"}, "edits": edits}), &["path", "edits"]),
        )
    }

    fn paths(self) -> Vec<String> {
        vec![self.path]
    }

    async fn run(self, host: &Host) -> Result<ToolOutput, Error> {
        let lines = host.executor().edit(&self.path, self.edits).await?;
        let lines: Vec<_> = lines.iter().map(usize::to_string).collect();
        Ok(format!("Edited {} at line {}.", self.path, text::list(&lines, 20)).into())
    }
}
