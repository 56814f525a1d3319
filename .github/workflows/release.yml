# Builds a static Linux binary for each version tag, and attaches it to that tag's release.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  binary:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: scripts/build-static.sh
      - name: Run the main job with it
        run: dist/nac job jobs/port-to-rust.yaml --model replay/examples/port-to-rust/replies.yaml
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file CHANGELOG.md dist/nac-*
        env:
          GH_TOKEN: ${{ github.token }}
