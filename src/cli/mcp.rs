//! `nac mcp`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::print;
use crate::frontend::Places;

const SKILL: &str = "skills/nac-jobs/SKILL.md";

#[derive(clap::Args)]
pub struct McpArgs {
    #[command(flatten)]
    allowed: Allowed,
    /// Print the skill that teaches an agent to use nac, and serve nothing
    #[arg(long)]
    skill: bool,
}

/// Where MCP clients may work.
#[derive(clap::Args)]
pub struct Allowed {
    /// Let MCP clients work in DIR too; may be repeated
    #[arg(long, value_name = "DIR")]
    allow: Vec<PathBuf>,
}

impl Allowed {
    pub fn roots(&self, places: &Places) -> Result<Vec<PathBuf>> {
        let real = |root: &PathBuf| root.canonicalize().with_context(|| format!("cannot allow {}", root.display()));
        [&places.workspace].into_iter().chain(&self.allow).map(real).collect()
    }
}

pub async fn mcp(McpArgs { allowed, skill }: McpArgs, places: &Places) -> Result<u8> {
    if skill {
        print::out(nac::bundled::file(SKILL).context("this build has no skill")?.trim_end());
    } else {
        crate::mcp::stdio(places, &allowed.roots(places)?).await?;
    }
    Ok(0)
}
