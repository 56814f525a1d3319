# Sourced by the heavy tests that need the official Python MCP SDK.
venv=${XDG_CACHE_HOME:-$HOME/.cache}/nac-ci/mcp-client
if ! "$venv/bin/python" -c 'import mcp' 2>/dev/null; then
  python3 -c 'import ensurepip' 2>/dev/null || { apt-get update -qq && apt-get install -y -qq python3-venv; }
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet mcp==2.4.1
fi

export NAC_TEST_PYTHON=$venv/bin/python
