//! Before any work: making the environment, and seeing how the criteria stand.

use std::sync::Arc;

use super::round::{Round, Stage, run_setup};
use crate::engine::check_command;
use crate::engine::environment::Environment;
use crate::engine::monitor::Subject;
use crate::engine::{Engine, Halt, Setup};
use crate::job::Test;
use crate::outcome::{CheckResult, Verdict};
use crate::text;
use crate::workspace::{Contents, Fate};

/// Runs the job's `setup` and its command criteria. It stops the run if no work could make them pass.
pub(in crate::engine) async fn prepare(engine: &Arc<Engine>) -> Result<Vec<CheckResult>, Halt> {
    let setup = engine.setup();
    if let Some(failure) = make_environment(engine, &setup).await? {
        let output = text::shorten(&failure.output, 2000);
        let help = "Mend that, or have it pass over what the job has yet to make";
        return Err(Halt::Fatal(format!("`setup` fails before any work. {help}.\n{output}")));
    }
    if !setup.job.acceptance.iter().any(|criterion| matches!(criterion.test, Test::Command { baseline: true, .. })) {
        return Ok(vec![]);
    }
    let delivery = engine.workspace.delivery().await?;
    let results = Round::new(engine, &setup, &delivery, Stage::Baseline, Contents::All).run().await?;
    engine.update_checkout().await?;
    for result in results.iter().filter(|result| result.verdict != Verdict::Passed) {
        let criterion = setup.job.acceptance.iter().find(|criterion| criterion.name == result.name);
        if let Some(Test::Command { run, .. }) = criterion.map(|criterion| &criterion.test)
            && let Some(cause) = check_command::why_hopeless(run, result, &setup).await
        {
            return Err(Halt::Fatal(format!(
                "the criterion `{}` cannot run, and no work could mend that: {cause}",
                result.name
            )));
        }
    }
    Ok(results)
}

/// Runs the job's `setup` and lands what it writes, or gives its failure.
pub(super) async fn make_environment(engine: &Arc<Engine>, setup: &Setup) -> Result<Option<CheckResult>, Halt> {
    if setup.job.setup.is_empty() {
        return Ok(None);
    }
    let environment = Environment::of_run(engine, Subject::default(), &setup.launcher);
    let failure = run_setup(engine, setup, &environment).await;
    environment.tree.end(if failure.is_none() { Fate::Land } else { Fate::Discard }).await?;
    environment.tree.notes().iter().for_each(|note| engine.log(note));
    engine.update_checkout().await?;
    Ok(failure)
}
