//! A home with 1,000 sessions, the latest of which holds 100,000 events.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

const SESSIONS: usize = 1000;
const EVENTS: usize = 100_000;

pub struct Crowd {
    root: tempfile::TempDir,
    /// The id of the large session.
    pub large: String,
}

impl Crowd {
    /// The small sessions are copies of a real one. The large one has its batch, of ten workers that each run ten
    /// commands, over and over.
    pub fn new() -> Result<Self> {
        let mut crowd = Self { root: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?, large: String::new() };
        let root = crowd.root.path();
        let sessions = crowd.root.path().join("home/sessions");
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
        crowd.run(&["run", "Do the work."])?;

        let id = fs::read_dir(&sessions)?.next().context("no session")??.file_name().display().to_string();
        let [journal, summary] =
            ["journal.jsonl", "summary.json"].map(|file| fs::read_to_string(sessions.join(&id).join(file)));
        let journal = journal?;
        let summary = summary?;
        for copy in (1..SESSIONS).map(|number| format!("{number:08x}")) {
            fs::create_dir(sessions.join(&copy))?;
            fs::write(sessions.join(&copy).join("journal.jsonl"), journal.replace(&id, &copy))?;
            fs::write(sessions.join(&copy).join("summary.json"), summary.replace(&id, &copy))?;
        }

        let lines: Vec<_> = journal.split_inclusive('\n').collect();
        let said = |from: &str| {
            lines.iter().position(|line| line.contains(&format!(r#""from":"{from}""#))).context("no batch")
        };
        let before = &lines[..said("assistant")?];
        let batch = &lines[said("assistant")?..=said("tools")?];
        let after = &lines[said("tools")? + 1..];
        let batches = batch.concat().repeat(EVENTS.div_ceil(batch.len()));
        fs::write(sessions.join(&id).join("journal.jsonl"), before.concat() + &batches + &after.concat())?;
        fs::remove_file(sessions.join(&id).join("summary.json"))?;
        crowd.run(&["resume", "-s", &id])?;
        crowd.large = id;
        Ok(crowd)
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
    let time = |_| {
        let began = Instant::now();
        work().map(|_| began.elapsed())
    };
    let mut times = (0..count).map(time).collect::<Result<Vec<_>>>()?;
    times.sort();
    println!("{what:48}{:10.1} ms", times[count / 2].as_secs_f64() * 1e3);
    Ok(())
}
