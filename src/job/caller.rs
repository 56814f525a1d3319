//! Which files a caller other than the user may have nac read.

use std::path::Path;

use super::bounds::Bounds;
use super::folders::Folders;
use super::origin::Origin;
use super::paths::normalize;
use crate::problem::Problem;
use crate::yaml::Document;

/// The folders under the user's config folder that templates draw on.
const TEMPLATE_FOLDERS: [&str; 4] = ["jobs", "lua", "prompts", "skills"];

/// It is asked before a file is read, since the error about a file quotes it.
#[derive(Debug, Clone)]
pub(super) struct CallerAccess {
    pub bounds: Bounds,
    /// The same, with the rest of the project and the user's templates.
    readable: Bounds,
}

impl CallerAccess {
    pub fn new(bounds: Bounds, folders: &Folders) -> Self {
        let mut readable = bounds.clone();
        if let Some(user) = &folders.user {
            for name in TEMPLATE_FOLDERS {
                readable.add(&user.join(name));
            }
        }
        readable.add(&folders.source_cache());
        for folder in folders.project() {
            readable.add(folder);
        }
        Self { bounds, readable }
    }

    pub fn may_read(&self, path: &Path) -> Result<(), Problem> {
        let is_bundled = path.is_relative();
        if is_bundled || self.readable.admit(path).is_ok() { Ok(()) } else { Err(self.bounds.refusal(path)) }
    }

    /// Checks that `document`, whose relative paths start in `folder`, may name the file `name`.
    pub fn may_name(&mut self, document: &Document, origin: &Origin, folder: &Path, name: &str) -> Result<(), Problem> {
        let path = folder.join(name.trim());
        if !self.trusts(document, origin) {
            self.bounds.admit(&path)?;
            return Ok(());
        }
        // The project's own files may name any other, but a link within bounds may be a worker's.
        let plain = normalize(&path);
        let is_outside = plain.is_absolute() && !self.bounds.holds(&plain);
        if is_outside
            && document.text.contains(name)
            && let Some(folder) = plain.parent()
        {
            self.readable.add(folder);
        }
        self.may_read(&path)
    }

    /// Whether neither the caller nor a worker of its can have written `document`.
    pub fn trusts(&self, document: &Document, origin: &Origin) -> bool {
        *origin != Origin::Caller && !self.bounds.may_be_written_by_worker(&document.path)
    }
}
