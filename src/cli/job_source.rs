//! The job that a command names, with its parameters.

use anyhow::Result;
use nac::Job;
use nac::job::{Loaded, Wanted, param_argument};
use nac::problem::Problem;

use super::approval;
use crate::frontend::Folders;

/// Which job a command is about.
#[derive(clap::Args)]
pub struct JobSource {
    /// A job file, or a template's name
    #[arg(value_name = "FILE-or-TEMPLATE")]
    pub job: String,
    /// Set a parameter; KEY=@FILE reads the value from a file
    #[arg(long = "param", short, value_name = "KEY=VALUE")]
    pub params: Vec<String>,
    /// Approve the template sources that it uses without asking, as in CI
    #[arg(long)]
    pub approve: bool,
}

impl JobSource {
    pub fn load(&self, folders: &Folders) -> Result<Job> {
        Ok(self.resolve(folders)?.into_job()?)
    }

    /// The job and its parts, once the user has been asked about the sources that it uses.
    pub fn resolve(&self, folders: &Folders) -> Result<Loaded> {
        let mut loaded = folders.runtime()?.loader().resolve(&self.wanted(folders), &self.values(folders)?)?;
        for review in std::mem::take(&mut loaded.unapproved) {
            if !approval::ask(&review, self.approve)? {
                loaded.unapproved.push(review);
            }
        }
        Ok(loaded)
    }

    pub fn wanted(&self, folders: &Folders) -> Wanted {
        Wanted::Named { name: self.job.clone(), from: folders.current.clone() }
    }

    pub fn values(&self, folders: &Folders) -> Result<Vec<(String, String)>, Problem> {
        self.params.iter().map(|argument| param_argument(argument, &folders.current)).collect()
    }
}
