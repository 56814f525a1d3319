//! Runs a job file in the current folder: `cargo run --example start -- JOB MODEL`.

#[tokio::main]
async fn run() -> Result<u8, Box<dyn std::error::Error>> {
    let [job, model] = std::env::args().skip(1).collect::<Vec<_>>().try_into().map_err(|_| "usage: start JOB MODEL")?;
    let home = std::env::temp_dir().join("nac-example");
    let runtime = nac::Runtime::builder().home(home).workspace(".").env(std::env::vars()).model(model).build()?;
    let run = runtime.start(runtime.load(&job, &[])?).await?;
    let outcome = run.outcome().await;
    println!("{}: {}", outcome.status.as_str(), outcome.answer.or(outcome.reason).unwrap_or_default());
    Ok(outcome.status.exit_code())
}

fn main() -> Result<std::process::ExitCode, Box<dyn std::error::Error>> {
    // Each worker's sandboxed executor is a copy of this program, which this call takes over.
    nac::executor::enter();
    Ok(run()?.into())
}
