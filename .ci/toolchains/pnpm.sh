# shellcheck shell=bash

create() {
  echo '{"name": "sample", "private": true, "scripts": {"test": "node test.js"}}' >package.json
  echo node_modules >.gitignore
  # With a dependency, node_modules records which store it came from, and pnpm refuses to go on from another.
  pnpm add ms@2.1.3
}

add() {
  pnpm add is-number@7.0.0
  echo 'require("assert")(require("is-number")(require("ms")("1s")));' >test.js
}

check() {
  pnpm install --frozen-lockfile
  pnpm test
}

landed() { committed is-number pnpm-lock.yaml && node test.js; }
offline() { npm_config_offline=true check; }
