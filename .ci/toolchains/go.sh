# shellcheck shell=bash

# The dependency comes from a module proxy in a folder, since not every CI machine reaches a public one.
publish() {
  local module=example.com/answer@v1.0.0 versions=$1/example.com/answer/@v
  mkdir -p "$module" "$versions"
  echo 'module example.com/answer' | tee "$module/go.mod" >"$versions/v1.0.0.mod"
  echo 'package answer; const Value = 42' >"$module/answer.go"
  echo '{"Version": "v1.0.0"}' >"$versions/v1.0.0.info"
  echo v1.0.0 >"$versions/list"
  zip --quiet --recurse-paths --no-dir-entries --move "$versions/v1.0.0.zip" "$module"
  go env -w "GOPROXY=file://$1" GOSUMDB=off
}

create() {
  publish "$HOME/go-proxy"
  go mod init sample
}

add() {
  go get example.com/answer@v1.0.0
  cat >sample_test.go <<'END'
package sample
import ("testing"; "example.com/answer")
func TestAnswer(t *testing.T) { if answer.Value != 42 { t.Fail() } }
END
}

check() { go test ./...; }
landed() { committed example.com/answer go.sum; }
offline() { GOPROXY=off check; }
