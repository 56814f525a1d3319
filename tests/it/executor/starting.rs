//! Starting an executor, and losing one.

use nac::executor::Command;

use super::*;

/// A launcher whose program is a shell script, as the way to another machine would be.
fn through(site: &Site, script: &str) -> Launcher {
    site.put("../script", format!("#!/bin/sh\n{script}\n"));
    // Written by another process, so that none forked from this one has it open.
    site.sh("install -m 755 ../script ../starter");
    Launcher::new(Program::Binary(site.path("../starter")), Target::Local, site.policy.clone())
}

async fn failure(launcher: Launcher) -> String {
    let executor = launcher.executor("test", None);
    let error = executor.exec(Command::shell("true")).await.unwrap_err();
    assert!(error.is_lost());
    assert_eq!(executor.lost(), Some(error.clone()));
    error.to_string()
}

#[tokio::test]
async fn banners_and_stray_errors_do_no_harm() {
    let site = Site::new();
    let script =
        format!("echo Welcome; printf 'no line end'; echo warning >&2; exec '{}' executor", env!("CARGO_BIN_EXE_nac"));
    assert_eq!(site.worker_of(through(&site, &script)).shell("echo hi").await, "hi\n[exit status 0]");
}

#[tokio::test]
async fn files_that_the_owner_had_open_do_not_reach_commands() {
    let site = Site::new();
    let script = format!("exec '{}' executor 7> {:?}", env!("CARGO_BIN_EXE_nac"), site.path("../state/open"));
    has(&site.worker_of(through(&site, &script)).shell("echo x >&7").await, "Bad file descriptor");
}

#[tokio::test]
async fn a_failure_to_start_says_why() {
    let mut site = Site::new();
    has(&failure(through(&site, "echo 'nac executor speaks 0.0.1'")).await, "it is nac 0.0.1 and this is nac ");
    has(&failure(through(&site, "echo no route >&2; exit 255")).await, "(exit status: 255): no route");
    let launcher = |program| Launcher::new(program, Target::Local, site.policy.clone());
    has(&failure(launcher(Program::Binary("/no/nac".into()))).await, "/no/nac: No such file");
    has(&failure(launcher(Program::Itself)).await, "call `nac::executor::enter()` on the first line of `main`");
    site.policy.workspace.push("gone");
    has(&failure(site.launcher()).await, "cannot use the workspace");
}

#[tokio::test]
async fn an_executor_that_is_told_to_stop_cleans_up_and_is_reported_lost() {
    let mut site = Site::new();
    site.policy.confine = false;
    let executor = site.launcher().executor("test", None);
    let line = "setsid sleep 1000 & echo $! > detached; kill $PPID; sleep 1000";
    assert!(executor.exec(Command::shell(line)).await.unwrap_err().is_lost());
    assert!(!alive(&site.process("detached").await));
    has(&executor.lost().unwrap().to_string(), "the executor was lost");
}

#[tokio::test]
async fn an_in_process_executor_serves_the_same_tools() {
    let site = Site::new();
    let worker = site.worker_of(Launcher::new(Program::InProcess, Target::Local, site.policy.clone()));
    worker.ok("write", json!({"path": "a", "content": "text\n"})).await;
    assert_eq!(worker.shell("cat a; sleep 1000 & echo $! > id").await, "text\n[exit status 0]");
    worker.host.executor().close().await;
    let child = site.process("id").await;
    until(|| !alive(&child)).await;
}

#[tokio::test]
async fn instructions_come_from_the_repository_root_down() {
    let mut site = Site::new();
    for (path, text) in
        [("../AGENTS.md", "above"), (".git/HEAD", ""), ("AGENTS.md", "\u{feff}root\r\n"), ("../key", "k")]
    {
        site.put(path, text);
    }
    site.put("a/AGENTS.md", "overridden");
    site.put("a/AGENTS.override.md", "override");
    site.sh("mkdir a/b; ln -s ../../../key a/b/AGENTS.md");
    site.policy.workspace.push("a/b");
    let found = site.launcher().executor("test", None).instructions().await.unwrap();
    assert_eq!(found.iter().map(|(_, text)| text).collect::<Vec<_>>(), ["root\n", "override"]);
    assert_eq!(found, nac::executor::instructions(&site.policy.workspace));
}

#[test]
fn the_tools_are_cheap_to_describe() {
    let tools = tools::builtin(Site::new().processes);
    let size = serde_json::to_string(&tools.iter().map(|tool| tool.spec()).collect::<Vec<_>>()).unwrap().len();
    assert!(size < 3200, "{size} bytes");
}
