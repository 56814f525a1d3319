//! What a client may name: directories, files and sessions within those that the server was given.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use nac::Status;
use nac::job::{BoundedLoader, Bounds, param_argument};
use nac::session::{Session, Summary};
use nac::text::preview;
use nac::tools::Processes;

use crate::frontend::Places;

pub struct Scope {
    pub places: Places,
    roots: Vec<PathBuf>,
}

impl Scope {
    pub fn new(places: &Places, roots: &[PathBuf]) -> Self {
        // Some clients start their servers in `/`, by which nobody means to give away the whole machine.
        let roots = roots.iter().filter(|root| root.parent().is_some()).cloned().collect();
        Self { places: places.clone(), roots }
    }

    /// The roots, but for nac's own folders and the hidden files of the user's home, where credentials are.
    pub fn bounds(&self) -> Bounds {
        let entries = std::env::home_dir().and_then(|home| home.read_dir().ok()).into_iter().flatten().flatten();
        let hidden = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"."));
        let own = [self.places.home.clone(), self.places.config.clone()];
        Bounds::new(&self.roots, &hidden.map(|entry| entry.path()).chain(own).collect::<Vec<_>>())
    }

    /// The places for work in `directory`, which starts at the server's own.
    pub fn enter(&self, directory: Option<&Path>) -> Result<Places> {
        let workspace = self.bounds().admit(&self.places.workspace.join(directory.unwrap_or(Path::new(""))))?;
        ensure!(workspace.is_dir(), "there is no directory {}; name one that exists", workspace.display());
        Ok(Places { workspace, ..self.places.clone() })
    }

    /// Loads jobs in `places` for the client, and doubts the files that workers may have written.
    pub fn loader(&self, places: &Places) -> Result<BoundedLoader> {
        let mut bounds = self.bounds();
        for session in places.sessions().all()? {
            let Ok(summary) = session.summary() else { continue };
            let may_write = summary.status == Status::Running || !Processes::kept(&session.processes()).is_empty();
            let until = if may_write { u64::MAX } else { summary.updated };
            bounds.worked_in(summary.settings.workspace, summary.created..=until);
        }
        Ok(BoundedLoader::new(&places.runtime()?.loader(), bounds))
    }

    /// A parameter, in which `@FILE` stands for the text of a file.
    pub fn param(&self, key: &str, value: &str, workspace: &Path) -> Result<(String, String)> {
        let value = match value.strip_prefix('@').filter(|file| !file.starts_with('@')) {
            Some(file) => format!("@{}", self.bounds().admit(&workspace.join(file))?.display()),
            None => value.into(),
        };
        Ok((key.into(), param_argument(&format!("={value}"), workspace)?.1))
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
        let all = self.places.sessions().list()?;
        Ok(all.into_iter().filter(|summary| bounds.holds(&summary.directory)).collect())
    }

    /// The session whose id starts with `id`. One that was started elsewhere is as good as none.
    pub fn session(&self, id: &str) -> Result<(Session, Summary)> {
        let bounds = self.bounds();
        let named = self.places.sessions().starting_with(id)?;
        let readable = named.into_iter().filter_map(|session| session.summary().ok().map(|summary| (session, summary)));
        let mut found: Vec<_> = readable.filter(|(_, summary)| bounds.holds(&summary.directory)).collect();
        let id = preview(id, 40);
        ensure!(found.len() < 2, "`{id}` is the start of {} ids; give the whole id", found.len());
        found.pop().ok_or_else(|| anyhow!("there is no session `{id}` in this server's directories; see list_sessions"))
    }

    /// As [`Self::session`], for one that the client is to give orders to.
    pub fn session_to_direct(&self, id: &str) -> Result<(Session, Summary)> {
        let (session, summary) = self.session(id)?;
        let id = session.id();
        ensure!(
            summary.settings.sandbox,
            "session {id} has no sandbox, so only the user may direct it; start a new job"
        );
        Ok((session, summary))
    }

    /// Checks the files that resuming reads anew, since a worker may have put links in their places.
    pub fn places_to_resume(&self, summary: &Summary) -> Result<Places> {
        let places = self.enter(Some(&summary.directory))?;
        let bounds = self.bounds();
        self.loader(&places)?.check_policy()?;
        let files = summary.settings.models.values().filter_map(|model| replay_file(model));
        for file in files.map(|file| places.workspace.join(file)).filter(|file| bounds.holds(file)) {
            bounds.admit(&file)?;
        }
        Ok(places)
    }
}

fn replay_file(model: &str) -> Option<&str> {
    model.trim().split_once('/').filter(|(provider, _)| provider.eq_ignore_ascii_case("replay")).map(|(_, file)| file)
}
