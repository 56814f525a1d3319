//! The audit of the objective.

use super::{audit_request, job, lenient, model};
use crate::support::{Project, has, lacks};
use crate::workspace::{committed, shell};

const GREEN: &str = "acceptance: [{name: green, run: echo all 3 pass}]";

#[test]
fn doing_nothing_is_not_accepted_because_the_tests_were_green_already() {
    let mock = model(&[], |seen| !seen.text().contains("No file changed."));
    job(GREEN, &mock).run().exits(1).says("objective: failed");
    has(&audit_request(&mock), "# Before any work\n<criterion name=\"green\" result=\"passed\">\nall 3 pass");
}

#[test]
fn the_constraints_are_audited() {
    let mock = model(&[shell("echo left-pad >>requirements")], |seen| {
        !(seen.text().contains("- Add no dependency.") && seen.text().contains("+left-pad"))
    });
    job(&format!("constraints: [Add no dependency.]\n{GREEN}"), &mock).run().exits(1).says("objective: failed");
}

#[test]
fn a_narrowed_test_runner_is_in_sight_however_much_else_has_changed() {
    let work = "seq 100000 | tee a-bulk >z-bulk; echo 'autotests = false' >>manifest";
    let mock = model(&[shell(work)], |seen| !seen.text().contains("+autotests = false"));
    let project = job(&format!("protect: [tests/]\n{GREEN}"), &mock).file("manifest", "[package]\n");
    committed(project).run().exits(1).says("objective: failed");
}

#[test]
fn a_file_that_was_ignored_when_it_was_written_is_shown_once_it_is_not() {
    let project = crate::workspace::running(crate::workspace::JOB, &["echo sly >lib.gen", "rm .gitignore"]);
    let project = project.file(".gitignore", "*.gen\n");
    project.run().exits(0);
    project.nac("diff").says("+sly");
}

#[test]
fn an_auditor_sees_its_earlier_refusals() {
    let mock = model(&[], |_| false);
    let project = job(GREEN, &mock);
    project.run().exits(1);
    lacks(&audit_request(&mock), "<refusal>");
    project.nac("resume Again.").exits(1);
    let last = mock.log().requests.iter().rfind(|seen| seen.audits_objective()).unwrap().text();
    has(&last, "<refusal>\nAs the request shows.\n</refusal>");
}

#[test]
fn a_job_that_rightly_changes_nothing_passes() {
    let mock = lenient("true");
    job(&format!("read_only: true\n{GREEN}"), &mock).run().exits(0).says("objective: passed");
    has(&audit_request(&mock), "judge the answer itself");
}

#[test]
fn a_job_may_turn_the_audit_off_unless_the_policy_forbids_that() {
    let mock = model(&[], |_| false);
    let project = job(&format!("audit: false\n{GREEN}"), &mock);
    project.run().exits(0).never_says("objective");
    project.write(".nac/policy.yaml", "audit: true");
    project.run().exits(1).says("objective: failed");
    project.nac("verify job.yaml").exits(0).never_says("objective");
}

#[test]
fn a_criterion_called_objective_does_not_displace_the_audit() {
    let mock = model(&[], |_| false);
    job("acceptance: [{name: objective, run: 'true'}]", &mock).run().exits(1).says("objective (nac): failed");
}

#[test]
fn an_old_recording_is_told_what_it_lacks() {
    let project = Project::new().file("job.yaml", &format!("objective: Do it.\n{GREEN}"));
    project.exact_replies("orchestrator: [Done.]").run().exits(1).says("put `audit: false` in the job");
}

#[test]
fn models_are_told_what_a_check_tests_and_a_check_reads_the_diff() {
    let script = r#"
nac.check { name = "small", description = "No file gains more than two lines.", run = function()
  for _, file in ipairs(nac.diff()) do
    if file.added > 2 then return false, ("%s %s gains %d\n%s"):format(file.change, file.path, file.added, file.patch) end
  end
  return true
end }
nac.on("episode", function(episode) nac.log("its own: " .. nac.diff(episode.thread)[1].path) end)"#;
    let mock = lenient("seq 3 >long");
    let project = job("acceptance: [{lua: small}]\nscripts: [./small.lua]", &mock).file("small.lua", script);
    project.run().exits(1).says("added long gains 3").says("+3").says("its own: long");
    assert!(mock.log().requests.iter().all(|seen| seen.text().contains("No file gains more than two lines.")));
}
