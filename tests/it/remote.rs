//! One suite, run through each kind of target. `.ci/heavy/remote.sh` starts the engines that most of them need.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{CHECKOUT, NAC, Project, Ran, Running, eventually, has, lacks};
use crate::workspace::{JOB, files, replies, sh, shell};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Command,
    Ssh,
    Slurm,
    Podman,
}

/// A project whose config has the target `there`.
struct Site {
    project: Project,
    kind: Kind,
    /// The workspace on the target.
    far: PathBuf,
}

fn lab() -> String {
    std::env::var("NAC_LAB").expect("run this through .ci/heavy/remote.sh")
}

/// What one of the lab's programs prints.
fn ask(line: &str) -> String {
    Ran::from(Command::new("sh").args(["-ec", line]).output().unwrap()).exits(0).stdout
}

impl Site {
    fn new(kind: Kind, job: &str, batches: &[&[Value]]) -> Self {
        let mut project = Project::replaying(&format!("{job}\nruns_on: there"), &replies(batches));
        let far =
            if matches!(kind, Kind::Command | Kind::Ssh) { project.outside("far away") } else { project.workspace() };
        fs::create_dir_all(far.join(".git")).unwrap();
        let target = match kind {
            Kind::Command => json!({"command": ["env"], "workspace": far}),
            Kind::Ssh => {
                json!({"ssh": {"host": "box", "workspace": far, "args": ["-F", format!("{}/ssh_config", lab())]}})
            }
            Kind::Slurm => json!({"slurm": {}}),
            Kind::Podman => json!({"container": {"image": "localhost/glibc", "engine": "podman"}}),
        };
        for name in
            ["SLURM_CONF", "CONTAINERS_CONF", "CONTAINERS_STORAGE_CONF"].into_iter().filter(|_| kind != Kind::Command)
        {
            project = project.env(name, std::env::var(name).unwrap());
        }
        Self { project, kind, far }.aimed(target)
    }

    fn aimed(self, target: Value) -> Self {
        Self { project: self.project.config(&json!({"targets": {"there": target}}).to_string()), ..self }
    }

    fn write(&self, path: &str, text: &str) {
        self.project.write(self.far.join(path).to_str().unwrap(), text);
    }

    fn read(&self, path: &str) -> String {
        self.project.read(self.far.join(path).to_str().unwrap())
    }

    /// Starts the job, and waits until its first worker has made the file `ready` in its tree.
    fn start(&self) -> Running {
        let run = self.project.spawn("job job.yaml");
        eventually("the command", || self.project.nac("diff --thread t1").stdout.contains("b/ready"));
        run
    }

    /// The one line of the file `ready`, which is in the first worker's tree.
    fn ready(&self) -> String {
        self.project.nac("diff --thread t1").stdout.lines().last().unwrap().trim_start_matches('+').into()
    }

    /// What the tools returned, as the journal has it.
    fn results(&self) -> String {
        self.project.events("tool_ended").iter().map(|event| format!("{}\n", event["text"].as_str().unwrap())).collect()
    }

    fn assert_first_dispatch_was_lost(&self) {
        let entry = self.project.entries("t1").remove(0);
        assert_eq!((&entry["ending"], &entry["episode"]), (&json!("failed"), &Value::Null), "{entry}");
        has(entry["reason"].as_str().unwrap(), "the executor was lost");
        assert_eq!(files(&self.project, "t1"), ["added ready"]);
        assert_eq!(files(&self.project, "t2"), ["added after"]);
        assert!(self.far.join("after").exists() && !self.far.join("ready").exists());
    }

    fn assert_nothing_is_left(&self) {
        eventually("its processes to end", || self.project.processes().is_empty());
        match self.kind {
            Kind::Slurm => eventually("its jobs to end", || ask("squeue --noheader").is_empty()),
            Kind::Podman => eventually("its containers to go", || ask("podman ps --all --quiet").is_empty()),
            Kind::Command | Kind::Ssh => {}
        }
    }
}

/// A first worker that hangs, with a child in a session of its own, and a second that does not.
fn hanging(kind: Kind) -> Site {
    Site::new(kind, JOB, &[&[shell("setsid sleep 1000 & touch ready; sleep 1000")], &[shell("touch after")]])
}

fn tools_and_acceptance(kind: Kind) {
    let job = "objective: Do it.\nprotect: [/check]\nscripts: [far.lua]\nsandbox: {env: [GIVEN_TOKEN]}
acceptance: [{run: sh check}, {lua: far}]";
    let calls = [
        json!({"write": {"path": "src/new", "content": "one\n"}}),
        json!({"edit": {"path": "src/new", "edits": [{"old": "one", "new": "two"}]}}),
        json!({"read": {"path": "src/new"}}),
        json!({"glob": {"pattern": "**/new"}}),
        json!({"glob": {"pattern": "docs/*"}}),
        json!({"grep": {"pattern": "tw."}}),
        json!({"write": {"path": "check", "content": "true"}}),
        shell(
            "echo true >check; rm old; printf '\\0\\r\\n\\377' >bytes; echo \"[$OTHER_TOKEN] ${#GIVEN_TOKEN}\"; exit 3",
        ),
        shell("touch ../escaped"),
        json!({"process": {"action": "start", "name": "p", "command": "echo up-$((6*7)); sleep 1000", "pattern": "up-"}}),
    ];
    let mut site = Site::new(kind, job, &[&calls]);
    let check = r#"nac.check("far", function() return nac.exec({"cat", "src/new"}).stdout == nac.fs.read("src/new") end)
        nac.on("prompt", function(prompt) nac.log(prompt.text:match("Mind the far side") or "") end)"#;
    site.project =
        site.project.file("far.lua", check).env("GIVEN_TOKEN", "0123456789").env("OTHER_TOKEN", "abcdefghij");
    for (path, text) in [("check", "grep two src/new\n"), ("old", "old\n"), ("AGENTS.md", "Mind the far side.\n")] {
        site.write(path, text);
    }
    fs::create_dir(site.far.join("docs")).unwrap();
    site.write("docs/AGENTS.md", "Mind the far package.\n");
    site.project.nac("doctor --on there").exits(0).says(site.far.to_str().unwrap());
    site.project.run().exits(0).says("Accepted").says("Mind the far side").says("never land");

    site.project.nac("log -t t1 --full").exits(0).says("Mind the far package");
    let results = site.results();
    for part in ["src/new:1", "the job protects", "[] 10", "up-42"] {
        has(&results, part);
    }
    // In a container, the folder above a checkout in /tmp is the container's own temporary one.
    assert!(results.contains("Permission denied") || site.far.starts_with("/tmp"), "{results}");
    assert!(!site.far.join("../escaped").exists());
    assert_eq!(files(&site.project, "t1"), ["added bytes", "deleted old", "added src/new"]);
    assert_eq!(site.project.entries("t1")[0]["evidence"]["commands"][0]["code"], 3);
    lacks(&site.project.nac("diff").exits(0).says("+two").stdout, "check");
    site.project.nac("undo").exits(0);
    assert_eq!((site.read("old"), site.far.join("src").exists()), ("old\n".into(), false));
    site.project.nac("undo --redo").exits(0);
    assert_eq!(fs::read(site.far.join("bytes")).unwrap(), b"\0\r\n\xff");
    site.assert_nothing_is_left();
}

fn killed_connection(kind: Kind) {
    let site = hanging(kind);
    let run = site.start();
    // With Slurm and podman, the keeper is in nac itself. Elsewhere it is killed as well.
    for child in sh(&site.project, &format!("cat /proc/{}/task/*/children", run.id())).split_whitespace() {
        // `env` has no connection but the executor, which has to be let clean up.
        let signal = if kind == Kind::Command { Signal::TERM } else { Signal::KILL };
        let _ = kill_process(Pid::from_raw(child.parse().unwrap()).unwrap(), signal);
    }
    run.wait().exits(0);
    site.assert_first_dispatch_was_lost();
    site.assert_nothing_is_left();
}

fn killed_nac(kind: Kind) {
    let site = hanging(kind);
    let run = site.start();
    run.signal(Signal::KILL);
    run.wait();
    site.assert_nothing_is_left();
}

fn interrupted_nac(kind: Kind) {
    let site = hanging(kind);
    let run = site.start();
    run.signal(Signal::INT);
    run.wait().exits(130);
    assert_eq!(site.project.processes(), [""; 0]);
    site.assert_nothing_is_left();
}

fn missing_workspace(kind: Kind) {
    let site = Site::new(kind, JOB, &[&[shell("touch made")]]);
    site.project.run().exits(0);
    let id = site.project.session().file_name().unwrap().display().to_string();
    fs::rename(&site.far, site.project.outside("moved")).unwrap();
    let mut resume = site.project.command("resume More.");
    resume.args(["-s", &id]);
    resume.current_dir(site.project.home());
    assert_ne!(Running::start(resume).wait().says("workspace").code, Some(0));
    assert!(!site.far.exists());
    fs::create_dir(&site.far).unwrap();
    site.assert_nothing_is_left();
}

fn kept_process(kind: Kind) {
    let start = json!({"process": {"action": "start", "name": "p", "command": "echo up; sleep 1000", "keep": true}});
    let mut site = Site::new(kind, JOB, &[&[start]]);
    site.project.run().exits(0);
    let read = json!({"process": {"action": "read", "name": "p"}});
    site.project = site.project.replies(&replies(&[&[], &[], &[read]]));
    site.project.nac("resume More.").exits(0);
    has(site.results().lines().last().unwrap(), "p: running");
    site.project.nac("cancel").exits(0);
    site.assert_nothing_is_left();
}

macro_rules! suite {
    ($name:ident, $kind:ident $(, $ignore:meta)?) => {
        mod $name {
            suite!(@ $kind, [$($ignore)?], tools_and_acceptance killed_connection killed_nac interrupted_nac
                missing_workspace kept_process);
        }
    };
    (@ $kind:ident, $ignore:tt, $($test:ident)*) => { $(suite!(@@ $kind, $ignore, $test);)* };
    (@@ $kind:ident, [$($ignore:meta)?], $test:ident) => {
        #[test]
        $(#[$ignore])?
        fn $test() {
            super::$test(super::Kind::$kind);
        }
    };
}

suite!(command, Command);
suite!(ssh, Ssh, ignore = "needs sshd");
suite!(slurm, Slurm, ignore = "needs Slurm");
suite!(podman, Podman, ignore = "needs podman");

#[test]
fn targets_that_do_not_share_a_workspace_are_refused() {
    let site = Site::new(Kind::Command, JOB, &[]);
    site.project.nac("job job.yaml --worktree").exits(2).says("a worktree here would be of no use");
    site.project.nac("job job.yaml --on ther").exits(2).says("did you mean `there`?");
    site.project.write("job.yaml", "objective: Do it.\nruns_on: {local: Here., there: There.}");
    site.project.run().exits(2).says("workers on `local` would not see the same files");
}

#[test]
fn a_session_does_not_follow_its_target_to_another_workspace() {
    let site = Site::new(Kind::Command, JOB, &[&[shell("touch made")]]);
    site.project.run().exits(0);
    let other = site.project.workspace();
    let site = site.aimed(json!({"command": ["env"], "workspace": other}));
    site.project.nac("undo").exits(2).says("cannot move to");
    site.project.nac("resume More.").exits(2).says("cannot move to");
}

#[test]
fn mistakes_in_a_target_are_named() {
    for (target, message) in [
        (json!({}), "exactly one of"),
        (json!({"command": ["env"]}), "needs a `workspace`"),
        (json!({"command": ["env"], "workspace": "here"}), "must be an absolute path"),
        (json!({"slurm": {"arg": []}}), "args"),
    ] {
        Site::new(Kind::Command, JOB, &[]).aimed(target).project.run().exits(2).says(message).says("config.yaml");
    }
    let missing = json!({"command": ["env"], "workspace": "/no/such/folder"});
    Site::new(Kind::Command, JOB, &[]).aimed(missing).project.run().exits(4).says("/no/such/folder");
}

#[test]
fn another_platform_needs_its_own_nac_of_the_same_version() {
    let site = Site::new(Kind::Command, JOB, &[]);
    sh(&site.project, "mkdir ../bin; cd ../bin; echo 'echo Plan9 mips' >uname; chmod +x uname; ln -s /bin/sh");
    let target =
        json!({"command": ["env", format!("PATH={}", site.project.outside("bin").display())], "workspace": site.far});
    let site = site.aimed(target);
    site.project.run().exits(4).says("install a static build of nac").says("for Plan9 mips");
    sh(&site.project, "cd ../bin; echo 'echo nac executor speaks 0.0.0' >nac; chmod +x nac");
    site.project.run().exits(4).says("it is nac 0.0.0");
    sh(&site.project, &format!("ln -sf '{NAC}' ../bin/nac"));
    site.project.run().exits(0);
}

#[test]
#[ignore = "needs podman"]
fn an_image_that_cannot_run_this_binary_says_what_to_install() {
    let site =
        Site::new(Kind::Podman, JOB, &[&[shell("true")]]).aimed(json!({"container": {"image": "localhost/bare"}}));
    site.project.run().says("install a static build of nac");
    site.assert_nothing_is_left();
}

#[test]
#[ignore = "needs sshd"]
fn more_workers_than_sshd_lets_log_in_at_once_all_start() {
    let names: Vec<_> = (0..16).map(|index| format!("w{index}")).collect();
    let calls: Vec<_> = names.iter().map(|name| json!({"thread": {"name": name, "action": "Act."}})).collect();
    let threads: serde_json::Map<_, _> =
        names.iter().map(|name| (name.clone(), json!([{"calls": [shell("true")]}, "Acted."]))).collect();
    let replies = json!({"orchestrator": [{"calls": calls}, "Done."], "threads": threads});
    let project = Site::new(Kind::Ssh, JOB, &[]).project.replies(&replies.to_string());
    project.run().exits(0);
    assert!(project.events("dispatch_ended").iter().all(|event| event["entry"]["ending"] == "finished"));
}

/// Holds every node, until it is dropped.
fn fill_the_cluster() -> impl Drop {
    struct Allocation(String);
    impl Drop for Allocation {
        fn drop(&mut self) {
            ask(&format!("scancel {}", self.0));
        }
    }
    let job = Allocation(ask("sbatch --parsable --exclusive --nodes=2 --output=/dev/null --wrap 'sleep 1000'"));
    eventually("the cluster to fill", || ask("squeue --noheader --format=%T") == "RUNNING\n");
    job
}

fn is_queued() -> bool {
    ask("squeue --noheader --states=PENDING --format=%j") == "nac:t1\n"
}

#[test]
#[ignore = "needs Slurm"]
fn slurm_time_in_the_queue_is_shown_and_does_not_count() {
    let job = "objective: Do it.\nlimits: {worker_time: 5s}";
    let site = Site::new(Kind::Slurm, job, &[&[shell("echo $SLURM_JOB_ID >a"), shell("echo $SLURM_JOB_ID >b")]]);
    let others = fill_the_cluster();
    let run = site.project.spawn("job job.yaml");
    eventually("the job to queue", is_queued);
    // Longer than the worker may take.
    std::thread::sleep(std::time::Duration::from_secs(6));
    drop(others);
    run.wait().exits(0).says("queued for a Slurm allocation");
    assert_eq!(site.project.entries("t1")[0]["ending"], "finished");
    assert!(site.read("a").trim().parse::<u32>().is_ok() && site.read("a") == site.read("b"));
}

#[test]
#[ignore = "needs Slurm"]
fn slurm_a_queued_job_is_withdrawn_however_nac_ends() {
    let _others = fill_the_cluster();
    for signal in [Signal::KILL, Signal::INT] {
        let site = hanging(Kind::Slurm);
        let run = site.project.spawn("job job.yaml");
        eventually("the job to queue", is_queued);
        run.signal(signal);
        run.wait();
        eventually("the job to be withdrawn", || !is_queued());
    }
}

#[test]
#[ignore = "needs Slurm"]
fn slurm_an_ended_allocation_fails_the_dispatch() {
    let site = hanging(Kind::Slurm);
    let run = site.start();
    ask("scancel --name=nac:t1");
    run.wait().exits(0);
    site.assert_first_dispatch_was_lost();
    site.assert_nothing_is_left();
}

#[test]
#[ignore = "needs Slurm"]
fn slurm_an_allocation_that_ends_its_command_first_fails_the_dispatch_too() {
    let command = "echo $$ $PPID >pids; mv pids ready; exec sleep 1000";
    let site = Site::new(Kind::Slurm, JOB, &[&[shell(command)], &[shell("touch after")]]);
    let run = site.start();
    // The command, and then its executor.
    ask(&format!("kill -TERM {}", site.ready()));
    run.wait().exits(0);
    site.assert_first_dispatch_was_lost();
}

#[test]
#[ignore = "needs Slurm"]
fn slurm_a_stopped_node_fails_the_dispatch() {
    let names_its_stepd = "echo $(cut -d' ' -f4 /proc/$PPID/stat) >stepd; mv stepd ready; sleep 1000";
    let site = Site::new(Kind::Slurm, JOB, &[&[shell(names_its_stepd)], &[shell("touch after")]]);
    let run = site.start();
    let node = ask("squeue --noheader --format=%N").trim().to_owned();
    let daemons = format!("$(cat {}/{node}.pid) {}", lab(), site.ready());
    // The controller would come to this itself, after minutes.
    ask(&format!("kill -STOP {daemons}; scontrol update NodeName={node} State=DOWN Reason=stopped"));
    let ran = run.wait();
    ask(&format!("kill -CONT {daemons}; scontrol update NodeName={node} State=RESUME"));
    ran.exits(0);
    site.assert_first_dispatch_was_lost();
    site.assert_nothing_is_left();
}

#[test]
#[ignore = "needs Slurm and sshd"]
fn the_port_to_rust_example_passes_on_slurm_and_over_ssh() {
    for kind in [Kind::Slurm, Kind::Ssh] {
        let site = Site::new(kind, JOB, &[]);
        sh(&site.project, &format!("cp -r '{CHECKOUT}/examples' '{}'", site.far.display()));
        let model = format!("'replay/{CHECKOUT}/examples/port-to-rust/replies.yaml'");
        site.project.nac(&format!("job port-to-rust --on there --model {model}")).exits(0).says("Accepted");
        assert!(site.far.join("rust-port/src/main.rs").exists());
        site.assert_nothing_is_left();
    }
}

#[test]
#[ignore = "needs Slurm"]
fn slurm_is_used_only_by_the_dispatches_that_ask_for_it() {
    let thread = |name: &str, on: &str| json!({"thread": {"name": name, "action": "Act.", "on": on}});
    let acts = |file: &str| json!([{"calls": [shell(&format!("echo $SLURM_JOB_NAME >{file}"))]}, "Acted."]);
    let replies = json!({
        "orchestrator": [{"calls": [thread("edit", "local"), thread("train", "there")]}, "Done."],
        "threads": {"edit": acts("edit"), "train": acts("train")},
    });
    let project = Site::new(Kind::Slurm, JOB, &[]).project.replies(&replies.to_string());
    let project = project.file("job.yaml", "objective: Do it.\nruns_on: {local: Editing., there: Training.}");
    project.run().exits(0);
    assert_eq!([project.read("edit"), project.read("train")], ["\n", "nac:train\n"]);
}

#[test]
#[ignore = "needs podman"]
fn podman_a_worktree_has_its_repository() {
    let look = shell("test -f .git/HEAD -a -d \"$(cat .git/objects/info/alternates)/info\" && echo found-$((6*7))");
    let site = Site::new(Kind::Podman, JOB, &[&[look]]);
    site.project.git("commit --quiet --allow-empty -m Begin");
    site.project.nac("job job.yaml --worktree").exits(0);
    has(&site.results(), "found-42");
}
