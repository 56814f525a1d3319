#!/usr/bin/env bash
# Has workers use an MCP server written with the official Python SDK, over stdio and over HTTP.
set -euo pipefail
cd "$(dirname "$0")/../.."

source .ci/python-mcp.sh
cargo test --quiet --locked --test it -- --ignored mcp_client::
