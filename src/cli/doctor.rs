//! `nac doctor`.

use anyhow::Result;
use clap::builder::styling::Style;
use nac::{Diagnosis, Health};

use super::print::{self, BAD, GOOD, Look, PLAIN, WARN, indent, paint};
use crate::frontend::{Options, Places};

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

pub async fn doctor(DoctorArgs { on, no_sandbox, json }: DoctorArgs, places: &Places) -> Result<u8> {
    let runtime = Options { no_sandbox, ..Options::default() }.or_environment().runtime(places)?;
    let found = runtime.diagnose(on.as_deref()).await?;
    if json {
        print::json(&found);
    } else {
        for Diagnosis { topic, health, text } in &found {
            let text = indent(text, &" ".repeat(12));
            print::out(format_args!("{} {topic:9} {}", health.sign(), paint(PLAIN, text.trim_start())));
        }
    }
    Ok(found.iter().any(|it| it.health == Health::Broken).into())
}

impl Look for Health {
    fn look(self) -> (&'static str, Style) {
        match self {
            Self::Good => ("✓", GOOD),
            Self::Warning => ("!", WARN),
            Self::Broken => ("✗", BAD),
        }
    }
}
