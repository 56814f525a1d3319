# shellcheck shell=bash

create() {
  echo '{"name": "sample", "private": true, "scripts": {"test": "node test.js"}}' >package.json
  echo node_modules >.gitignore
  npm install
}

add() {
  npm install is-number@7.0.0
  echo 'require("assert")(require("is-number")(42));' >test.js
}

check() {
  npm ci
  npm test
}

landed() { committed is-number package-lock.json && node test.js; }
offline() { npm_config_offline=true check; }
