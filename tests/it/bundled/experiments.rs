use serde_json::{Value, json};

use super::{dispatch, running, verdict};
use crate::support::Project;

const JOB: &str = "job experiments -p question='Is b better?' -p seeds=2";
const TABLE: &str = "| configuration | runs | failed | mean | standard deviation |
|---|---|---|---|---|
| a | 2 | 0 | 1.5 | 0.71 |
| b | 2 | 1 | 15 | 7.1 |";

/// A full stage that runs `seeds` of two configurations, has one more run crash, and reports `table`.
fn experiment(orchestrator: Value, seeds: &str, table: &str) -> Project {
    let full = format!(
        "mkdir -p experiments/logs/a experiments/logs/b; cd experiments; echo '{table}' > REPORT.md
        for n in {seeds}; do echo RESULT $n > logs/a/$n.log; echo RESULT ${{n}}0 > logs/b/$n.log; done
        echo RESULT nan > logs/b/9.log"
    );
    let replies = json!({
        "orchestrator": orchestrator,
        "threads": {"pilot/try": ["It runs."], "full/run": running(&full)},
        "auditors": {"the answer follows": verdict(true)},
    });
    Project::new().file(".gitignore", "*.log\n").replies(&replies.to_string())
}

/// The experiment, once it has asked after the pilot.
fn asked(seeds: &str, table: &str) -> Project {
    let ask = json!({"calls": [{"ask_user": {"question": "Go on?"}}]});
    let project = experiment(json!([dispatch(&["pilot/try"]), ask, dispatch(&["full/run"]), "Yes."]), seeds, table);
    project.nac(JOB).exits(5).says("Go on?");
    project
}

#[test]
fn the_job_asks_between_stages_and_reports_what_the_logs_say() {
    asked("1 2", TABLE).nac("resume Yes.").exits(0);
}

#[test]
fn a_flattering_table_or_too_few_seeds_are_not_accepted() {
    asked("1 2", &TABLE.replace("| 1 | 15", "| 0 | 15")).nac("resume Yes.").exits(1).says("| b | 2 | 1 | 15 | 7.1 |");
    asked("1", TABLE).nac("resume Yes.").exits(1).says("a needs runs with 2 seeds");
}

#[test]
fn a_stage_does_not_start_unasked() {
    let project = experiment(json!([dispatch(&["pilot/try"]), dispatch(&["full/run"]), "Yes."]), "1 2", TABLE);
    project.nac(JOB).exits(1).says("no thread has worked on the stage full");
    assert!(!project.path("experiments").exists());
}
