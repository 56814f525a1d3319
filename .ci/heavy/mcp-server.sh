#!/usr/bin/env bash
# Has the official Python SDK use nac as a server: over stdio and HTTP, on the current revision and the one before.
set -euo pipefail
cd "$(dirname "$0")/../.."

venv=${XDG_CACHE_HOME:-$HOME/.cache}/nac-ci/mcp-client
if ! "$venv/bin/python" -c 'import mcp' 2>/dev/null; then
  python3 -c 'import ensurepip' 2>/dev/null || { apt-get update -qq && apt-get install -y -qq python3-venv; }
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet mcp==2.4.1
fi

NAC_TEST_PYTHON=$venv/bin/python cargo test --quiet --locked --test it -- --ignored mcp_server::
