#!/usr/bin/env bash
# Builds dist/nac, which needs no shared library, and an archive of it with its checksum.
set -euo pipefail
cd "$(dirname "$0")/.."

# Naming the target keeps the flag away from build scripts and macros, which cannot be static.
target=$(rustc --print host-tuple)
RUSTFLAGS='-C target-feature=+crt-static' cargo build --profile dist --locked --package nac --target "$target"

rm -rf dist && mkdir dist
cp "target/$target/dist/nac" LICENSE dist
cd dist
if readelf --dynamic nac | grep NEEDED; then
  echo "dist/nac is not static" >&2
  exit 1
fi
archive=nac-$(./nac --version | cut -d' ' -f2)-$(uname -m)-linux.tar.gz
tar czf "$archive" nac LICENSE
sha256sum "$archive" > "$archive.sha256"
