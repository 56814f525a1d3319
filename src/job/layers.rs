//! A job file and all that it extends, parsed and put in the order in which they merge.

use std::path::{Path, PathBuf};

use super::catalog::{Origin, is_path};
use super::files::{Files, confined};
use super::fill::{Language, Values};
use super::written::{JobFile, Text};
use super::{Loader, Source};
use crate::problem::Problem;
use crate::yaml::{Document, Position};

/// The most files that one job may be made of through `extends`.
const MOST: usize = 100;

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
    pub fn new(loader: &Loader, source: &Source) -> Result<Self, Problem> {
        let document = Document::new(&source.path, &source.text);
        Ok(Self::of(loader, document.parse()?, document))
    }

    pub fn of(loader: &Loader, file: JobFile, document: Document) -> Self {
        let (origin, within) = loader.origin(&document.path);
        let folder = document.path.parent().unwrap_or(Path::new("")).into();
        Self { document, file, origin, folder, within }
    }

    pub fn is_template(&self) -> bool {
        self.file.params.is_some()
    }

    /// Puts a problem at `position`, unless it has a place already.
    pub fn blame(&self, position: Position) -> impl Fn(Problem) -> Problem {
        move |problem| problem.placed(self.document.problem(position, ""))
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
        files.fence.as_mut().map_or(Ok(()), |fence| fence.may_name(self, name))?;
        confined(files.named(&self.folder, name)?, &self.within)
    }
}

/// `top` after all that it extends, each base once and before what extends it.
pub(super) fn gather(loader: &Loader, files: &mut Files, top: Layer) -> Result<Vec<Layer>, Problem> {
    let mut walk = Walk { loader, files, open: Vec::new(), layers: Vec::new() };
    walk.visit(top)?;
    Ok(walk.layers)
}

struct Walk<'a> {
    loader: &'a Loader,
    files: &'a mut Files,
    /// The files whose bases are being read.
    open: Vec<PathBuf>,
    layers: Vec<Layer>,
}

impl Walk<'_> {
    fn visit(&mut self, layer: Layer) -> Result<(), Problem> {
        self.open.push(layer.document.path.clone());
        for base in &layer.file.extends.0 {
            self.extend(&layer, base.value.trim()).map_err(layer.blame(base.position))?;
        }
        self.open.pop();
        self.layers.push(layer);
        Ok(())
    }

    fn extend(&mut self, layer: &Layer, name: &str) -> Result<(), Problem> {
        let path = match is_path(name) {
            true => layer.named(self.files, name)?,
            false => self.loader.find_template(self.files, name, Some(layer))?,
        };
        if let Some(start) = self.open.iter().position(|open| *open == path) {
            let names = self.open[start..].iter().chain([&path]).filter_map(|path| path.file_name()?.to_str());
            let circle = names.collect::<Vec<_>>().join(" → ");
            return Err(Problem::new(format!("`extends` goes in a circle: {circle}")).help("remove one of these links"));
        }
        if self.layers.iter().any(|layer| layer.document.path == path) {
            return Ok(());
        }
        if self.open.len() + self.layers.len() >= MOST {
            return Err(Problem::new(format!("the job extends more than {MOST} files")).help("join some of them"));
        }
        let base = Layer::new(self.loader, &self.files.load(path)?)?;
        self.visit(base)
    }
}
