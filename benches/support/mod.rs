//! A home with 1,000 sessions, the latest of which holds 100,000 events.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

const SESSIONS: usize = 1000;
const EVENTS: usize = 100_000;

pub struct Fixture {
    root: tempfile::TempDir,
    /// The id of the large session.
    pub large_session: String,
}

impl Fixture {
    /// The small sessions are copies of a real one. The large one has its batch, of ten workers that each run ten
    /// commands, over and over.
    pub fn new() -> Result<Self> {
        let mut fixture =
            Self { root: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?, large_session: String::new() };
        let root = fixture.root.path();
        let sessions = fixture.root.path().join("home/sessions");
        let command = |step| json!({"calls": [{"shell": {"command": format!("seq {step} 40")}}]});
        let turns: Value = (0..10).map(command).chain([json!("It is done and verified. ".repeat(40))]).collect();
        let names = (0..10).map(|number| format!("t{number}"));
        let batch: Value = names.clone().map(|name| json!({"thread": {"name": name, "action": "Work."}})).collect();
        let threads: Value = names.map(|name| (name, turns.clone())).collect();
        fs::create_dir_all(root.join("work/.git"))?;
        fs::write(
            root.join("replies.yaml"),
            json!({"orchestrator": [{"calls": batch}, "Done."], "threads": threads}).to_string(),
        )?;
        fs::write(root.join("work/idle.yaml"), "orchestrator: [Done.]")?;
        fixture.run(&["run", "Do the work."])?;

        let id = fs::read_dir(&sessions)?.next().context("no session")??.file_name().display().to_string();
        let journal = fs::read_to_string(sessions.join(&id).join("journal.jsonl"))?;
        let summary = fs::read_to_string(sessions.join(&id).join("summary.json"))?;
        for copy in (1..SESSIONS).map(|number| format!("{number:08x}")) {
            fs::create_dir(sessions.join(&copy))?;
            fs::write(sessions.join(&copy).join("journal.jsonl"), journal.replace(&id, &copy))?;
            fs::write(sessions.join(&copy).join("summary.json"), summary.replace(&id, &copy))?;
        }

        let lines: Vec<_> = journal.split_inclusive('\n').collect();
        let first_message = |from: &str| {
            lines.iter().position(|line| line.contains(&format!(r#""from":"{from}""#))).context("no batch")
        };
        let before = &lines[..first_message("assistant")?];
        let batch = &lines[first_message("assistant")?..=first_message("tools")?];
        let after = &lines[first_message("tools")? + 1..];
        let batches = batch.concat().repeat(EVENTS.div_ceil(batch.len()));
        fs::write(sessions.join(&id).join("journal.jsonl"), before.concat() + &batches + &after.concat())?;
        fs::remove_file(sessions.join(&id).join("summary.json"))?;
        fixture.run(&["resume", "-s", &id])?;
        fixture.large_session = id;
        Ok(fixture)
    }

    /// `nac` in the workspace, with a model that answers at once.
    pub fn command(&self, words: &[&str]) -> Command {
        let mut nac = Command::new(env!("CARGO_BIN_EXE_nac"));
        let root = self.root.path();
        nac.args(words).current_dir(root.join("work")).stdin(Stdio::null());
        nac.env("NAC_HOME", root.join("home")).env("NAC_MODEL", "replay/../replies.yaml");
        nac
    }

    pub fn run(&self, words: &[&str]) -> Result<()> {
        let ran = self.command(words).output()?;
        ensure!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
        Ok(())
    }
}

/// Prints the median time of `count` runs of `work`.
pub fn measure<T>(what: &str, count: usize, mut work: impl FnMut() -> Result<T>) -> Result<()> {
    let mut times = vec![];
    for _ in 0..count {
        let began = Instant::now();
        let _result = work()?;
        times.push(began.elapsed());
    }
    times.sort();
    println!("{what:48}{:10.1} ms", times[count / 2].as_secs_f64() * 1e3);
    Ok(())
}
