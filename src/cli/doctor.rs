//! `nac doctor`.

use anyhow::Result;
use nac::{Diagnosis, Health};

use super::appearance::Appearance;
use super::print::{self, PLAIN, indent, paint};
use crate::frontend::{Folders, Options};

#[derive(clap::Args)]
pub struct DoctorArgs {
    /// Try this target from your config, not this machine
    #[arg(long, value_name = "TARGET")]
    on: Option<String>,
    /// Try it without the sandbox
    #[arg(long)]
    no_sandbox: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn doctor(DoctorArgs { on, no_sandbox, json }: DoctorArgs, folders: &Folders) -> Result<u8> {
    let runtime = Options { no_sandbox, ..Options::default() }.or_environment().runtime(folders)?;
    let found = runtime.diagnose(on.as_deref()).await?;
    if json {
        print::json(&found);
    } else {
        for Diagnosis { topic, health, text } in &found {
            let text = indent(text, &" ".repeat(12));
            print::out(format_args!("{} {topic:9} {}", health.sign(), paint(PLAIN, text.trim_start())));
        }
    }
    let is_broken = found.iter().any(|diagnosis| diagnosis.health == Health::Broken);
    Ok(if is_broken { 1 } else { 0 })
}
