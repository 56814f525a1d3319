# shellcheck shell=bash

create() {
  cargo init --quiet --lib --name sample
  echo /target >.gitignore
  check
}

add() {
  cargo add --quiet itoa@1
  echo '#[test] fn formats() { assert_eq!(itoa::Buffer::new().format(42), "42"); }' >src/lib.rs
}

check() { cargo test --quiet; }
landed() { committed itoa Cargo.lock; }
offline() { cargo test --quiet --offline; }
