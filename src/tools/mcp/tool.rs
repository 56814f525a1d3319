//! One tool of an MCP server.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

use super::server::Server;
use crate::executor::Effect;
use crate::message::{Image, ToolSpec};
use crate::plugin::{self, Host, Tool, ToolOutput};

/// The pictures that every provider takes: their types, and their size in Base64.
const PICTURES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const LARGEST_PICTURE: usize = 5_000_000;

pub struct McpTool {
    pub spec: ToolSpec,
    pub read_only: bool,
    /// What its server calls it.
    pub own_name: String,
    pub server: Arc<Server>,
}

/// The servers that one worker has started in its tree, by name.
#[derive(Default)]
struct OwnServers(Mutex<HashMap<String, Arc<Server>>>);

impl McpTool {
    fn server_for(&self, host: &Host) -> Arc<Server> {
        let start = || self.server.in_tree_of(host.executor().launcher()).map_or(self.server.clone(), Arc::new);
        host.local::<OwnServers>().0.lock().entry(self.server.name.clone()).or_insert_with(start).clone()
    }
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
        // It counts as a command, so that it is in the evidence.
        let effect = Effect::Command(format!("(MCP) {}", self.spec.name));
        let guard = if self.read_only { None } else { Some(host.executor().begin_effect(effect).await?) };
        let result = self.server_for(host).call(&self.own_name, args).await?;
        let failed = result.is_error == Some(true);
        if let Some(guard) = guard {
            guard.end(Some(failed.into()));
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
    let mut output = ToolOutput::from(texts.join("\n"));
    output.images = images;
    output
}
