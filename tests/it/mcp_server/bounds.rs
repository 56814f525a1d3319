//! A client gets no further than the directories that the server was given, and what the project's files grant.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use super::{Client, connect};
use crate::support::{Project, eventually, has, lacks};

const DONE: &str = "orchestrator: [Done.]";
const OUTSIDE: &str = "leads outside the directories that this server was given";
const PRIVATE: &str = "a-private-line";

/// A project with a private file and a folder beside it.
fn project() -> Project {
    let project = Project::new().replies(DONE);
    fs::create_dir(project.outside("other")).unwrap();
    for name in ["private.yaml", "private.lua"] {
        fs::write(project.outside(name), format!("{PRIVATE}: [")).unwrap();
    }
    project
}

#[track_caller]
fn refuses(client: &mut Client, arguments: Value, said: &str) {
    let refusal = client.refusal("start_job", arguments);
    has(&refusal, said);
    lacks(&refusal, PRIVATE);
}

#[test]
fn text_cannot_widen_the_sandbox_start_servers_or_choose_a_target() {
    let project = project();
    let mut client = connect(&project);
    for (more, key) in [
        ("sandbox: {write: [../other]}", "sandbox.write"),
        ("sandbox: {read: ~/.ssh}", "sandbox.read"),
        ("sandbox: {<<: {env: [A_TOKEN]}}", "sandbox.env"),
        ("sandbox: {http: [example.invalid]}", "sandbox.http"),
        ("mcp: {a: {command: 'true'}}", "mcp"),
        ("tree: shared", "tree"),
        ("runs_on: [local, cluster]", "runs_on"),
        ("runs_on: {cluster: Fast.}", "runs_on"),
    ] {
        refuses(
            &mut client,
            json!({"job": format!("objective: x\n{more}")}),
            &format!("cannot set `{key}`\n --> <job>:2"),
        );
    }
    for harmless in
        ["sandbox: {network: false}", "sandbox: {network: true, write: []}", "runs_on: local", "tree: private"]
    {
        assert_eq!(client.run(json!({"job": format!("objective: x\n{harmless}")}))["status"], "finished");
    }
}

#[test]
fn the_projects_own_files_grant_but_not_by_the_clients_values() {
    let base = "objective: x
params: {root: {default: ../other}, out: {default: '{{ root }}'}, size: {default: s, choices: [s, l]}, topic: {default: t}}
sandbox: {write: ['{{ out }}', '../other/{{ size }}'], network: false}
acceptance: [{run: touch ../other/written}]";
    let project = project().file("jobs/base.yaml", base);
    let mut client = connect(&project);
    for job in ["base", "extends: base\nobjective: More."] {
        assert_eq!(client.run(json!({"job": job, "params": {"topic": "u", "size": "l"}}))["status"], "accepted");
    }
    for (arguments, name) in [
        (json!({"job": "base", "params": {"OUT": ".."}}), "out"),
        (json!({"job": "base", "params": {"root": ".."}}), "out"),
        (json!({"job": "extends: base\nwith: {out: ..}"}), "out"),
        (json!({"job": "extends: base\nparams: {size: {default: .., choices: [..]}}"}), "size"),
    ] {
        refuses(&mut client, arguments, &format!("the parameter `{name}` goes into `sandbox.write`"));
    }
    refuses(&mut client, json!({"job": "extends: base\nsandbox: {network: true}"}), "cannot set `sandbox.network`");
}

#[test]
fn a_job_file_that_a_job_wrote_grants_nothing_until_the_user_saves_it() {
    let planted = "objective: x\nsandbox: {write: [../other]}\n";
    let write =
        "echo 'objective: x' > plain.yaml; printf 'objective: x\\nprompts: {worker: ../private.yaml}' > reads.yaml";
    let write = format!("sleep 0.1; printf '{}' > wide.yaml; {write}", planted.replace('\n', "\\n"));
    let project = project().replies(&crate::workspace::replies(&[&[crate::workspace::shell(&write)]]));
    let mut client = connect(&project);
    client.run(json!({"job": "objective: x"}));
    let project = project.replies(DONE);
    for job in ["wide.yaml", "extends: ./wide.yaml"] {
        refuses(&mut client, json!({"job": job}), "changed while a job worked here");
    }
    refuses(&mut client, json!({"job": "reads.yaml"}), OUTSIDE);
    assert_eq!(client.run(json!({"job": "plain.yaml"}))["status"], "finished");
    let ended = nac::session::now();
    eventually("the file system's clock to pass the session's end", || {
        project.write("wide.yaml", planted);
        let saved = fs::metadata(project.path("wide.yaml")).unwrap().modified().unwrap();
        saved > UNIX_EPOCH + Duration::from_millis(ended + 1)
    });
    assert_eq!(client.run(json!({"job": "wide.yaml"}))["status"], "finished");
}

#[test]
fn no_file_outside_is_read_or_quoted_however_it_is_named() {
    let project = project().file("requires.lua", "require('../private')");
    let project = project.file("jobs/filled.yaml", "params: {p: {}}\nobjective: x\nprompts: {worker: '{{ p }}'}");
    let project = project.file("jobs/linked.yaml", "objective: x\nscripts: [../link.lua]");
    symlink("../private.yaml", project.path("link.yaml")).unwrap();
    symlink("../private.lua", project.path("link.lua")).unwrap();
    symlink("../../private.yaml", project.path("jobs/planted.yaml")).unwrap();
    symlink("..", project.path("up")).unwrap();
    let mut client = connect(&project);
    let absolute = project.outside("private.yaml").display().to_string();
    for path in
        ["../private.yaml", "../privat.yaml", &absolute, "link.yaml", "up/private.yaml", "jobs/../up/nac/config.yaml"]
    {
        for arguments in [
            json!({"job": path}),
            json!({"job": format!("extends: {path}")}),
            json!({"job": format!("objective: x\nscripts: [{}]", path.replace(".yaml", ".lua"))}),
            json!({"job": format!("objective: x\nprompts: {{auditor: {path}}}")}),
            json!({"job": format!("objective: x\nmodel: {{light: Replay/{path}}}")}),
            json!({"job": "objective: x", "model": format!(" replay/{path}")}),
            json!({"job": "code-review", "params": {"focus": format!("@{path}")}}),
            json!({"job": "filled", "params": {"p": project.path(path)}}),
        ] {
            refuses(&mut client, arguments, OUTSIDE);
        }
    }
    for job in ["planted", "link", "linked", "extends: planted", "objective: x\nscripts: [./requires.lua]"] {
        refuses(&mut client, json!({"job": job}), OUTSIDE);
    }
    lacks(&client.call("list_templates", json!({})).to_string(), PRIVATE);
}

#[test]
fn links_in_place_of_a_policy_a_skill_or_a_replay_file_show_nothing() {
    let project = project().file("replies.yaml", DONE).file("skills/s/a", "").file(".nac/a", "");
    let private = project.outside("private.yaml");
    symlink(&private, project.path("skills/s/SKILL.md")).unwrap();
    let mut client = connect(&project);
    let id = client.run(json!({"job": "objective: x", "model": "replay/replies.yaml"}))["session_id"].take();
    lacks(&client.call("get_messages", json!({"session_id": id})).to_string(), PRIVATE);
    refuses(&mut client, json!({"job": "objective: x\nskills: [s]"}), "there is no skill `s`");

    fs::remove_file(project.path("replies.yaml")).unwrap();
    for link in ["replies.yaml", ".nac/policy.yaml"].map(|link| project.path(link)) {
        symlink(&private, &link).unwrap();
        has(&client.refusal("send_message", json!({"session_id": id})), OUTSIDE);
    }
    refuses(&mut client, json!({"job": "objective: x"}), OUTSIDE);
}

#[test]
fn the_users_templates_and_the_projects_policy_may_name_files_elsewhere() {
    let project = project().file(".nac/policy.yaml", "scripts: [../../other/team.lua]\nacceptance: [{lua: team}]");
    fs::write(project.outside("other/team.lua"), "nac.check('team', function() return true end)").unwrap();
    fs::create_dir(project.home().join("jobs")).unwrap();
    fs::write(project.home().join("jobs/mine.yaml"), "objective: x\nsandbox: {env: [A_TOKEN]}").unwrap();
    assert_eq!(connect(&project).run(json!({"job": "extends: mine"}))["status"], "accepted");
}

#[test]
fn work_stays_in_the_given_directories_and_under_their_policy() {
    let project = project().file(".nac/policy.yaml", "protect: [vendor]").file("vendor/.git/HEAD", "");
    symlink("../other", project.path("door")).unwrap();
    let mut client = connect(&project);
    let other = project.outside("other");
    let within = |directory: &str| json!({"job": "objective: x", "directory": directory});
    for directory in ["..", "../other", "../missing", "door", other.to_str().unwrap()] {
        refuses(&mut client, within(directory), OUTSIDE);
        has(&client.refusal("list_templates", json!({"directory": directory})), OUTSIDE);
    }
    for directory in [".nac", ".git"] {
        refuses(&mut client, within(directory), "is in a hidden folder");
    }
    refuses(&mut client, within("vendor"), "would not apply");
    assert_eq!(Client::start(project.command("mcp --allow ../other")).run(within("door"))["directory"], json!(other));
}

#[test]
fn a_directory_that_holds_the_home_does_not_give_away_its_secrets_or_nacs() {
    let project = project();
    fs::write(project.outside("user/.netrc"), format!("{PRIVATE}: [")).unwrap();
    let mut client = Client::start(project.command("mcp --allow .."));
    for file in ["../user/.netrc", "../nac/serve.key"] {
        refuses(&mut client, json!({"job": format!("extends: {file}")}), OUTSIDE);
    }
    refuses(&mut client, json!({"job": "objective: x", "directory": "../nac"}), OUTSIDE);
    refuses(&mut Client::start(project.command("mcp -C /")), json!({"job": "./private.yaml"}), "they are: none");
}

#[test]
fn sessions_elsewhere_do_not_exist_and_those_without_a_sandbox_take_no_orders() {
    let project = project();
    project.nac("run x -C ../other").exits(0);
    let elsewhere = project.nac("status --json -C ../other").json()["id"].as_str().unwrap().to_owned();
    project.nac("run x --no-sandbox").exits(0);
    let mut client = connect(&project);
    let listed = client.call("list_sessions", json!({}));
    assert_eq!(listed["total"], 1);
    let open = &listed["sessions"][0]["session_id"];
    for id in [elsewhere.clone(), format!("../sessions/{elsewhere}"), String::new()] {
        for tool in [
            "get_session_status",
            "get_messages",
            "get_thread_episodes",
            "get_thread_events",
            "get_thread_steps",
            "send_message",
            "cancel",
        ] {
            has(&client.refusal(tool, json!({"session_id": id})), "there is no session");
        }
        has(&client.refusal("steer", json!({"session_id": id, "text": "x"})), "there is no session");
    }
    for tool in ["steer", "send_message"] {
        has(&client.refusal(tool, json!({"session_id": open, "text": "x"})), "has no sandbox");
    }
    assert_eq!(client.call("get_session_status", json!({"session_id": open}))["status"], "finished");
}
