//! Follows `extends`, and puts the files in the order in which they merge.

use std::path::PathBuf;

use super::files::Files;
use super::folders::Folders;
use super::layer::Layer;
use super::paths::is_path;
use super::search::find_template;
use crate::problem::Problem;

/// The most files that one job may be made of through `extends`.
const MOST: usize = 100;

/// `top` after all that it extends, each base once and before what extends it.
pub(super) fn with_bases(folders: &Folders, files: &mut Files, top: Layer) -> Result<Vec<Layer>, Problem> {
    let mut walk = Walk { folders, files, open: Vec::new(), layers: Vec::new() };
    walk.visit(top)?;
    Ok(walk.layers)
}

struct Walk<'a> {
    folders: &'a Folders,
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
        let path = if is_path(name) {
            layer.named(self.files, name)?
        } else {
            find_template(self.folders, self.files, name, Some(layer))?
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
        let base = Layer::parse(self.folders, &self.files.load(path)?)?;
        self.visit(base)
    }
}
