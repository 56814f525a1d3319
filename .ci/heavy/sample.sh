#!/usr/bin/env bash
# Checks that the Python sample still gives the outputs that its port is compared with.
set -euo pipefail
cd "$(dirname "$0")/../.."

command -v python3 >/dev/null || { apt-get update -qq && apt-get install -y -qq python3; }
cargo test --quiet --locked --test it -- --ignored bundled::
