#!/usr/bin/env bash
# Checks the requests that nac sends in the tests against the official openai and anthropic Python types.
set -euo pipefail
cd "$(dirname "$0")/../.."

venv=${XDG_CACHE_HOME:-$HOME/.cache}/nac-ci/providers
if ! "$venv/bin/python" -c 'import anthropic, openai' 2>/dev/null; then
  python3 -c 'import ensurepip' 2>/dev/null || { apt-get update -qq && apt-get install -y -qq python3-venv; }
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet openai==3.77.0 anthropic==2.25.0
fi

requests=$(mktemp -d)
trap 'rm -rf "$requests"' EXIT
NAC_TEST_REQUESTS=$requests cargo test --quiet --locked --test it -- providers::formats:: wire_formats::
"$venv/bin/python" scripts/check_requests.py "$requests"
