#!/usr/bin/env bash
# Runs the Rust examples, each as its own executor.
set -euo pipefail
cd "$(dirname "$0")/../.."

command -v curl >/dev/null || { apt-get update -qq && apt-get install -y -qq curl; }
cargo build --quiet --locked --examples
examples=$(realpath "${CARGO_TARGET_DIR:-target}/debug/examples")

scratch=$(mktemp -d)
service=
trap '[ -z "$service" ] || kill "$service"; rm -rf "$scratch"' EXIT
mkdir "$scratch/work" "$scratch/user"
export HOME=$scratch/user
cd "$scratch/work"
cat > job.yaml <<'END'
objective: Make a file.
acceptance: [run: test -e made]
END
cat > replies.yaml <<'END'
orchestrator: [calls: [thread: {name: a, action: Make it.}], Made.]
threads: {a: [calls: [shell: {command: touch made}], Made.]}
auditors: {objective: [calls: [verdict: {pass: true, evidence: The file is there.}]]}
END
git init --quiet && git add . && git -c user.name=Test -c user.email=test@example.com commit --quiet -m Begin

"$examples/extend"

"$examples/service" "$scratch/home" "replay/$PWD/replies.yaml" &
service=$!
until [ -S "$scratch/home/service.sock" ]; do kill -0 "$service"; sleep 0.1; done
ask() { curl --silent --show-error --fail-with-body --unix-socket "$scratch/home/service.sock" "http://nac/runs$1" "${@:2}"; }
id=$(ask '' --header 'Content-Type: application/json' --data '{"job": "job.yaml"}')
ask "/$id/events" | grep '"run_ended".*"accepted"'

"$examples/start" job.yaml replay/replies.yaml
