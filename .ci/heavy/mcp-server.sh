#!/usr/bin/env bash
# Has the official Python SDK use nac as a server: over stdio and HTTP, on the current revision and the one before.
set -euo pipefail
cd "$(dirname "$0")/../.."

source .ci/python-mcp.sh
cargo test --quiet --locked --test it -- --ignored mcp_server::
