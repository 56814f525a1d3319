//! `nac mcp`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::print;
use crate::frontend::Folders;

const SKILL: &str = "skills/nac-jobs/SKILL.md";

#[derive(clap::Args)]
pub struct McpArgs {
    #[command(flatten)]
    allowed: AllowArgs,
    /// Print the skill that teaches an agent to use nac, and serve nothing
    #[arg(long)]
    skill: bool,
}

/// Where MCP clients may work.
#[derive(clap::Args)]
pub struct AllowArgs {
    /// Let MCP clients work in DIR too; may be repeated
    #[arg(long, value_name = "DIR")]
    allow: Vec<PathBuf>,
}

impl AllowArgs {
    pub fn roots(&self, folders: &Folders) -> Result<Vec<PathBuf>> {
        let real = |root: &PathBuf| root.canonicalize().with_context(|| format!("cannot allow {}", root.display()));
        let mut roots = vec![real(&folders.workspace)?];
        for root in &self.allow {
            roots.push(real(root)?);
        }
        Ok(roots)
    }
}

pub async fn mcp(McpArgs { allowed, skill }: McpArgs, folders: &Folders) -> Result<u8> {
    if skill {
        print::out(nac::bundled::file(SKILL).context("this build has no skill")?.trim_end());
    } else {
        crate::mcp::stdio(folders, &allowed.roots(folders)?).await?;
    }
    Ok(0)
}
