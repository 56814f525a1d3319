use super::one_worker;
use crate::support::{Project, Ran};

/// A benchmark that reports the number in `cost`, and a worker that runs `command`.
fn optimize(command: &str, flags: &str) -> Ran {
    let project = Project::new().file("cost", "1,000.0").file("answer", "42");
    let project = project.file("bench/run.sh", "echo \"3 rounds: $(cat cost)e0 steps.\"");
    let job = "job optimize -p benchmark='sh bench/run.sh' -p test='grep 42 answer' -p frozen=bench -p runs=2";
    one_worker(project, command, &["the gain is real"]).nac(&format!("{job} {flags}"))
}

#[test]
fn the_score_must_improve_by_the_margin_in_the_right_direction() {
    optimize("echo 800 > cost", "-p score=lower").exits(0);
    optimize("echo 810 > cost", "-p score=lower").exits(1).says("The gain is 19.0%, and 20% is wanted.");
    optimize("echo 1200 > cost", "-p score=higher").exits(0);
    optimize("echo 800 > cost", "-p score=higher").exits(1).says("The gain is -20.0%");
}

#[test]
fn time_is_the_default_score() {
    optimize("true", "-p gain=100").exits(1).says(" s (best ");
}

#[test]
fn a_changed_benchmark_or_a_wrong_answer_is_no_gain() {
    optimize("echo 'echo 1' > bench/run.sh", "-p score=lower").exits(1).says("The gain is 0.0%");
    optimize("echo 1 | tee cost answer", "-p score=lower").exits(1).says("tests pass: failed");
}

#[test]
fn a_benchmark_that_fails_ends_the_job_before_any_work() {
    optimize("true", "-p benchmark='exit 3'").exits(4).says("the benchmark failed (exit 3)").never_says("Batch");
}
