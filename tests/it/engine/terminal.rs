//! What a run prints.

use std::io::Read;

use super::*;
use crate::support::{NAC, Project, has, lacks};

const ESCAPES: &str = r#"
orchestrator:
  - calls: [{thread: {name: a, action: "Go \e]0;title\a"}}]
  - "Done \e[2J\e]52;c;aGk=\a"
threads:
  a: [{calls: [{shell: {command: "printf '\e[2J'; sleep 0.3"}}]}, "Fine \e[2J"]
"#;

/// All that `nac job` writes to a terminal.
fn on_terminal(project: &Project, env: &[(&str, &str)]) -> String {
    let (mut pty, pts) = pty_process::blocking::open().unwrap();
    pty.resize(pty_process::Size::new(24, 100)).unwrap();
    let plain = project.program(NAC);
    let command = pty_process::blocking::Command::new(NAC).args(["job", "job.yaml"]).current_dir(project.workspace());
    let command = command.env_clear().envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let mut child = command.env("TERM", "xterm").envs(env.iter().copied()).spawn(pts).unwrap();
    let mut shown = vec![];
    // Reading ends with an error once the other side has closed.
    let _ = pty.read_to_end(&mut shown);
    assert!(child.wait().unwrap().success());
    String::from_utf8(shown).unwrap()
}

#[test]
fn off_a_terminal_there_are_plain_lines_and_no_escape_gets_through() {
    let project = Project::replaying(JOB, ESCAPES);
    let ran = project.run().exits(0).never_says("\x1b");
    in_order(&ran.stderr, &["Batch 1: a", "▸ a", "✓ a finished", "Finished, not checked", "1 dispatch"]);
    ["log", "episodes", "status"].iter().for_each(|command| drop(project.nac(command).exits(0).never_says("\x1b")));
}

#[test]
fn on_a_terminal_there_is_a_live_view_in_colour_unless_that_is_turned_off() {
    let project = Project::replaying(JOB, ESCAPES);
    let shown = on_terminal(&project, &[]);
    ["Type to steer", "\x1b[32m"].iter().for_each(|part| has(&shown, part));
    ["\x1b[2J", "\x1b]"].iter().for_each(|part| lacks(&shown, part));
    let shown = on_terminal(&project, &[("NO_COLOR", "1")]);
    has(&shown, "Type to steer");
    lacks(&shown, "\x1b[32m");
}

#[test]
fn json_is_the_journal_and_nothing_else() {
    let project = Project::replaying(JOB, ESCAPES);
    let events = project.nac("job job.yaml --json").exits(0).stdout;
    assert_eq!(events, std::fs::read_to_string(project.session().join("journal.jsonl")).unwrap());
    assert!(events.lines().last().unwrap().contains(r#""event":"run_ended""#));
}
