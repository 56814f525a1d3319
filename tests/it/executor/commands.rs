//! Commands: their output, their time, and what they leave running.

use std::sync::Mutex;

use nac::executor::{Command, Effect, Observer};

use super::*;

#[tokio::test]
async fn a_command_gets_its_input_files_variables_and_folder() {
    let site = Site::new();
    site.put("sub/.keep", "");
    let executor = site.launcher().executor("test", None);
    let command = Command::shell(r#"cat - "$NOTE"; echo " $A ${PWD##*/}"; echo oops >&2; exit 3"#);
    let output =
        executor.exec(command.stdin(*b"\xff\0in ").file("NOTE", "note").env("A", "a").dir("sub")).await.unwrap();
    assert_eq!(
        (output.code, &output.stdout[..], &output.stderr[..]),
        (Some(3), &b"\xff\0in note a sub\n"[..], &b"oops\n"[..])
    );

    assert_eq!(executor.exec(Command::argv(["echo", "$A; *"])).await.unwrap().stdout, b"$A; *\n");
    assert_eq!(executor.exec(Command::shell("kill -9 $$")).await.unwrap().code, Some(137));
    let error = executor.exec(Command::argv(["no-such-program"])).await.unwrap_err();
    assert_eq!(error.to_string(), "cannot run `no-such-program`: there is no such program on the PATH");
    assert!(!error.is_lost());
}

#[tokio::test]
async fn background_children_hold_up_nothing_and_end_with_the_worker() {
    let site = Site::new();
    let worker = site.worker();
    let text = worker.shell("sleep 1000 & echo $! > plain; (setsid sleep 1000 & echo $! > detached); echo hi").await;
    assert_eq!(text, "hi\n[exit status 0]");
    let plain = site.process("plain").await;
    let detached = site.process("detached").await;
    assert!(alive(&plain) && alive(&detached));
    worker.host.executor().close().await;
    assert!(!alive(&plain) && !alive(&detached));
}

#[tokio::test]
async fn a_background_child_may_go_on_printing_and_be_killed_later() {
    let site = Site::new();
    let worker = site.worker();
    worker.shell("mkfifo go; (cat go; seq 100000; echo $BASHPID > done; exec sleep 1000) &").await;
    worker.shell("echo > go").await;
    site.process("done").await;
    // This only ends once the dead orphan has been collected.
    has(&worker.shell("kill $(cat done); while kill -0 $(cat done); do sleep .01; done").await, "[exit status 0]");
}

#[tokio::test]
async fn a_timeout_ends_the_whole_tree_and_nothing_older() {
    let site = Site::new();
    let worker = site.worker();
    worker.shell("setsid sleep 1000 & echo $! > older").await;
    let command = "trap '' TERM; (setsid sleep 1000 & echo $! > detached); echo begun; sleep 1000";
    let mut seconds = 0.25;
    let text = loop {
        match worker.ok("shell", json!({"command": command, "timeout": seconds})).await {
            text if text.starts_with("begun") => break text,
            _ => seconds *= 2.0,
        }
    };
    has(&text, "begun\n[killed after ");
    assert!(!alive(&site.process("detached").await));
    assert!(alive(&site.process("older").await));
    has(&worker.refused("shell", json!({"command": "true", "timeout": -1})).await, "above 0");
}

#[tokio::test]
async fn dropping_a_call_ends_its_command_and_dropping_the_executor_ends_all() {
    let site = Site::new();
    let executor = site.launcher().executor("test", None);
    let command = tokio::select! {
        _ = executor.exec(Command::shell("echo $$ > id; sleep 1000")) => unreachable!(),
        command = site.process("id") => command,
    };
    until(|| !alive(&command)).await;
    executor.exec(Command::shell("setsid sleep 1000 & echo $! > detached")).await.unwrap();
    let detached = site.process("detached").await;
    drop(executor);
    until(|| !alive(&detached)).await;
}

#[tokio::test]
async fn requests_run_side_by_side() {
    let site = Site::new();
    let worker = site.worker();
    worker.shell("mkfifo meet").await;
    assert_eq!(tokio::join!(worker.shell("cat meet"), worker.shell("echo met > meet")).0, "met\n[exit status 0]");
}

#[tokio::test]
async fn a_long_output_shows_head_and_tail_and_a_bounded_log_has_more() {
    let site = Site::new();
    let worker = site.worker();
    let text = worker.shell("seq 2000000").await;
    assert!(text.starts_with("1\n2\n") && text.ends_with("\n2000000\n[exit status 0]") && text.len() < 25_000);
    let log = text.split_once("read or grep ").unwrap().1.split_once(' ').unwrap().0;
    has(&worker.ok("read", json!({"path": log, "offset": 50_000, "limit": 2})).await, "50000\n50001\n");
    has(&worker.ok("grep", json!({"path": log, "pattern": "^1990000$|not kept"})).await, "not kept …]\n");
    assert!(std::fs::metadata(log).unwrap().len() < 5 << 20);
    assert!(std::fs::read_to_string(log).unwrap().ends_with("\n1999999\n2000000\n"));
    worker.host.executor().close().await;
    assert!(!Path::new(log).exists());
}

#[tokio::test]
async fn cutting_output_never_leaves_half_a_secret() {
    let site = Site::new();
    let executor = site.launcher().executor("test", None);
    for keep in 100..140 {
        let output = executor.exec(Command::shell(format!("yes {SECRET} | head -1000")).keep(keep * 2)).await.unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        assert!(output.cut && !text.contains("sk-") && !text.contains("hij"), "{text}");
    }
}

#[derive(Default)]
struct Diary(Mutex<Vec<String>>);

#[async_trait]
impl Observer for Diary {
    async fn before(&self, effect: &Effect) -> Result<(), String> {
        if *effect == Effect::Command("touch no".into()) { Err("not now".into()) } else { Ok(()) }
    }

    fn after(&self, effect: &Effect, code: Option<i32>) {
        self.0.lock().unwrap().push(format!("{effect:?} {code:?}"));
    }

    fn output(&self, tail: &str) {
        self.0.lock().unwrap().push(tail.into());
    }
}

#[tokio::test]
async fn the_observer_sees_every_command_and_may_refuse_it() {
    let site = Site::new();
    let diary = Arc::new(Diary::default());
    let executor = site.launcher().executor("test", Some(diary.clone()));
    assert_eq!(executor.exec(Command::shell("touch no")).await.unwrap_err().to_string(), "not now");
    executor.exec(Command::shell("exit 2")).await.unwrap();
    tokio::select! {
        _ = executor.exec(Command::shell("echo hi; sleep 1000")) => unreachable!(),
        () = until(|| diary.0.lock().unwrap().len() == 2) => {}
    }
    let told = [r#"Command("exit 2") Some(2)"#, "hi\n", r#"Command("echo hi; sleep 1000") None"#];
    assert_eq!(*diary.0.lock().unwrap(), told);
    assert!(!site.path("no").exists());
}
