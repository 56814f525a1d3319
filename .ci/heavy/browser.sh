#!/usr/bin/env bash
# Checks the dashboard's types and formatting, and uses it in headless Chromium.
set -euo pipefail
cd "$(dirname "$0")/../.."

missing=()
command -v chromium >/dev/null || missing+=(chromium)
command -v npm >/dev/null || missing+=(nodejs npm)
if ((${#missing[@]})); then
  apt-get update -qq && apt-get install -y -qq "${missing[@]}"
fi

packages=(playwright-core@1.66.1 prettier@3.10.3 typescript@5.9.3)
tools=${XDG_CACHE_HOME:-$HOME/.cache}/nac-ci/browser
if [[ $(cat "$tools/installed" 2>/dev/null) != "${packages[*]}" ]]; then
  npm install --silent --prefix "$tools" "${packages[@]}"
  echo "${packages[*]}" >"$tools/installed"
fi
export NODE_PATH=$tools/node_modules

"$NODE_PATH/.bin/tsc" --project src/web/assets/jsconfig.json
"$NODE_PATH/.bin/prettier" --print-width 120 --check 'src/web/assets/**/*.{js,ts,css}' tests/browser

cargo build --quiet --locked
target=$(realpath "${CARGO_TARGET_DIR:-target}")
mkdir -p "$target/tmp"
NAC=$target/debug/nac NAC_TEST_FOLDER=$target/tmp CHROMIUM=$(command -v chromium) node tests/browser/dashboard.mjs
