//! What Lua costs: a trivial tool call, a trivial hook, and a worker's VM. Run it with `cargo bench --bench lua`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use nac::executor::{Launcher, Policy, Program, Target};
use nac::job::{Job, Source};
use nac::plugin::{Error, Host, Services};
use serde_json::{Value, json};

const SCRIPT: &str = r#"
require("cargo")
nac.tool { name = "echo", description = "Echo.", params = { text = "string" }, run = function(args) return args.text end }
nac.on("tool_call", function(call) if call.tool == "never" then return { deny = "no" } end end)
"#;

struct NoSession;

#[async_trait]
impl Services for NoSession {
    async fn ask(&self, _: &str, _: bool) -> Result<String, Error> {
        Err("there is no model".into())
    }

    fn state(&self, _: &str) -> Result<Value, Error> {
        Err("there is no session".into())
    }

    async fn swap_state(&self, _: &str, _: Option<&Value>, _: Value) -> Result<bool, Error> {
        Err("there is no session".into())
    }

    fn log(&self, _: &str) {}
}

async fn measure(what: &str, rounds: usize, mut work: impl AsyncFnMut() -> Result<(), Error>) -> Result<(), Error> {
    let mut times = Vec::with_capacity(rounds);
    for _ in 0..rounds {
        let start = Instant::now();
        work().await?;
        times.push(start.elapsed());
    }
    times.sort();
    let mean = times.iter().sum::<Duration>() / rounds as u32;
    println!(
        "{what:<28} median {:>9.1?}   mean {mean:>9.1?}   p99 {:>9.1?}",
        times[rounds / 2],
        times[rounds * 99 / 100]
    );
    Ok(())
}

fn resident_kb() -> Result<usize, Error> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).ok_or("no VmRSS")?;
    Ok(line.trim().trim_end_matches(" kB").parse()?)
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let job = Job { scripts: vec![Source { path: "/bench.lua".into(), text: SCRIPT.into() }], ..Job::new("Measure.") };
    let plugins = nac::script::load(&job, &BTreeMap::new(), &[])?;
    let tool = &plugins.tools[0];
    let hook = &plugins.hooks[0];
    let launcher = Launcher::new(Program::InProcess, Target::Local, Policy::default());
    let worker = || Host::new(Some("bench".into()), launcher.executor("bench", None), Arc::new(NoSession));

    let host = worker();
    measure("tool call", 20_000, async || tool.run(json!({"text": "hello"}), &host).await.map(drop)).await?;
    measure("hook", 20_000, async || hook.tool_call("read", &mut json!({"path": "a"}), &host).await.map(drop)).await?;

    let mut workers = vec![];
    let before = resident_kb()?;
    measure("new VM and its first call", 200, async || {
        let host = worker();
        tool.run(json!({"text": "hello"}), &host).await?;
        workers.push(host);
        Ok(())
    })
    .await?;
    println!("{:<28} {} kB, with its thread", "resident memory of a VM", (resident_kb()? - before) / workers.len());
    Ok(())
}
