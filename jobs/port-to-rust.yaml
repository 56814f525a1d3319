# With no parameters, this ports the sample in nac's own checkout. For a program of yours:
#
#   nac job port-to-rust -p source=src -p original="python3 src/main.py"
name: port-to-rust
description: Port a program to Rust, keeping its behaviour.

params:
  source:
    description: The folder or file to port
    default: examples/port-to-rust/tally
  original:
    description: The command that runs the original, to compare the port with it
    type: command
    default: ""
  cases:
    description: A folder whose cases.yaml lists commands and what they must print
    default: examples/port-to-rust/cases
  out:
    description: The folder for the new crate
    default: rust-port

objective: >
  Port the program in {{ source }} to Rust, as a crate with one binary in {{ out }}.
  Whoever uses it should notice nothing but the speed.

constraints:
  - Arguments, output, exit statuses and the files that it writes stay the same.
  - Depend on a crate only where the standard library falls well short.
  - Change nothing outside {{ out }}.

acceptance:
  - name: tests pass
    run: cargo test --quiet --manifest-path {{ out }}/Cargo.toml
    expect: '\b[1-9]\d* passed'
  - name: same behaviour
    lua: same_behaviour
  - name: no unwrap
    lua: no_unwrap
  - name: a whole port
    prose: >
      {{ out }} implements, in idiomatic Rust, all that a user can reach by running the program in {{ source }},
      and the cases exercise it. It neither calls the original nor has the cases' answers built in.

protect: ["/{{ source }}", "/{{ cases }}", "!/{{ out }}/**"]
scripts: [scripts/port-to-rust.lua] # sets up the bundled cargo plugin, and adds a `compare` tool
skills: [rust-porting]
