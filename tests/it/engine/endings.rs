//! Workers that do not finish, and what they leave behind.

use nac::executor::Program;
use nac::message::ToolSpec;
use nac::plugin::{self, Host, Tool, ToolOutput};
use nac::{Job, Runtime, Status};

use super::*;
use crate::support::{NAC, Project, has};

#[test]
fn a_failed_worker_leaves_evidence_for_the_orchestrator_and_for_later_workers() {
    let batches = vec![
        vec![thread("broken", &[]), thread("after", &["broken"]), thread("apart", &[])],
        vec![json!({"name": "broken", "action": "ACT:again"}), thread("reader", &["after", "apart"])],
    ];
    let mock = model(batches, |seen| match (action(seen).as_str(), seen.turn()) {
        ("broken", 0) => shell("echo half > half.txt; exit 3"),
        ("broken", _) => mock::say(""),
        _ => brief(seen),
    });
    let project = Project::served(JOB, &mock);
    project.run().exits(0).says("broken failed").says("after skipped");

    let evidence = ["status=\"failed\"", "half.txt (added)", "exit 3`: exit 3"];
    let news = orchestrator(&mock)[1].news();
    in_order(&news, &evidence);
    in_order(&news, &["status=\"skipped\"", "its source `broken` did not finish", "episode of apart"]);
    in_order(&workers(&mock, "again")[0].text(), &evidence);
    assert!(workers(&mock, "after").is_empty());
    assert_eq!(project.entries("broken")[0].get("episode"), None);
    assert_eq!(project.entries("reader")[0]["ending"], "finished", "a source of an earlier batch is context only");
}

#[test]
fn a_worker_on_its_last_turn_hands_off_unfinished_and_its_dependants_are_skipped() {
    let mock = model(vec![vec![thread("long", &[]), thread("after", &["long"])]], |seen| {
        if seen.news().contains("Stop here") {
            mock::say("Half is done.")
        } else {
            shell(&format!("echo {}", seen.turn()))
        }
    });
    Project::served("objective: Work.\nlimits: {worker_turns: 3}", &mock).run().exits(0);
    assert_eq!(workers(&mock, "long").len(), 3);
    let parts = ["status=\"unfinished\"", "turns are used up", "Half is done.", "status=\"skipped\""];
    in_order(&orchestrator(&mock)[1].news(), &parts);
}

#[test]
fn a_worker_near_its_time_is_taken_from_its_command_and_asked_to_hand_off() {
    let mock = model(vec![vec![json!({"name": "slow", "action": "ACT:slow", "timeout": 15})]], |seen| {
        if seen.turn() == 0 { shell("sleep 600") } else { mock::say("It was still running.") }
    });
    let project = Project::served(JOB, &mock);
    project.run().exits(0);
    has(&workers(&mock, "slow")[1].news(), "time is nearly up");
    in_order(&orchestrator(&mock)[1].news(), &["unfinished", "It was still running.", "`sleep 600`: did not end"]);
    assert_eq!(project.processes(), [""; 0]);
}

#[test]
fn a_worker_whose_model_never_answers_times_out() {
    let marks = Marks::default();
    let released = marks.clone();
    let mock = model(vec![vec![json!({"name": "slow", "action": "ACT:slow", "timeout": 1})]], move |seen| {
        released.wait("end");
        brief(seen)
    });
    Project::served(JOB, &mock).run().exits(0);
    marks.add("end");
    in_order(&orchestrator(&mock)[1].news(), &["status=\"failed\"", "timed out after 1.0s"]);
}

struct Buggy(ToolSpec);

#[async_trait::async_trait]
impl Tool for Buggy {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn run(&self, _: Value, _: &Host) -> Result<ToolOutput, plugin::Error> {
        panic!("an index is out of range")
    }
}

#[tokio::test]
async fn a_panic_in_one_worker_fails_only_its_dispatch() {
    let mock = model(vec![vec![thread("unlucky", &[]), thread("other", &[])]], |seen| {
        if action(seen) == "unlucky" { mock::call("buggy", json!({})) } else { brief(seen) }
    });
    let project = Project::new();
    let runtime = Runtime::builder().home(project.home()).workspace(project.workspace());
    let runtime = runtime.executor(Program::Binary(NAC.into())).model("chat/mock").base_url(&mock.url);
    let runtime = runtime.tool(Buggy(ToolSpec::new("buggy", "Panics.", json!({"type": "object"})))).build().unwrap();
    assert_eq!(runtime.start(Job::new("Work.")).await.unwrap().outcome().await.status, Status::Finished);
    in_order(&orchestrator(&mock)[1].news(), &["status=\"failed\"", "an index is out of range", "episode of other"]);
}

#[test]
fn an_address_that_has_never_answered_is_soon_given_up() {
    // Bound but not listening, so that the port stays ours and refuses.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let command = format!("run Work. --model chat/none --base-url http://{}/v1", socket.local_addr().unwrap());
    Project::new().nac(&command).exits(4).says("cannot be reached").says("check its address");
}

#[test]
fn in_a_shared_tree_a_git_hook_or_setting_that_a_worker_leaves_behind_is_named() {
    let leaving = |command: &'static str| {
        let mock = model(
            vec![vec![thread("a", &[])]],
            move |seen| if seen.turn() == 0 { shell(command) } else { brief(seen) },
        );
        Project::served("{objective: Work., tree: shared}", &mock).run().exits(0)
    };
    let ran = leaving("mkdir -p .git/hooks; echo true > .git/hooks/pre-commit; git config core.pager ./mine");
    ran.says("before you next run git").says("hooks/pre-commit").says("`pager` in config");
    leaving("git config user.name W; git config user.email w@example.com; git commit --allow-empty -m work")
        .never_says("Note");
}

#[test]
fn what_could_only_fail_later_is_refused_before_any_call() {
    let project = Project::replaying(JOB, "orchestrator: [Done.]");
    project.write("huge.yaml", "objective: a\nlimits: {time: 18446744073709551615s 1000000000ns}");
    project.nac("validate huge.yaml").exits(2).says("huge.yaml:2");
    let unpriced = Project::new().file("job.yaml", "{objective: a, model: llama/q, limits: {cost: 1}}");
    unpriced.nac("validate job.yaml").exits(2).says("has no known price");
    let inside = project.path("state");
    project.env("NAC_HOME", inside.display()).run().exits(2).says("which commands must not reach");
}
