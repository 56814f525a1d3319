//! One of the files that merge into a job: the job file, a base that it extends, or a policy.

use std::path::{Path, PathBuf};

use super::files::Files;
use super::fill::{Language, Values};
use super::folders::Folders;
use super::origin::Origin;
use super::paths::confined;
use super::resolved::Source;
use super::written::{JobFile, Text};
use crate::problem::Problem;
use crate::yaml::{Document, Position};

/// One parsed file.
#[derive(Debug)]
pub(super) struct Layer {
    pub document: Document,
    pub file: JobFile,
    pub origin: Origin,
    /// Where its relative paths start.
    pub folder: PathBuf,
    /// The folder that the files it names must lie in.
    pub within: PathBuf,
}

impl Layer {
    pub fn parse(folders: &Folders, source: &Source) -> Result<Self, Problem> {
        let document = Document::new(&source.path, &source.text);
        Ok(Self::new(folders, document.parse()?, document))
    }

    pub fn new(folders: &Folders, file: JobFile, document: Document) -> Self {
        let origin = folders.origin(&document.path);
        let within = folders.source_root(&document.path).unwrap_or(Path::new("/")).into();
        let folder = document.path.parent().unwrap_or(Path::new("")).into();
        Self { document, file, origin, folder, within }
    }

    pub fn is_template(&self) -> bool {
        self.file.params.is_some()
    }

    /// Puts a problem at `position`, unless it has a place already.
    pub fn blame(&self, position: Position) -> impl Fn(Problem) -> Problem {
        move |problem| problem.or_at(self.document.problem(position, ""))
    }

    /// `text` with its placeholders filled in, if this file is a template.
    pub fn fill(&self, text: &Text, values: &Values, language: Language) -> Result<String, Problem> {
        if !self.is_template() {
            return Ok(text.value.clone());
        }
        values.fill(&text.value, language).map_err(self.blame(text.position))
    }

    /// As [`Self::fill`], for an item of a list, where a list parameter may stand for many.
    pub fn fill_many(&self, text: &Text, values: &Values, language: Language) -> Result<Vec<String>, Problem> {
        if !self.is_template() {
            return Ok(vec![text.value.clone()]);
        }
        values.fill_many(&text.value, language).map_err(self.blame(text.position))
    }

    /// The file that this one names as `name`.
    pub fn named(&self, files: &mut Files, name: &str) -> Result<PathBuf, Problem> {
        if let Some(caller) = &mut files.caller {
            caller.may_name(&self.document, &self.origin, &self.folder, name)?;
        }
        confined(files.named(&self.folder, name)?, &self.within)
    }
}
