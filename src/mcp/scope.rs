//! What a client may name: directories, files and sessions within those that the server was given.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use nac::Status;
use nac::job::{BoundedLoader, Bounds, param_argument};
use nac::session::{Session, Summary};
use nac::text::preview;
use nac::tools::Processes;

use crate::frontend::Folders;

pub struct Scope {
    pub folders: Folders,
    roots: Vec<PathBuf>,
}

impl Scope {
    pub fn new(folders: &Folders, roots: &[PathBuf]) -> Self {
        // Some clients start their servers in `/`, by which nobody means to give away the whole machine.
        let roots = roots.iter().filter(|root| root.parent().is_some()).cloned().collect();
        Self { folders: folders.clone(), roots }
    }

    /// The roots, but for nac's own folders and the hidden files of the user's home, where credentials are.
    pub fn bounds(&self) -> Bounds {
        let mut excluded = vec![];
        if let Some(home) = std::env::home_dir()
            && let Ok(entries) = home.read_dir()
        {
            for entry in entries.flatten() {
                if entry.file_name().as_encoded_bytes().starts_with(b".") {
                    excluded.push(entry.path());
                }
            }
        }
        excluded.push(self.folders.home.clone());
        excluded.push(self.folders.config.clone());
        Bounds::new(&self.roots, &excluded)
    }

    /// The folders for work in `directory`, which starts at the server's own.
    pub fn folders_for(&self, directory: Option<&Path>) -> Result<Folders> {
        let workspace = self.bounds().admit(&self.folders.workspace.join(directory.unwrap_or(Path::new(""))))?;
        ensure!(workspace.is_dir(), "there is no directory {}; name one that exists", workspace.display());
        Ok(Folders { workspace, ..self.folders.clone() })
    }

    /// Loads jobs in `folders` for the client, and doubts the files that workers may have written.
    pub fn loader(&self, folders: &Folders) -> Result<BoundedLoader> {
        let mut bounds = self.bounds();
        for session in folders.sessions().all()? {
            let Ok(summary) = session.summary() else { continue };
            let may_write = summary.status == Status::Running || !Processes::kept(&session.processes()).is_empty();
            let until = if may_write { u64::MAX } else { summary.updated };
            bounds.worked_in(summary.settings.workspace, summary.created..=until);
        }
        Ok(BoundedLoader::new(&folders.runtime()?.loader(), bounds))
    }

    /// A parameter, in which `@FILE` stands for the text of a file.
    pub fn param(&self, key: &str, value: &str, workspace: &Path) -> Result<(String, String)> {
        let value = match value.strip_prefix('@').filter(|file| !file.starts_with('@')) {
            Some(file) => format!("@{}", self.bounds().admit(&workspace.join(file))?.display()),
            None => value.into(),
        };
        // The key is left out, since one that holds `=` would be split in the wrong place.
        let (_, value) = param_argument(&format!("={value}"), workspace)?;
        Ok((key.into(), value))
    }

    /// A model's name, with the true path of its file if it is a replay.
    pub fn model(&self, name: &str, workspace: &Path) -> Result<String> {
        Ok(match replay_file(name) {
            Some(file) => format!("replay/{}", self.bounds().admit(&workspace.join(file))?.display()),
            None => name.into(),
        })
    }

    /// The sessions that were started within bounds, most recently started first.
    pub fn sessions(&self) -> Result<Vec<Summary>> {
        let bounds = self.bounds();
        let all = self.folders.sessions().list()?;
        Ok(all.into_iter().filter(|summary| bounds.holds(&summary.directory)).collect())
    }

    /// The session whose id starts with `id`. One that was started elsewhere is as good as none.
    pub fn session(&self, id: &str) -> Result<(Session, Summary)> {
        let bounds = self.bounds();
        let mut found = vec![];
        for session in self.folders.sessions().starting_with(id)? {
            if let Ok(summary) = session.summary()
                && bounds.holds(&summary.directory)
            {
                found.push((session, summary));
            }
        }
        let id = preview(id, 40);
        ensure!(found.len() < 2, "`{id}` is the start of {} ids; give the whole id", found.len());
        found.pop().ok_or_else(|| anyhow!("there is no session `{id}` in this server's directories; see list_sessions"))
    }

    /// As [`Self::session`], for one that the client is to steer or resume.
    pub fn session_to_direct(&self, id: &str) -> Result<(Session, Summary)> {
        let (session, summary) = self.session(id)?;
        let id = session.id();
        ensure!(
            summary.settings.sandbox,
            "session {id} has no sandbox, so only the user may direct it; start a new job"
        );
        Ok((session, summary))
    }

    /// Checks the files that resuming reads anew, since a worker may have put links in their stead.
    pub fn folders_to_resume(&self, summary: &Summary) -> Result<Folders> {
        let folders = self.folders_for(Some(&summary.directory))?;
        let bounds = self.bounds();
        self.loader(&folders)?.check_policy()?;
        for model in summary.settings.models.values() {
            let Some(file) = replay_file(model) else { continue };
            let file = folders.workspace.join(file);
            if bounds.holds(&file) {
                bounds.admit(&file)?;
            }
        }
        Ok(folders)
    }
}

fn replay_file(model: &str) -> Option<&str> {
    let (provider, file) = model.trim().split_once('/')?;
    provider.eq_ignore_ascii_case("replay").then_some(file)
}
