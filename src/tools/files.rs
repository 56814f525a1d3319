//! `read`, `write` and `edit`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;

use super::{Call, noted, object};
use crate::executor::protocol::{Edit, Hand, Page, Request};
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

    async fn run(self, host: &Host) -> Result<ToolOutput, Error> {
        let Self { path, offset, limit, numbered } = self;
        let first = offset.unwrap_or(1).max(1);
        let lines = limit.unwrap_or(LINES).max(1);
        let request = Request::Page { path: path.clone(), first, lines, bytes: BYTES };
        let (page, body) = host.executor().call(request, &[]).await?;
        let (lines, total, cut) = match page {
            Page::Text { total: 0, .. } => return Ok("[the file is empty]".into()),
            Page::Text { lines: 0, total, .. } => return Err(format!("`{path}` ends at line {total}").into()),
            Page::Text { lines, total, cut } => (lines, total, cut),
            Page::Image { media_type } => {
                let text = format!("[{media_type}, {} bytes]", body.len());
                let images = vec![Image { media_type, base64: BASE64_STANDARD.encode(body) }];
                return Ok(ToolOutput { text, images, waited: false });
            }
        };
        // `edit` takes the text in this form, whichever the file has.
        let mut text = host.executor().trim(&body, false, cut).trim_start_matches('\u{feff}').replace("\r\n", "\n");
        if numbered {
            text = (first..).zip(text.lines()).map(|(number, line)| format!("{number}\t{line}\n")).collect();
        }
        let last = first + lines - 1;
        if cut {
            text = noted(text, &format!("line {last} is too long to show; a command such as cut -c gives the rest"));
        } else if std::str::from_utf8(&body).is_err() {
            text = noted(text, "the file is not UTF-8; \u{fffd} marks bytes that only edit leaves as they are");
        }
        if lines < total {
            let more = if last < total { format!("; continue with offset {}", last + 1) } else { String::new() };
            text = noted(text, &format!("lines {first}-{last} of {total}{more}"));
        }
        Ok(text.into())
    }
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

    async fn run(self, host: &Host) -> Result<ToolOutput, Error> {
        host.executor().write_as(Hand::Model, &self.path, self.content.as_bytes()).await?;
        Ok(format!("Wrote {} bytes to {}.", self.content.len(), self.path).into())
    }
}

#[derive(Deserialize)]
pub struct Edits {
    path: String,
    edits: Vec<Edit>,
}

impl Call for Edits {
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

    async fn run(self, host: &Host) -> Result<ToolOutput, Error> {
        let lines = host.executor().edit(&self.path, self.edits).await?;
        let lines: Vec<_> = lines.iter().map(usize::to_string).collect();
        Ok(format!("Edited {} at line {}.", self.path, text::list(&lines, 20)).into())
    }
}
