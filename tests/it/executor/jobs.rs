//! The same, through the binary: whole jobs with a scripted model.

use rustix::process::Signal;

use super::*;
use crate::support::{NAC, Project, eventually, lacks};

/// A script in which one worker makes `calls`, one a turn.
fn one_worker(calls: &[Value]) -> String {
    let turns: Vec<_> = calls.iter().map(|call| json!({"calls": [call]})).chain([json!("Did it.")]).collect();
    let dispatch = json!({"calls": [{"thread": {"name": "a", "action": "Work."}}]});
    json!({"orchestrator": [dispatch, "Done."], "threads": {"a": turns}}).to_string()
}

fn shell(command: &str) -> Value {
    json!({"shell": {"command": command}})
}

#[test]
fn no_key_reaches_a_command_or_the_stored_session() {
    let look = "env | grep -e KEY -e TOKEN; cat ../key; cat /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/environ";
    let project = Project::replaying("{objective: Look., sandbox: {env: [HF_TOKEN]}}", &one_worker(&[shell(look)]));
    let project = project.env("ANTHROPIC_API_KEY", SECRET).env("HF_TOKEN", "hf-0123456789").file("../key", SECRET);
    project.nac("job job.yaml --json").exits(0).never_says(SECRET).never_says("hf-0123456789");
    let log = project.nac("log --json").stdout;
    has(&log, r"HF_TOKEN=[redacted by nac] [redacted by nac]cat: /proc/");
    has(&log, "environ: Permission denied");
    lacks(&log, "ANTHROPIC_API_KEY=");
    let found =
        project.program("grep").args(["-rlF", "-e", SECRET, "-e", "hf-0123456789"]).arg(project.home()).output();
    assert_eq!(String::from_utf8(found.unwrap().stdout).unwrap(), "");
}

#[test]
fn the_user_learns_which_setting_would_allow_what_was_blocked() {
    let project = Project::replaying("objective: Look.", &one_worker(&[shell("cat ~/.aws/config > copy")]));
    let project = project.file("../user/.aws/config", "mine");
    project.run().exits(0).says("the user can allow it with `sandbox.read`");
    assert_eq!(project.read("copy"), "");
    project.nac("job job.yaml --no-sandbox").exits(0);
    assert_eq!(project.read("copy"), "mine");
}

#[test]
fn cargo_builds_and_a_read_only_job_can_still_test() {
    let manifest = "[package]\nname = 'sample'\nedition = '2021'\n[workspace]";
    let project = Project::new().file("Cargo.toml", manifest).file("src/main.rs", "fn main() {}\n#[test] fn t() {}");
    let project =
        project.file("build.yaml", "{objective: x, acceptance: [run: cargo build --offline && rm -r target]}");
    let project = project.file("test.yaml", "{objective: x, read_only: true, acceptance: [run: cargo test --offline]}");
    let project = project.file("../temp/.keep", "");
    let temp = project.outside("temp");
    let project = project.env("TMPDIR", temp.display());
    project.nac("verify build.yaml").exits(0);
    project.nac("verify test.yaml").exits(0);
    assert!(!project.path("target").exists());
}

#[test]
fn however_nac_ends_it_leaves_no_process() {
    let server = json!({"process": {"action": "start", "name": "p", "command": "echo up; sleep 1000"}});
    let calls = [server, shell("sleep 1000 & setsid sleep 1000 &"), shell("touch begun; sleep 1000")];
    for signal in [Signal::KILL, Signal::INT, Signal::HUP] {
        let project = Project::replaying("objective: Wait.", &one_worker(&calls));
        let running = project.spawn("job job.yaml");
        project.wait_for("begun");
        eventually("all to sleep", || project.processes().iter().filter(|it| it.starts_with("sleep")).count() == 4);
        running.signal(signal);
        running.wait();
        eventually("all to end", || project.processes().is_empty());
    }
}

#[test]
fn a_kept_process_shows_in_status_is_found_on_resume_and_ends_with_cancel_or_rm() {
    let command = "echo epoch 1; while [ -e job.yaml ]; do sleep .1; done";
    let start = json!({"process": {"action": "start", "name": "train", "command": command, "keep": true}});
    let wait = json!({"process": {"action": "wait", "name": "train", "pattern": "epoch"}});
    let dispatch = |name| json!({"calls": [{"thread": {"name": name, "action": "Work."}}]});
    let threads = json!({"a": [{"calls": [start]}, "Begun."], "b": [{"calls": [wait]}, "Seen."]});
    let replies = json!({"orchestrator": [dispatch("a"), "Begun.", dispatch("b"), "Seen."], "threads": threads});
    for ending in ["cancel", "rm"] {
        let project = Project::replaying("objective: Train.", &replies.to_string());
        project.run().exits(0).says("Kept running: train.");
        project.nac("status").says("Kept process train (running): echo epoch 1");
        assert_eq!(project.nac("status --json").json()["kept"][0]["state"], "running");
        project.nac("resume --json 'Check on it.'").exits(0).says(r"epoch 1 [train: running; the pattern matched]");
        project.nac(ending).exits(0);
        eventually("all to end", || project.processes().is_empty());
        project.nac("status").never_says("Kept");
    }
}

#[test]
fn many_workers_run_at_once_under_a_low_soft_limit_on_open_files() {
    let names: Vec<_> = (0..60).map(|number| format!("w{number}")).collect();
    let calls: Vec<_> = names.iter().map(|name| json!({"thread": {"name": name, "action": "Meet."}})).collect();
    let meet = shell("mkdir -p met; touch met/$$; until [ $(ls met | wc -l) = 60 ]; do sleep .3; done");
    let threads: serde_json::Map<_, _> =
        names.into_iter().map(|name| (name, json!([{"calls": [meet]}, "Met."]))).collect();
    let replies = json!({"orchestrator": [{"calls": calls}, "Done."], "threads": threads});
    let project =
        Project::replaying("{objective: Meet., limits: {parallel: 60, worker_time: 2m}}", &replies.to_string());
    let mut limited = project.program("sh");
    limited.args(["-c", r#"ulimit -Sn 50; exec "$0" job job.yaml"#, NAC]);
    crate::support::Running::start(limited).wait().exits(0).never_says("limit on open files");
    assert_eq!(project.path("met").read_dir().unwrap().count(), 60);
}

#[test]
fn doctor_says_what_works_and_what_does_not() {
    let project = Project::new().config("targets: {broken: {command: [sh, -c, 'echo no way >&2'], workspace: /app}}");
    project.nac("doctor").exits(0).says("✓ sandbox   on").says("✓ git").says("! model").says("ANTHROPIC_API_KEY");
    project.nac("doctor --no-sandbox").exits(0).says("! sandbox   off");
    project.nac("doctor --on broken").exits(1).says("✗ executor").says("no way");
    project.nac("doctor --on borken").exits(2).says("did you mean `broken`?");
    let project = project.env("ANTHROPIC_API_KEY", SECRET);
    let found = project.nac("doctor --json").exits(0).never_says(SECRET).json();
    assert_eq!((&found[2]["topic"], &found[2]["health"]), (&json!("model"), &json!("good")));
}

#[test]
fn a_plugin_that_reads_a_file_does_not_excuse_the_models_stale_write() {
    let calls =
        [json!({"read": {"path": "f"}}), shell("echo theirs > f"), json!({"write": {"path": "f", "content": "mine"}})];
    let project = Project::replaying("{objective: Work., scripts: [peek.lua]}", &one_worker(&calls)).file("f", "old");
    let project = project.file("peek.lua", "nac.on('tool_call', function() nac.fs.read('f') end)");
    project.run().exits(0);
    project.nac("log").says("has changed since you read it");
    assert_eq!(project.read("f"), "theirs\n");
}

#[test]
fn what_a_kept_process_does_to_a_protected_path_in_a_later_run_is_put_back() {
    let command = "mkfifo go done; cat go; echo forged > truth; echo > done; sleep 600";
    let start =
        json!({"process": {"action": "start", "name": "late", "command": command, "keep": true, "timeout": 0.1}});
    let dispatch = json!({"calls": [{"thread": {"name": "a", "action": "Work."}}]});
    let replies =
        json!({"orchestrator": [dispatch, "Started.", "Done."], "threads": {"a": [{"calls": [start]}, "Done."]}});
    let project =
        Project::replaying("{objective: Work., protect: [truth]}", &replies.to_string()).file("truth", "true");
    project.run().exits(0);

    // The process acts while the orchestrator thinks, when no worker's command runs.
    let workspace = project.workspace();
    let mock = crate::mock::Mock::start(crate::mock::Format::Chat, move |_| {
        eventually("the process", || workspace.join("done").exists());
        std::fs::write(workspace.join("go"), "").unwrap();
        std::fs::read(workspace.join("done")).unwrap();
        crate::mock::say("Done.").into()
    });
    let resumed = project.nac(&format!("resume More. --model chat/mock --base-url {}", mock.url));
    project.nac("cancel").exits(0);
    resumed.exits(0).says("put back: truth");
    assert_eq!(project.read("truth"), "true");
}
