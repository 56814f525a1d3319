#!/usr/bin/env bash
# Has lua-language-server check the bundled plugins, their tests and the templates' scripts against the annotations.
set -euo pipefail
cd "$(dirname "$0")/../.."

prefix=${XDG_CACHE_HOME:-$HOME/.cache}/nac-ci/luals
if ! "$prefix/bin/lua-language-server" --version >/dev/null 2>&1; then
  command -v micromamba >/dev/null || { echo "$0 needs micromamba on PATH, to install lua-language-server" >&2; exit 1; }
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge lua-language-server=3.17.1
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/sources"
cp -r lua jobs/scripts .luarc.json "$scratch/sources"
"$prefix/bin/lua-language-server" --check "$scratch/sources" --checklevel Hint --logpath "$scratch/log"
