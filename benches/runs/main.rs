//! What a run costs, through the command line and through the library, at a usual size and at ten times that.
//!
//! Run it with `cargo bench --bench runs`, or with `-- WORKLOAD` after that for only one. The model answers at once,
//! so all time is nac's. The sandbox, private trees and fsync are on.

mod project;

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use nac::message::Reply;
use project::{Frontend, Project, ScriptedModel, Turn, call, say, threads};
use serde_json::json;

/// One number that a workload measured.
struct Figure {
    label: &'static str,
    value: f64,
}

type Figures = Vec<Figure>;

fn figure(label: &'static str, value: f64) -> Figure {
    Figure { label, value }
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// One worker that makes `calls`, a turn each.
fn one_worker(calls: usize, each: impl Fn(usize) -> Reply + Send + Sync + 'static) -> ScriptedModel {
    ScriptedModel::new(move |Turn { is_orchestrator, number }| match (is_orchestrator, number) {
        (true, 0) => threads(["solo".into()]),
        (false, number) if number < calls => each(number),
        _ => say("Done."),
    })
}

/// From launch to the first model call, and the size of each role's first request.
async fn start(frontend: Frontend, _: usize) -> Result<Figures> {
    let log = Project::new(0)?.run(frontend, one_worker(0, |_| say(""))).await?;
    let mut figures = vec![figure("ms to the first call", millis(log.calls[0].at - log.launched))];
    if frontend == Frontend::Cli {
        figures.push(figure("orchestrator bytes", log.calls[0].bytes as f64));
        figures.push(figure("worker bytes", log.calls[1].bytes as f64));
    }
    Ok(figures)
}

/// Batches of one worker that hands off at once.
async fn rounds(frontend: Frontend, size: usize) -> Result<Figures> {
    let done = AtomicUsize::new(0);
    let model = ScriptedModel::new(move |turn| {
        let step = done.load(Ordering::SeqCst);
        if !turn.is_orchestrator {
            done.fetch_add(1, Ordering::SeqCst);
        }
        if turn.is_orchestrator && step < size {
            threads([format!("t{step}")])
        } else {
            say(&format!("Step {step} is done and verified."))
        }
    });
    let log = Project::new(0)?.run(frontend, model).await?;
    Ok(vec![figure("ms a batch", millis(log.span()) / size as f64)])
}

/// One worker that runs a trivial command again and again.
async fn turns(frontend: Frontend, size: usize) -> Result<Figures> {
    let model = one_worker(size, |number| call("shell", json!({"command": format!("echo {number}")})));
    let took = Project::new(0)?.run(frontend, model).await?.span();
    let floor = (0..100).map(|_| floor("echo 1")).sum::<Result<f64>>()? / 100.0;
    Ok(vec![figure("ms a turn", millis(took) / size as f64), figure("floor: bash alone", floor)])
}

/// One batch of workers, each of which runs a command.
async fn fanout(frontend: Frontend, size: usize) -> Result<Figures> {
    let model = ScriptedModel::new(move |Turn { is_orchestrator, number }| match (is_orchestrator, number) {
        (true, 0) => threads((0..size).map(|n| format!("w{n}"))),
        (false, 0) => call("shell", json!({"command": "echo hello"})),
        _ => say("Done."),
    });
    let log = Project::new(0)?.run(frontend, model).await?;
    Ok(vec![figure("ms a worker", millis(log.span()) / size as f64)])
}

/// Searches of a source tree of `size` files, and then a first and a second edit.
async fn tree(frontend: Frontend, size: usize) -> Result<Figures> {
    let project = Project::new(size)?;
    let model = one_worker(7, |number| match number {
        0..5 => call("grep", json!({"pattern": format!(r"fn\s+marker_{}\b", number * 97)})),
        _ => call("write", json!({"path": format!("new{number}.txt"), "content": "new"})),
    });
    let log = project.run(frontend, model).await?;
    let between = |from: usize, to: usize| millis(log.calls[to].at - log.calls[from].at);
    Ok(vec![
        figure("ms a grep", between(1, 6) / 5.0),
        figure("ms the first edit", between(6, 7)),
        figure("ms a later one", between(8, 9)),
    ])
}

/// A command that prints `size` megabytes.
async fn flood(frontend: Frontend, size: usize) -> Result<Figures> {
    let command = format!("yes 'a line of output' | head -c {size}M");
    let floor = floor(&format!("{command} | cat"))?;
    let log =
        Project::new(0)?.run(frontend, one_worker(1, move |_| call("shell", json!({"command": command})))).await?;
    Ok(vec![figure("ms", millis(log.calls[2].at - log.calls[1].at)), figure("floor: piped to cat", floor)])
}

/// An episode of `size` megabytes, which a second worker then has in its thread.
async fn episode(frontend: Frontend, size: usize) -> Result<Figures> {
    let long = "A line of a very long episode..\n".repeat(size * 32 * 1024);
    let model = ScriptedModel::new(move |Turn { is_orchestrator, number }| match (is_orchestrator, number) {
        (true, 0..2) => threads(["long".into()]),
        (true, _) => say("Done."),
        (false, _) => say(&long),
    });
    let log = Project::new(0)?.run(frontend, model).await?;
    Ok(vec![figure("ms an episode", millis(log.span()) / 2.0)])
}

/// The milliseconds that `command` takes with no nac around it.
fn floor(command: &str) -> Result<f64> {
    let started = Instant::now();
    Command::new("bash").args(["-c", command]).stdout(Stdio::null()).status()?;
    Ok(millis(started.elapsed()))
}

/// Prints the median of three runs of `workload` for each frontend and size.
async fn measure(
    name: &str,
    sizes: &[usize],
    workload: impl AsyncFn(Frontend, usize) -> Result<Figures>,
) -> Result<()> {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if !wanted.is_empty() && !wanted.iter().any(|word| word == name) {
        return Ok(());
    }
    for &size in sizes {
        for frontend in [Frontend::Cli, Frontend::Library] {
            let mut runs = vec![];
            for _ in 0..3 {
                runs.push(workload(frontend, size).await?);
            }
            for (index, Figure { label, .. }) in runs[0].iter().enumerate() {
                let mut values: Vec<_> = runs.iter().map(|run| run[index].value).collect();
                values.sort_by(f64::total_cmp);
                println!("{name:8} {size:>6} {:8} {label:26} {:>10.2}", format!("{frontend:?}"), values[1]);
            }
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
