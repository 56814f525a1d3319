//! The tools of a job's MCP servers. Each server is started once and shared by all workers.

mod server;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::try_join_all;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::server::Server;
use crate::executor::{Effect, Launcher};
use crate::job::McpServer;
use crate::message::{Image, ToolSpec};
use crate::plugin::{self, Host, Tool, ToolOutput};

/// The longest tool name that every provider takes.
const LONGEST: usize = 64;
/// The pictures that every provider takes: their types, and their size in Base64.
const PICTURES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const LARGEST_PICTURE: usize = 5_000_000;

/// A server that could not be started or reached.
#[derive(Debug, thiserror::Error)]
#[error("the MCP server `{server}` could not start: {cause}")]
pub struct Error {
    /// Its name in the job's `mcp`.
    pub server: String,
    /// What went wrong.
    pub cause: String,
}

/// The servers of one run.
#[derive(Clone, Default)]
pub(crate) struct Servers {
    closing: CancellationToken,
    processes: TaskTracker,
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
            let server = Arc::new(Server::new(name, settings, launcher, self));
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
        self.closing.cancel();
        self.processes.close();
        self.processes.wait().await;
    }
}

/// `SERVER__TOOL` in the characters that providers allow, with a digest at its end if it is too long or taken.
fn free_name(server: &str, tool: &str, taken: &mut BTreeSet<String>) -> String {
    let plain = format!("{server}__{tool}").replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let mut name = plain.clone();
    while name.len() > LONGEST || !taken.insert(name.clone()) {
        let digest = Sha256::digest(format!("{server}\0{tool}\0{name}"));
        name = format!("{plain:.width$}_{:.8}", format!("{digest:x}"), width = LONGEST - 9);
    }
    name
}

struct McpTool {
    spec: ToolSpec,
    read_only: bool,
    /// What its server calls it.
    own_name: String,
    server: Arc<Server>,
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn read_only(&self) -> bool {
        self.read_only
    }

    async fn run(&self, args: Value, host: &Host) -> Result<ToolOutput, plugin::Error> {
        // It counts as a command, so that what it changes is in the evidence and protected paths are put back.
        let effect = Effect::Command(format!("(MCP) {}", self.spec.name));
        let underway = if self.read_only { None } else { Some(host.executor().underway(effect).await?) };
        let result = self.server.call(&self.own_name, args).await?;
        let failed = result.is_error == Some(true);
        if let Some(underway) = underway {
            underway.end(Some(failed.into()));
        }
        let output = output(result);
        if failed { Err(output.text.into()) } else { Ok(output) }
    }
}

fn output(result: CallToolResult) -> ToolOutput {
    let mut texts = vec![];
    let mut images = vec![];
    for block in result.content {
        match block {
            ContentBlock::Text(block) => texts.push(block.text),
            ContentBlock::Image(image)
                if PICTURES.contains(&&*image.mime_type) && image.data.len() <= LARGEST_PICTURE =>
            {
                images.push(Image { media_type: image.mime_type, base64: image.data });
            }
            ContentBlock::ResourceLink(link) => texts.push(format!("{}: {}", link.name, link.uri)),
            ContentBlock::Resource(embedded) => texts.push(match embedded.resource {
                ResourceContents::TextResourceContents { uri, text, .. } => format!("{uri}:\n{text}"),
                _ => "[a binary resource, which cannot be shown]".into(),
            }),
            _ => texts.push("[sound or a picture of a kind or size that cannot be shown]".into()),
        }
    }
    if texts.is_empty() {
        texts.push(result.structured_content.map_or("(no text)".into(), |content| content.to_string()));
    }
    ToolOutput { text: texts.join("\n"), images, ..ToolOutput::default() }
}
