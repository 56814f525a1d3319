//! What a run costs, through the command line and through the library, at a usual size and at ten times that.
//!
//! Run it with `cargo bench --bench runs`, or with `-- WORKLOAD` after that for only one. The model answers at once,
//! so all time is nac's. The sandbox, checkpoints and fsync are on.

mod stage;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::Result;
use nac::message::Reply;
use serde_json::json;
use stage::{Face, Play, Stage, Turn, call, say, threads};

/// A workload gives its figures: what was measured, and the number.
type Figures = Vec<(&'static str, f64)>;

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// One worker that makes `calls`, a turn each.
fn solo(calls: usize, each: impl Fn(usize) -> Reply + Send + Sync + 'static) -> Play {
    Play::new(move |Turn { planner, number }| match (planner, number) {
        (true, 0) => threads(["solo".into()]),
        (false, number) if number < calls => each(number),
        _ => say("Done."),
    })
}

/// From launch to the first model call, and the size of each role's first request.
async fn start(face: Face, _: usize) -> Result<Figures> {
    let log = Stage::new(0)?.run(face, solo(0, |_| say(""))).await?;
    let mut figures = vec![("ms to the first call", millis(log.calls[0].at - log.launched))];
    if face == Face::Cli {
        figures
            .extend([("orchestrator bytes", log.calls[0].bytes as f64), ("worker bytes", log.calls[1].bytes as f64)]);
    }
    Ok(figures)
}

/// Batches of one worker that hands off at once.
async fn rounds(face: Face, size: usize) -> Result<Figures> {
    let done = std::sync::atomic::AtomicUsize::new(0);
    let play =
        Play::new(move |turn| match done.fetch_add((!turn.planner).into(), std::sync::atomic::Ordering::SeqCst) {
            step if turn.planner && step < size => threads([format!("t{step}")]),
            step => say(&format!("Step {step} is done and verified.")),
        });
    Ok(vec![("ms a batch", millis(Stage::new(0)?.run(face, play).await?.span()) / size as f64)])
}

/// One worker that runs a trivial command again and again.
async fn turns(face: Face, size: usize) -> Result<Figures> {
    let play = solo(size, |number| call("shell", json!({"command": format!("echo {number}")})));
    let took = Stage::new(0)?.run(face, play).await?.span();
    let floor = (0..100).map(|_| floor("echo 1")).sum::<Result<f64>>()? / 100.0;
    Ok(vec![("ms a turn", millis(took) / size as f64), ("floor: bash alone", floor)])
}

/// One batch of workers, each of which runs a command.
async fn fanout(face: Face, size: usize) -> Result<Figures> {
    let play = Play::new(move |Turn { planner, number }| match (planner, number) {
        (true, 0) => threads((0..size).map(|n| format!("w{n}"))),
        (false, 0) => call("shell", json!({"command": "echo hello"})),
        _ => say("Done."),
    });
    Ok(vec![("ms a worker", millis(Stage::new(0)?.run(face, play).await?.span()) / size as f64)])
}

/// Searches of a source tree of `size` files, and then the checkpoints around a first and a second edit.
async fn tree(face: Face, size: usize) -> Result<Figures> {
    let stage = Stage::new(size)?;
    let play = solo(7, |number| match number {
        0..5 => call("grep", json!({"pattern": format!(r"fn\s+marker_{}\b", number * 97)})),
        _ => call("write", json!({"path": format!("new{number}.txt"), "content": "new"})),
    });
    let log = stage.run(face, play).await?;
    let between = |from: usize, to: usize| millis(log.calls[to].at - log.calls[from].at);
    let figures = [("ms a grep", between(1, 6) / 5.0), ("ms the first checkpoint", between(6, 7))];
    Ok([&figures[..], &[("ms a later one", between(8, 9))]].concat())
}

/// A command that prints `size` megabytes.
async fn flood(face: Face, size: usize) -> Result<Figures> {
    let command = format!("yes 'a line of output' | head -c {size}M");
    let floor = floor(&format!("{command} | cat"))?;
    let log = Stage::new(0)?.run(face, solo(1, move |_| call("shell", json!({"command": command})))).await?;
    Ok(vec![("ms", millis(log.calls[2].at - log.calls[1].at)), ("floor: piped to cat", floor)])
}

/// An episode of `size` megabytes, which a second worker then has in its thread.
async fn episode(face: Face, size: usize) -> Result<Figures> {
    let long = "A line of a very long episode..\n".repeat(size << 15);
    let play = Play::new(move |Turn { planner, number }| match (planner, number) {
        (true, 0..2) => threads(["long".into()]),
        (true, _) => say("Done."),
        (false, _) => say(&long),
    });
    Ok(vec![("ms an episode", millis(Stage::new(0)?.run(face, play).await?.span()) / 2.0)])
}

/// The milliseconds that `command` takes with no nac around it.
fn floor(command: &str) -> Result<f64> {
    let started = Instant::now();
    Command::new("bash").args(["-c", command]).stdout(Stdio::null()).status()?;
    Ok(millis(started.elapsed()))
}

/// Prints the median of three runs of `workload` for each face and size.
async fn measure(name: &str, sizes: &[usize], workload: impl AsyncFn(Face, usize) -> Result<Figures>) -> Result<()> {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if !wanted.is_empty() && !wanted.iter().any(|word| word == name) {
        return Ok(());
    }
    for (&size, face) in sizes.iter().flat_map(|size| [(size, Face::Cli), (size, Face::Library)]) {
        let runs = [workload(face, size).await?, workload(face, size).await?, workload(face, size).await?];
        for (index, (figure, _)) in runs[0].iter().enumerate() {
            let mut values = runs.each_ref().map(|run| run[index].1);
            values.sort_by(f64::total_cmp);
            println!("{name:8} {size:>6} {:8} {figure:26} {:>10.2}", format!("{face:?}"), values[1]);
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    nac::executor::enter();
    tokio::runtime::Runtime::new()?.block_on(async {
        measure("start", &[1], start).await?;
        measure("rounds", &[100, 1000], rounds).await?;
        measure("turns", &[100, 1000], turns).await?;
        measure("fanout", &[200, 2000], fanout).await?;
        measure("tree", &[8000, 80_000], tree).await?;
        measure("flood", &[500, 5000], flood).await?;
        measure("episode", &[1, 10], episode).await
    })
}
