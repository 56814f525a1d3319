#!/usr/bin/env bash
# Checks that the stand-alone executor stays lean, and runs the executor's tests against it.
set -euo pipefail
cd "$(dirname "$0")/../.."

dependencies=$(cargo tree --locked --package nac-executor --edges normal --prefix none)
if grep -E '^(tokio|mlua|rustls) ' <<<"$dependencies"; then
  echo "nac-executor must not depend on these" >&2
  exit 1
fi

cargo build --quiet --locked --example nac-executor
NAC_TEST_EXECUTOR=$(realpath "${CARGO_TARGET_DIR:-target}/debug/examples/nac-executor") \
  cargo test --quiet --locked --test it -- executor::
