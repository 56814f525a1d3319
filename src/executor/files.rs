//! Reading and changing files.

use nac_executor::protocol::{Frame, PageHeader, PageRange, Request};
use nac_executor::{Actor, Error, Replacement};

use super::client::Executor;

use crate::text;

/// A part of a file, fit to show to a model.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Page {
    /// Some lines of a text file.
    Text(TextPage),
    /// A whole picture.
    Image {
        /// Its type, such as `image/png`.
        media_type: String,
        /// The file's content.
        bytes: Vec<u8>,
    },
}

/// Some lines of a text file.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TextPage {
    /// The lines, redacted, as [`Executor::edit`] matches them: with LF for CRLF, and no byte order mark.
    pub text: String,
    /// How many they are.
    pub lines: u64,
    /// How many the file has.
    pub total_lines: u64,
    /// Whether this is only the start of one line that is too long.
    pub cut: bool,
    /// Whether U+FFFD stands in for bytes that are not UTF-8.
    pub malformed: bool,
}

impl Executor {
    /// The content of a file. It counts as read by [`Actor::Plugin`].
    pub async fn read(&self, path: &str) -> Result<Vec<u8>, Error> {
        Ok(self.call::<()>(Request::Read { path: path.into() }, &[]).await?.body)
    }

    /// Up to `lines` lines of a text file, from line `first` (counted from 1) and within about `bytes`; or a picture.
    /// Other binary files are refused. A text file counts as read by [`Actor::Model`].
    pub async fn read_page(&self, path: &str, first: u64, lines: u64, bytes: usize) -> Result<Page, Error> {
        let request = Request::Page { path: path.into(), range: PageRange { first, lines, bytes } };
        let Frame { header, body } = self.call(request, &[]).await?;
        Ok(match header {
            PageHeader::Image { media_type } => Page::Image { media_type, bytes: body },
            PageHeader::Text { lines, total, cut } => Page::Text(TextPage {
                text: text::normalize(&self.redact_head(&body, cut)),
                lines,
                total_lines: total,
                cut,
                malformed: std::str::from_utf8(&body).is_err(),
            }),
        })
    }

    /// Whether there is a file or a folder at `path`.
    pub async fn exists(&self, path: &str) -> Result<bool, Error> {
        self.ask(Request::Exists { path: path.into() }).await
    }

    /// Creates or replaces a file in one step, with any folders that it needs. It is refused if the file is
    /// protected, or has changed since [`Executor::read`] gave it.
    pub async fn write(&self, path: &str, content: &[u8]) -> Result<(), Error> {
        self.write_as(Actor::Plugin, path, content).await
    }

    /// Like [`Executor::write`], but refused if the file has changed since `actor` read it.
    pub async fn write_as(&self, actor: Actor, path: &str, content: &[u8]) -> Result<(), Error> {
        self.call::<()>(Request::Write { path: path.into(), actor }, content).await?;
        Ok(())
    }

    /// Makes all of `replacements`, in order, or none, and gives the lines where they were made. They apply to the
    /// file as it is now, on behalf of [`Actor::Model`].
    pub async fn edit(&self, path: &str, replacements: Vec<Replacement>) -> Result<Vec<usize>, Error> {
        self.ask(Request::Edit { path: path.into(), replacements }).await
    }

    /// What [`instructions`](nac_executor::instructions()) finds, wherever this executor runs.
    pub async fn instructions(&self) -> Result<Vec<(String, String)>, Error> {
        self.ask(Request::Instructions).await
    }

    /// The same for the folders below the workspace's top that hold `paths`.
    pub(crate) async fn package_instructions(&self, paths: Vec<String>) -> Result<Vec<(String, String)>, Error> {
        self.ask(Request::PackageInstructions { paths }).await
    }
}
