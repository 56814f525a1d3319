//! Makes an MCP server's settings from an entry under `mcp`.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::amounts::duration;
use super::fill::{Language, Values};
use super::layer::Layer;
use super::resolved::McpServer;
use super::written::{ServerEntry, Text, Transport};
use crate::problem::Problem;

pub(super) fn mcp_server(layer: &Layer, values: &Values, entry: &ServerEntry) -> Result<McpServer, Problem> {
    let fill = |text: &Text| layer.fill(text, values, Language::Server);
    let fill_map = |map: &IndexMap<String, Text>| -> Result<BTreeMap<_, _>, Problem> {
        map.iter().map(|(key, text)| Ok((key.clone(), fill(text)?))).collect()
    };
    let timeout = match &entry.timeout {
        Some(text) => Some(duration(&fill(text)?).map_err(layer.blame(text.position))?),
        None => None,
    };
    match (&entry.command, &entry.url, entry.r#type) {
        (Some(command), None, None | Some(Transport::Stdio)) if entry.headers.is_empty() => Ok(McpServer::Stdio {
            command: fill(command)?,
            args: entry.args.0.iter().map(fill).collect::<Result<_, _>>()?,
            env: fill_map(&entry.env)?,
            timeout,
        }),
        (None, Some(url), None | Some(Transport::Http)) if entry.args.0.is_empty() && entry.env.is_empty() => {
            Ok(McpServer::Http { url: fill(url)?, headers: fill_map(&entry.headers)?, timeout })
        }
        _ => Err(Problem::new("an MCP server is either a program or an address")
            .help("give `command` with `args` and `env`, or `url` with `headers`")),
    }
}
