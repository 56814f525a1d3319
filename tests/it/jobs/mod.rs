//! Job files, templates and watch mode.

mod commands;
mod files;
mod lines;
mod params;
mod policy;
mod samples;
mod sources;
mod watch;

use nac::Job;
use nac::job::{Loader, Test};

use crate::support::{Project, has};

fn loader(project: &Project) -> Loader {
    Loader { workspace: project.workspace(), user: Some(project.home()), home: project.home() }
}

/// The project's `job.yaml`, or what is wrong with it.
fn load(project: &Project, params: &[(&str, &str)]) -> Result<Job, String> {
    let params: Vec<_> = params.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    loader(project).load("job.yaml", &project.workspace(), &params).map_err(|problem| problem.to_string())
}

#[track_caller]
fn job(project: &Project, text: &str) -> Job {
    project.write("job.yaml", text);
    load(project, &[]).unwrap_or_else(|problem| panic!("{problem}"))
}

/// Asserts that the job `text` is refused at `line`, in words that hold `says`.
#[track_caller]
fn refused(project: &Project, text: &str, line: usize, says: &str) {
    project.write("job.yaml", text);
    let problem = load(project, &[]).expect_err(text);
    has(&problem, says);
    has(&problem, &format!("job.yaml:{line}\n"));
}

/// What each criterion runs, calls or states.
fn subjects(job: &Job) -> Vec<&str> {
    let subjects = job.acceptance.iter().map(|criterion| match &criterion.test {
        Test::Command { run: subject, .. } | Test::Check(subject) | Test::Prose(subject) => subject.as_str(),
        other => panic!("{other:?} has no subject"),
    });
    subjects.collect()
}
