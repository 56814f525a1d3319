#!/usr/bin/env bash
# Runs the tests with copies in place of overlays, both ways as an ordinary user too, and those with Python and npm.
set -euo pipefail
cd "$(dirname "$0")/../.."

if ! command -v npm >/dev/null || ! python3 -c 'import ensurepip' 2>/dev/null; then
  apt-get update -qq && apt-get install -y -qq nodejs npm python3-venv
fi

cargo test --quiet --locked --test it -- --ignored workspace::toolchains
NAC_TEST_TREES=copy cargo test --quiet --locked --test it -- --ignored workspace::toolchains
NAC_TEST_TREES=copy cargo test --quiet --locked --test it

if ((EUID == 0)) && setpriv --reuid=nobody --regid=nogroup --clear-groups test -r "$PWD/Cargo.toml"; then
  chmod 1777 "${CARGO_TARGET_DIR:-target}/tmp"
  runner="target.'cfg(unix)'.runner='$PWD/.ci/as-nobody'"
  cargo test --quiet --locked --config "$runner" --test it
  NAC_TEST_TREES=copy cargo test --quiet --locked --config "$runner" --test it
fi
