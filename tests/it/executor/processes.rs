//! `process`: background programs that belong to the run.

use nac::executor::ProcessState;

use super::*;

#[tokio::test]
async fn a_later_worker_waits_on_what_an_earlier_one_began() {
    let site = Site::new();
    let first = site.worker();
    let command = r"printf '10%%\r\033[1mready\033[0m\n'; read word; echo got $word; exit 4";
    let start = json!({"action": "start", "name": "train", "command": command, "pattern": r"ready.*\n"});
    assert_eq!(first.ok("process", start.clone()).await, "ready\n[train: running; the pattern matched]");
    has(&first.refused("process", start.clone()).await, "already running");
    first.host.executor().close().await;

    let later = site.worker();
    let waited = later.call("process", json!({"action": "wait", "name": "train", "timeout": 0.05})).await.unwrap();
    assert!(waited.waited && waited.text.starts_with("ready\n[train: running; the wait ended"), "{}", waited.text);
    let sent =
        later.call("process", json!({"action": "send", "name": "train", "input": "it\n", "pattern": "never"})).await;
    assert_eq!(sent.unwrap(), "got it\n[train: exited with status 4]".into());
    has(&later.ok("process", json!({"action": "list"})).await, "train (exited with status 4): printf");
    has(&later.refused("process", json!({"action": "read", "name": "trian"})).await, "did you mean `train`?");
    has(&later.ok("process", start).await, "the pattern matched");
    site.processes.close().await;
}

#[tokio::test]
async fn a_pty_is_a_terminal() {
    let site = Site::new();
    let worker = site.worker();
    let command = "test -t 0 && printf 'name? ' > /dev/tty && cat";
    let start = json!({"action": "start", "name": "repl", "command": command, "pty": true, "pattern": r"name\? $"});
    has(&worker.ok("process", start).await, "the pattern matched");
    let interrupt = json!({"action": "send", "name": "repl", "input": "\u{3}", "pattern": "never"});
    has(&worker.ok("process", interrupt).await, "exited with status 130");
}

#[tokio::test]
async fn stopping_asks_first_and_leaves_nothing() {
    let site = Site::new();
    let worker = site.worker();
    let command =
        "(setsid sleep 1000 >&- 2>&- & echo $! > $0.id); (trap 'echo saved; exit' TERM; echo up; sleep 1000 & wait); :";
    for name in ["stopped", "closed"] {
        let command = command.replace("$0", name);
        worker.ok("process", json!({"action": "start", "name": name, "command": command, "pattern": "up\n"})).await;
    }
    let reviewer = site.worker_of(site.launcher().read_only());
    has(&reviewer.refused("process", json!({"action": "stop", "name": "stopped"})).await, "read-only");
    has(&reviewer.ok("process", json!({"action": "read", "name": "stopped"})).await, "up\n");

    has(&worker.ok("process", json!({"action": "stop", "name": "stopped"})).await, "saved\n[stopped: exited");
    assert!(!alive(&site.process("stopped.id").await) && alive(&site.process("closed.id").await));
    site.processes.close().await;
    assert!(!alive(&site.process("closed.id").await));
}

#[tokio::test]
async fn a_kept_process_outlives_the_run_and_is_found_again() {
    let mut site = Site::new();
    let record = site.path("../state/processes");
    let command = "echo $$ > id; mkfifo go; echo begun; cat go; while [ -e id ]; do sleep .1; done";
    let start = json!({"action": "start", "name": "runs/1", "command": command, "keep": true, "pattern": "begun"});
    site.worker().ok("process", start).await;
    site.processes.close().await;
    site.sh("echo meanwhile > go");
    let kept = Processes::kept(&record);
    assert_eq!((&*kept[0].name, kept[0].state()), ("runs/1", Some(ProcessState::Running)));

    site.processes = Processes::new(record.clone());
    let wait = json!({"action": "wait", "name": "runs/1", "pattern": "meanwhile\n"});
    has(&site.worker().ok("process", wait).await, "begun\nmeanwhile\n[runs/1: running");
    site.processes.close().await;

    assert_eq!(Processes::stop_kept(&record, Program::Itself, &site.policy.env).await.unwrap(), ["runs/1"]);
    assert!(!alive(&site.process("id").await) && !kept[0].log().exists() && Processes::kept(&record).is_empty());
}

#[tokio::test]
async fn output_is_bounded_on_disk() {
    let site = Site::new();
    let start = json!({"action": "start", "name": "loud", "command": "yes | head -c 80M; echo end", "timeout": 0.001});
    site.worker().ok("process", start).await;
    let text = site.worker().ok("process", json!({"action": "wait", "name": "loud"})).await;
    assert!(text.len() < 13_000 && text.ends_with("y\nend\n[loud: exited with status 0]"));
    let log = text.strip_prefix("[earlier output is in ").unwrap().split_once(']').unwrap().0;
    assert!(std::os::unix::fs::MetadataExt::blocks(&std::fs::metadata(log).unwrap()) * 512 < 40 << 20);
    site.processes.close().await;
    assert!(!Path::new(log).exists());
}
