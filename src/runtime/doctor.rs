//! Tries all that a run would need, short of calling a model.

use std::time::Instant;

use serde::Serialize;
use tempfile::NamedTempFile;

use super::{Error, Runtime};
use crate::executor::{self, Command, Launcher};
use crate::job::{Job, RunsOn};
use crate::workspace::{Contents, Fate, Purpose, Tree, TreeOwner, Way, Workspace};
use crate::{blocking, disk, text, workspace};

/// What [`Runtime::diagnose`] found out about one thing.
#[derive(Debug, Clone, Serialize)]
pub struct Diagnosis {
    /// What was looked at, in a word.
    pub topic: &'static str,
    /// Whether runs can go ahead.
    pub health: Health,
    /// What was seen and, if need be, what to do.
    pub text: String,
}

/// How well something works.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    /// It works.
    Good,
    /// Runs can go ahead, but the user should know.
    Warning,
    /// Runs will fail.
    Broken,
}

impl Diagnosis {
    fn of(topic: &'static str, found: Result<String, impl ToString>, otherwise: Health) -> Self {
        let health = if found.is_ok() { Health::Good } else { otherwise };
        Self { topic, health, text: found.unwrap_or_else(|fault| fault.to_string()) }
    }

    fn warning(topic: &'static str, text: impl ToString) -> Self {
        Self::of(topic, Err(text), Health::Warning)
    }
}

impl Runtime {
    /// Tries the state folder, git, the choice of model and an executor, here or on the `target` of that name. No
    /// model is called. An unknown target, or a mistake in the project's policy, is an error.
    pub async fn diagnose(&self, target: Option<&str>) -> Result<Vec<Diagnosis>, Error> {
        let runs_on = Vec::from_iter(target.map(|name| RunsOn { target: name.into(), description: None }));
        let mut prepared = self.prepare(Job { runs_on, ..Job::new("Try an executor.") })?;
        let home = &self.0.given.home;
        let made = disk::private_folder(home);
        let probe = made.and_then(|()| NamedTempFile::new_in(home));
        let state = probe.as_ref().map(|_| home.display().to_string());
        let state = state.map_err(|error| format!("cannot write in {}: {error}; set NAC_HOME", home.display()));

        let job = &mut prepared.job;
        let model = self.choose_models(job).and_then(|_| self.models(&job.model, None));
        let model = model.map(|models| format!("{} (not called)", models.orchestrator.info().name));
        let mut found = vec![
            Diagnosis::of("state", state, Health::Broken),
            Diagnosis::of("git", blocking::run(workspace::git_version).await, Health::Broken),
            // A job or a flag can still name one.
            Diagnosis::of("model", model, Health::Warning),
        ];
        found.extend(prepared.skills.skipped.values().map(|problem| Diagnosis::warning("skill", problem)));
        let launcher = self.launcher(&prepared, self.workspace(), None);
        found.extend(try_executor(&launcher, probe.as_ref().ok()).await);
        if found.iter().all(|diagnosis| diagnosis.health != Health::Broken) {
            found.push(self.try_tree(&launcher).await?);
        }
        Ok(found)
    }

    /// Finds out how trees are made. No copy is, since that may take long.
    async fn try_tree(&self, launcher: &Launcher) -> Result<Diagnosis, Error> {
        let good = |text: &str| Diagnosis { topic: "trees", health: Health::Good, text: text.into() };
        let way = self.way(&Job::default());
        if way == Some(Way::Copy) {
            return Ok(good("copies, as your config asks; overlays are faster"));
        }
        if !launcher.can_mount() {
            return Ok(good("copies, as on every target"));
        }
        let session = self.scratch_session().await?;
        let workspace = Workspace::open(session.folder(), session.id(), launcher, Some(Way::Overlay));
        let tree = Tree::new(&workspace, TreeOwner::default(), Purpose::Scratch, Contents::Visible, launcher);
        let mounted = tree.executor(launcher, "doctor", None).exists(".").await;
        tree.end(Fate::Discard).await?;
        workspace.erase().await?;
        workspace.close().await;
        session.delete().await?;
        let cause = match mounted {
            Ok(_) => return Ok(good("overlays")),
            Err(executor::Error::NoOverlay(cause)) if way.is_none() => cause,
            Err(error) => return Ok(Diagnosis::of("trees", Err(error), Health::Broken)),
        };
        let fix = "they need unprivileged user namespaces (on Ubuntu, an AppArmor profile that gives nac `userns`), \
            and NAC_HOME on a local disk";
        Ok(Diagnosis::warning(
            "trees",
            format!("copies, since no overlay can be mounted: {cause}. Overlays are faster; {fix}"),
        ))
    }
}

/// Runs a command, and sees that it cannot read `hidden`.
async fn try_executor(launcher: &Launcher, hidden: Option<&NamedTempFile>) -> Vec<Diagnosis> {
    let executor = launcher.executor("doctor", None);
    let began = Instant::now();
    let hidden = hidden.map(|file| file.path().display().to_string()).unwrap_or_default();
    let trial = executor.exec(Command::shell(r#"uname -nsrm; pwd; ! cat "$HIDDEN""#).env("HIDDEN", hidden)).await;
    let took = text::duration(began.elapsed());
    executor.close().await;
    let output = match trial {
        Ok(output) => output,
        Err(error) => return vec![Diagnosis::of("executor", Err(error), Health::Broken)],
    };
    let place = String::from_utf8_lossy(&output.stdout).trim().replace('\n', ", in ");
    let sandbox = match (launcher.is_confined(), output.code) {
        (false, _) => Diagnosis::warning("sandbox", "off: commands can do whatever you can"),
        (true, Some(0)) => {
            Diagnosis::of("sandbox", Ok::<_, Error>("on, and nac's state is hidden".into()), Health::Good)
        }
        (true, _) => Diagnosis::of("sandbox", Err("a command could read nac's state"), Health::Broken),
    };
    let executor = Diagnosis { topic: "executor", health: Health::Good, text: format!("{place} ({took})") };
    let gaps = launcher.gaps().unwrap_or_default().into_iter().map(|gap| Diagnosis::warning("sandbox", gap));
    [executor, sandbox].into_iter().chain(gaps).collect()
}
