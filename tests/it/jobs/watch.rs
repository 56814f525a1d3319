//! `nac job --watch`.

use std::fs;
use std::io::{PipeWriter, Write};

use nac::job::changes;
use serde_json::json;

use crate::mock::{Format, Mock, Seen, call, say};
use crate::support::{Project, Running, eventually, has, lacks};

const IDLE: &str = "Watching the job's files";
const ASKS: &str = "Apply it?";

struct Watching {
    nac: Running,
    keys: PipeWriter,
}

impl Watching {
    fn start(project: &Project, more: &str) -> Self {
        let (reader, keys) = std::io::pipe().unwrap();
        let mut command = project.command(&format!("job job.yaml --watch {more}"));
        command.stdin(reader);
        Self { nac: Running::start(command), keys }
    }

    fn count(&self, text: &str) -> usize {
        self.nac.so_far().all().matches(text).count()
    }

    #[track_caller]
    fn until(&self, text: &str, times: usize) {
        eventually(text, || self.count(text) >= times);
    }

    fn types(&mut self, line: &str) {
        writeln!(self.keys, "{line}").unwrap();
    }
}

fn answering() -> Mock {
    Mock::start(Format::Chat, |_| say("Done.").into())
}

/// An orchestrator that has one worker run `command`, and then answers.
fn running(command: &'static str) -> Mock {
    Mock::start(Format::Chat, move |seen| match (seen.offers("thread"), seen.turn()) {
        (true, 0) => call("thread", json!({"name": "a", "action": "Work."})).into(),
        (false, 0) => call("shell", json!({"command": command})).into(),
        _ => say("Done.").into(),
    })
}

fn requests(mock: &Mock) -> Vec<Seen> {
    mock.log().requests.clone()
}

#[test]
fn an_edit_continues_the_session_and_pays_only_for_what_changed() {
    let mock = running("echo work > out.txt");
    let project = Project::served("objective: Work.\n", &mock);
    let watching = Watching::start(&project, "");
    watching.until(IDLE, 1);
    let calls = requests(&mock).len();

    project.write("job.yaml", "# A comment.\nobjective: 'Work.'\n");
    watching.until("no change in meaning", 1);
    project.write("job.yaml", "objective: Work.\nacceptence: []\n");
    watching.until("job.yaml:2", 1);
    project.write("job.yaml", "objective: Work.\nacceptance: [{run: test -s out.txt}]\n");
    watching.until(IDLE, 2);
    project.write("job.yaml", "objective: Work.\nacceptance: [{run: test -s out.txt}]\nlimits: {attempts: 1}\n");
    watching.until(IDLE, 3);
    assert_eq!((requests(&mock).len(), watching.count("Accepted")), (calls, 2));

    project.write(
        "job.yaml",
        "objective: Work.\nacceptance: [{run: test -s out.txt}, {run: echo lacking; false}]\nlimits: {attempts: 2}\n",
    );
    watching.until("Not accepted", 1);
    has(&mock.last().text(), "New criterion: run `echo lacking; false`");
    assert_eq!((project.nac("ls --json").json().as_array().unwrap().len(), project.entries("a").len()), (1, 1));
}

#[test]
fn every_way_of_saving_is_seen_and_the_set_of_files_is_followed() {
    let mock = answering();
    let project = Project::served("objective: Work.\n", &mock);
    let watching = Watching::start(&project, "");
    let mut runs = 0;
    let mut heard = |news: &str| {
        runs += 1;
        watching.until(IDLE, runs);
        has(&mock.last().news(), news);
    };
    heard("Work.");
    for word in ["one", "two"] {
        project.write("job.tmp", &format!("objective: Work.\nconstraints: {word}"));
        fs::rename(project.path("job.tmp"), project.path("job.yaml")).unwrap();
        heard(&format!("New constraint: {word}"));
    }
    fs::remove_file(project.path("job.yaml")).unwrap();
    watching.until("there is no file", 1);
    project.write("job.yaml", "objective: Work.\nextends: team/deep/base.yaml");
    watching.until("base.yaml", 1);
    project.write("team/deep/base.yaml", "scripts: a.lua\nskills: care");
    watching.until("a.lua", 1);
    project.write("team/deep/a.lua", "-- one");
    watching.until("no skill `care`", 1);
    project.write("skills/care/SKILL.md", "---\ndescription: Care.\n---\nOne.");
    heard("New skill: care");
    project.write("team/deep/a.lua", "-- two");
    heard("Changed script");
    project.write("skills/care/SKILL.md", "---\ndescription: Care.\n---\nTwo.");
    heard("Changed skill `care`");
    project.write(".nac/policy.yaml", "constraints: ours");
    heard("New constraint: ours");
}

#[test]
fn the_jobs_own_writes_do_not_restart_it() {
    let mock = running("mkdir -p jobs .nac skills; echo x | tee a.yaml jobs/b.yaml .nac/c; touch job.yaml");
    let project = Project::served("objective: Work.\n", &mock);
    let watching = Watching::start(&project, "--junit report.xml");
    watching.until(IDLE, 1);
    project.write("job.yaml", "objective: Work. # the same\n");
    watching.until("no change in meaning", 1);
    assert_eq!((project.events("run_started").len(), watching.count("Saved")), (1, 1));
}

#[test]
fn during_a_run_an_edit_steers_and_the_worker_finishes() {
    let mock = running("touch $SIGNALS/started; until test -e $SIGNALS/go; do sleep 0.05; done");
    let project = Project::served("objective: Work.\n", &mock);
    let watching = Watching::start(&project, "");
    project.wait_for("started");
    project.write("job.yaml", "objective: [broken\n");
    watching.until("last good job stays", 1);
    project.write("job.yaml", "objective: Work.\nconstraints: Use tabs.\n");
    watching.until("The job has changed", 1);
    project.tell("go");
    watching.until(IDLE, 1);
    let worker = requests(&mock).into_iter().rfind(|seen| !seen.offers("thread")).unwrap();
    has(&worker.news(), "Use tabs.");
    has(&mock.last().news(), "New constraint: Use tabs.");
    assert_eq!((project.events("run_started").len(), watching.count(ASKS)), (1, 0));
}

#[test]
fn a_worker_cannot_loosen_its_own_job() {
    let mock = running("echo 'objective: Work.' > job.yaml");
    let project = Project::served("objective: Work.\nacceptance: [{run: 'false'}]\n", &mock);
    let mut watching = Watching::start(&project, "");
    watching.until("! Removed criterion: run `false`", 1);
    watching.until("Not accepted", 1);
    watching.types("no");
    watching.until("Not applied", 1);

    // The user's own next save still carries the worker's edit.
    project.write("job.yaml", "objective: Work.\nconstraints: Mine.\n");
    watching.until("- New constraint: Mine.", 1);
    assert_eq!(watching.count("The job has changed"), 0);
    lacks(&mock.last().text(), "Mine.");
    watching.types("yes");
    watching.until("Finished, not checked", 1);
}

#[test]
fn between_runs_the_user_loosens_freely_and_can_answer() {
    let mock = answering();
    let project = Project::served("objective: Work.\nprotect: a\n", &mock);
    let mut watching = Watching::start(&project, "");
    watching.until(IDLE, 1);
    project.write("job.yaml", "objective: Work.\n");
    watching.until(IDLE, 2);
    watching.types("And sweep up.");
    watching.until(IDLE, 3);
    has(&mock.last().news(), "And sweep up.");
    assert_eq!(watching.count(ASKS), 0);
    watching.nac.signal(rustix::process::Signal::INT);
    watching.nac.wait().exits(130);
}

#[test]
fn fresh_ends_the_run_and_starts_a_new_session() {
    let mock = running("echo >> $SIGNALS/started; until test -e $SIGNALS/go; do sleep 0.05; done");
    let project = Project::served("objective: Work.\n", &mock);
    let watching = Watching::start(&project, "--fresh");
    project.wait_for("started");
    project.write("job.yaml", "objective: Work.\nconstraints: Anew.\n");
    eventually("a second worker", || std::fs::read(project.signal("started")).unwrap().len() == 2);
    project.tell("go");
    watching.until(IDLE, 1);
    assert_eq!((project.nac("ls --json").json().as_array().unwrap().len(), watching.count("✓ Finished")), (2, 1));
}

#[test]
fn what_loosens_a_job_is_told_from_what_does_not() {
    let project = Project::new().file("a.lua", "");
    let old = json!({"objective": "Work.", "constraints": ["a", "b"], "acceptance": [{"run": "t", "expect": "ok"}], "protect": ["p"],
        "read_only": true, "limits": {"time": "1h"}, "sandbox": {"network": false}});
    let differences = |key: &str, value| {
        let mut new = old.clone();
        new[key] = value;
        changes(&super::job(&project, &old.to_string()), &super::job(&project, &new.to_string()))
    };
    assert_eq!([differences("constraints", json!(["b", "a"])), differences("name", json!("n"))], [[], []]);
    for (key, value, loosens) in [
        ("objective", json!("Rest."), true),
        ("objective", json!("Work. Then more."), false),
        ("constraints", json!(["a"]), true),
        ("acceptance", json!([{"run": "t"}]), true),
        ("acceptance", json!([{"name": "renamed", "run": "t", "expect": "ok"}, "More."]), false),
        ("protect", json!(["p", "!p/a"]), true),
        ("protect", json!(["p", "q"]), false),
        ("read_only", json!(false), true),
        ("limits", json!({}), true),
        ("limits", json!({"time": "1h", "cost": 51}), true),
        ("limits", json!({"time": "5m", "cost": 49}), false),
        ("sandbox", json!({}), true),
        ("sandbox", json!({"network": false, "write": "/"}), true),
        ("scripts", json!("a.lua"), true),
        ("model", json!({"auditor": "replay/yes.yaml"}), true),
        ("mcp", json!({"a": {"command": "b"}}), true),
    ] {
        let found = differences(key, value);
        assert!(!found.is_empty() && found.iter().any(|difference| difference.loosens) == loosens, "{key}: {found:?}");
    }
}
