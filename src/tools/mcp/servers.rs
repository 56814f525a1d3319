//! Starting and ending the MCP servers of a run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::try_join_all;
use sha2::{Digest, Sha256};

use super::server::{Server, Shutdown};
use super::tool::McpTool;
use crate::executor::Launcher;
use crate::job::McpServer;
use crate::message::ToolSpec;
use crate::plugin::Tool;

/// The longest tool name that every provider takes.
const LONGEST: usize = 64;

/// A server that could not be started or reached.
#[derive(Debug, thiserror::Error)]
#[error("the MCP server `{server}` could not start: {cause}")]
#[non_exhaustive]
pub struct Error {
    /// Its name in the job's `mcp`.
    pub server: String,
    /// What went wrong.
    pub cause: String,
}

/// The servers of one run.
#[derive(Clone, Default)]
pub(crate) struct Servers {
    shutdown: Shutdown,
}

impl Servers {
    /// Starts `servers` side by side and gives their tools, under names that are not `taken`. A server ends early if
    /// its last tool is dropped, as after a reload.
    pub async fn connect(
        &self,
        servers: &BTreeMap<String, McpServer>,
        launcher: &Launcher,
        taken: &[String],
    ) -> Result<Vec<Arc<dyn Tool>>, Error> {
        let start = |(name, settings): (&String, _)| {
            let server = Arc::new(Server::new(name, settings, launcher, &self.shutdown));
            async move {
                let offered = server.tools().await.map_err(|cause| Error { server: server.name.clone(), cause })?;
                Ok((server, offered))
            }
        };
        let mut taken: BTreeSet<String> = taken.iter().cloned().collect();
        let mut tools: Vec<Arc<dyn Tool>> = vec![];
        for (server, mut offered) in try_join_all(servers.iter().map(start)).await? {
            // A fixed order keeps the prompt cacheable.
            offered.sort_by(|a, b| a.name.cmp(&b.name));
            offered.dedup_by(|a, b| a.name == b.name);
            for tool in offered {
                let mut schema = Arc::unwrap_or_clone(tool.input_schema);
                schema.entry("type").or_insert("object".into());
                let name = free_name(&server.name, &tool.name, &mut taken);
                let hinted = tool.annotations.is_some_and(|hints| hints.read_only_hint == Some(true));
                tools.push(Arc::new(McpTool {
                    spec: ToolSpec::new(name, tool.description.unwrap_or_default(), schema.into()),
                    // A hint is only the server's word, which is not enough where nac lets it write to the workspace.
                    read_only: hinted && !server.may_write(),
                    own_name: tool.name.into(),
                    server: server.clone(),
                }));
            }
        }
        Ok(tools)
    }

    /// Ends them all, and returns once none of their processes is left.
    pub async fn close(&self) {
        self.shutdown.closing.cancel();
        self.shutdown.processes.close();
        self.shutdown.processes.wait().await;
    }
}

/// `SERVER__TOOL` in the characters that providers allow, with a digest at its end if it is too long or taken.
fn free_name(server: &str, tool: &str, taken: &mut BTreeSet<String>) -> String {
    let plain = format!("{server}__{tool}").replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let mut name = plain.clone();
    while name.len() > LONGEST || taken.contains(&name) {
        let digest = Sha256::digest(format!("{server}\0{tool}\0{name}"));
        name = format!("{plain:.width$}_{:.8}", format!("{digest:x}"), width = LONGEST - 9);
    }
    taken.insert(name.clone());
    name
}
