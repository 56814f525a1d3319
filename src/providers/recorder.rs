//! Writing a run's replies into a replay file.
//!
//! Each reply is appended under `unsorted` as it arrives, so the file can be replayed at any moment, also after a
//! crash. When the last recording model is dropped, the replies are sorted in under their speakers.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Serialize;

use super::error::Error;
use super::replay_file::{Entry, Recorded, Replies};
use crate::model::{Model, ModelError, ModelInfo, Request, Response, Speaker};
use crate::problem::Problem;
use crate::secrets::Secrets;

const HEADER: &str = "# A recording of model-written replies. Play it with `--model replay/FILE`.\n";

/// Records the replies of any number of models into one file. Cloning is cheap.
#[derive(Clone)]
pub struct Recorder {
    output: Arc<Mutex<Output>>,
    secrets: Secrets,
}

impl Recorder {
    /// A resumed session continues the recording at `path`, and a new one replaces it. Any other file is refused.
    pub fn new(path: impl AsRef<Path>, secrets: Secrets) -> Result<Self, Error> {
        let path = path.as_ref();
        let cannot =
            |cause: &dyn std::fmt::Display| Problem::new(format!("cannot record to {}: {cause}", path.display()));
        if path.exists() && !path.is_file() {
            return Err(cannot(&"it is not a plain file").into());
        }
        OpenOptions::new().append(true).create(true).open(path).map_err(|error| cannot(&error))?;
        let earlier = Replies::read(path).map_err(|problem| problem.help("--record overwrites only a replay file"))?;
        let path = path.canonicalize().map_err(|error| cannot(&error))?;
        Ok(Self { output: Arc::new(Mutex::new(Output { path, earlier, fresh: Vec::new(), file: None })), secrets })
    }

    /// `model`, with its replies recorded.
    pub fn wrap(&self, model: Arc<dyn Model>) -> Arc<dyn Model> {
        Arc::new(Recording { model, recorder: self.clone() })
    }
}

struct Recording {
    model: Arc<dyn Model>,
    recorder: Recorder,
}

#[async_trait]
impl Model for Recording {
    fn info(&self) -> &ModelInfo {
        self.model.info()
    }

    async fn call(&self, request: Request<'_>) -> Result<Response, ModelError> {
        let response = self.model.call(request).await?;
        let reply = Entry::of(&response, |text| self.recorder.secrets.redact(text).into_owned());
        let mut output = self.recorder.output.lock();
        match output.add(Recorded { speaker: request.speaker.clone(), reply, turn: request.turn }) {
            Ok(()) => Ok(response),
            Err(error) => Err(ModelError::Fatal(format!("cannot record to {}: {error}", output.path.display()))),
        }
    }
}

/// The file that is recorded to.
struct Output {
    path: PathBuf,
    /// What the file held before this run.
    earlier: Replies,
    /// This run's replies.
    fresh: Vec<Recorded>,
    /// Open from the first reply on, and ending in the `unsorted` list.
    file: Option<File>,
}

impl Output {
    fn add(&mut self, recorded: Recorded) -> io::Result<()> {
        if recorded.speaker == Speaker::Orchestrator && recorded.turn == 0 {
            // Only a new session has this turn, and the earlier replies are another's.
            self.earlier = Replies::default();
            self.file = None;
        }
        let item = yaml(&[&recorded])?;
        self.fresh.push(recorded);
        match &mut self.file {
            Some(file) => file.write_all(item.as_bytes())?,
            None => {
                let content = format!("{}unsorted:\n{}", yaml(&self.earlier)?, yaml(&self.fresh)?);
                self.file = Some(self.replace(&content)?);
            }
        }
        Ok(())
    }

    /// Swaps in new content at once, so that no crash leaves less than there was.
    fn replace(&self, content: &str) -> io::Result<File> {
        let mut file = tempfile::NamedTempFile::new_in(self.path.parent().unwrap_or(&self.path))?;
        write!(file, "{HEADER}{content}")?;
        if let Ok(old) = self.path.metadata() {
            file.as_file().set_permissions(old.permissions())?;
        }
        Ok(file.persist(&self.path)?)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if !self.fresh.is_empty() {
            for recorded in self.fresh.drain(..) {
                self.earlier.sort_in(recorded);
            }
            // If this fails, the unsorted file stays, and replays just as well.
            let _ = yaml(&self.earlier).and_then(|sorted| self.replace(&sorted));
        }
    }
}

/// YAML that more can follow: nothing for an empty map, and no mark for the end of the document.
fn yaml(value: &impl Serialize) -> io::Result<String> {
    let mut text = serde_yaml::to_string(value).map_err(io::Error::other)?;
    if text == "{}\n" {
        text.clear();
    } else if text.ends_with("\n...\n") {
        text.truncate(text.len() - "...\n".len());
    }
    Ok(text)
}
