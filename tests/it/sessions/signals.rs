//! Signals, and a terminal that is typed into or closed.

use std::io::{Read, Write};
use std::process::Child;

use pty_process::blocking::Pty;
use rustix::process::Signal;
use rustix::termios::{LocalModes, tcgetattr};

use super::*;
use crate::support::{NAC, Running, has};

/// For `env`. Whoever started the tests may have had them ignore hangups, which nac would inherit.
const HEEDING_HANGUPS: [&str; 4] = ["--default-signal=HUP", NAC, "job", "job.yaml"];

/// `nac job job.yaml` in the foreground of a terminal.
struct Terminal {
    pty: Pty,
    nac: Child,
    shown: Vec<u8>,
}

impl Terminal {
    fn start(project: &Project) -> Self {
        let (pty, device) = pty_process::blocking::open().unwrap();
        pty.resize(pty_process::Size::new(40, 120)).unwrap();
        rustix::io::ioctl_fionbio(&pty, true).unwrap();
        let model = project.command("");
        let variables = model.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let command = pty_process::blocking::Command::new("env").args(HEEDING_HANGUPS).env_clear().envs(variables);
        let nac = command.env("TERM", "xterm").current_dir(project.workspace()).spawn(device).unwrap();
        let mut terminal = Self { pty, nac, shown: vec![] };
        terminal.until("the worker", |_| project.signal("begun").exists());
        terminal.shows("Type to steer");
        terminal
    }

    /// Waits for `condition`, and keeps the terminal from filling up.
    #[track_caller]
    fn until(&mut self, what: &str, mut condition: impl FnMut(&mut Self) -> bool) {
        eventually(what, || {
            let _ = self.pty.read_to_end(&mut self.shown);
            condition(self)
        });
    }

    #[track_caller]
    fn shows(&mut self, text: &str) {
        self.until(text, |terminal| String::from_utf8_lossy(&terminal.shown).contains(text));
    }

    fn ends(&mut self) -> Option<i32> {
        self.until("nac to end", |terminal| terminal.nac.try_wait().unwrap().is_some());
        self.nac.wait().unwrap().code()
    }
}

#[test]
fn lines_typed_into_the_terminal_steer_the_orchestrator_or_a_thread() {
    let (project, mock) = held();
    let mut terminal = Terminal::start(&project);
    terminal.pty.write_all("wrong\x15Use tabsé\x7f\x1b[A.\r\r@slow Go gently.\r".as_bytes()).unwrap();
    terminal.shows("You, to slow:");
    project.tell("go");
    assert_eq!(terminal.ends(), Some(0));
    has(&mock.last().news(), "The user says:\nUse tabs.");
    has(&requests(&mock, Some("slow"))[1].news(), "The user says to your thread:\nGo gently.");
    assert_eq!(project.events("steered").len(), 2);
}

#[test]
fn ctrl_c_leaves_no_process_and_a_sane_terminal_and_prints_the_command_that_resumes() {
    let (project, _mock) = held();
    let mut terminal = Terminal::start(&project);
    terminal.pty.write_all(b"\x03").unwrap();
    assert_eq!(terminal.ends(), Some(130));
    assert_eq!(project.processes(), [""; 0]);
    terminal.shows(&format!("nac resume -s {}", id(&project)));
    assert!(tcgetattr(&terminal.pty).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON));
    goes_on(&project);
}

#[test]
fn closing_the_terminal_interrupts_the_run_in_good_order() {
    let (project, _mock) = held();
    let Terminal { pty, mut nac, .. } = Terminal::start(&project);
    drop(pty);
    assert_eq!(nac.wait().unwrap().code(), Some(130));
    assert_eq!((project.processes().len(), project.events("run_ended").len()), (0, 1));
    goes_on(&project);
}

#[test]
fn each_signal_interrupts_the_run_in_good_order() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let (project, _mock) = held();
        let mut command = project.program("env");
        command.args(HEEDING_HANGUPS);
        let running = Running::start(command);
        project.wait_for("begun");
        running.signal(signal);
        running.wait().exits(130).says(&format!("Continue with: nac resume -s {}", id(&project)));
        assert_eq!(project.processes(), [""; 0]);
        goes_on(&project);
    }
}

#[test]
fn under_nohup_a_hangup_changes_nothing() {
    let (project, _mock) = held();
    let mut command = project.program("nohup");
    command.args([NAC, "job", "job.yaml"]);
    let running = Running::start(command);
    project.wait_for("begun");
    running.signal(Signal::HUP);
    project.tell("go");
    running.wait().exits(0);
}

#[test]
fn ctrl_c_does_not_wait_for_a_provider_or_a_check() {
    let stalled = Mock::start(Format::Chat, |_| mock::Answer::Broken(mock::say("Do"), mock::Break::Stall));
    for job in [json!({"objective": "x"}), json!({"objective": "x", "acceptance": [{"run": HOLD}]})] {
        let project = Project::served(&job.to_string(), &stalled);
        let asked = stalled.log().requests.len();
        let running = project.spawn("job job.yaml");
        eventually("the wait", || project.signal("begun").exists() || stalled.log().requests.len() > asked);
        running.signal(Signal::INT);
        running.wait().exits(130);
        assert_eq!(project.processes(), [""; 0]);
    }
}

#[test]
fn ctrl_c_does_not_hang_on_a_script_that_is_storing_its_state() {
    let script = "nac.check('busy', function() for i = 1, 1e9 do nac.state.set('n', i) end end)";
    let project =
        Project::replaying("objective: x\nscripts: [./s.lua]\nacceptance: [{lua: busy}]", DONE).file("s.lua", script);
    for _ in 0..30 {
        let running = project.spawn("job job.yaml --json");
        eventually("some state", || running.so_far().stdout.contains("state_set"));
        running.signal(Signal::INT);
        running.wait().exits(130);
    }
}

#[track_caller]
fn goes_on(project: &Project) {
    assert_eq!(status(project)["status"], "interrupted");
    project.tell("go");
    project.nac("resume").exits(0);
    assert_eq!(endings(project, "slow"), ["finished"]);
    assert_eq!(project.read("ran"), "quick\nslow\nlast\n");
}
