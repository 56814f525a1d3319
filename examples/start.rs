//! Runs a job in the current folder: `cargo run --example start -- JOB MODEL`.

use std::error::Error;
use std::process::ExitCode;

#[tokio::main]
async fn main() -> Result<ExitCode, Box<dyn Error>> {
    // Each worker's sandboxed executor is a copy of this program, which this call takes over.
    nac::executor::enter();

    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [job, model] = &arguments[..] else { return Err("usage: start JOB MODEL".into()) };
    let home = std::env::home_dir().ok_or("HOME is not set")?.join(".local/state/nac");
    let runtime = nac::Runtime::builder().home(home).workspace(".").env(std::env::vars()).model(model).build()?;

    let run = runtime.start(runtime.load(job, &[])?).await?;
    let outcome = run.outcome().await;
    println!("{}: {}", outcome.status.as_str(), outcome.reason.or(outcome.answer).unwrap_or_default());
    Ok(outcome.status.exit_code().into())
}
