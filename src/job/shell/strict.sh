# shellcheck shell=bash
# What a criterion's shell reads before the criterion itself, which strict.rs has made to call these functions.
set -e -o pipefail
shopt -s inherit_errexit 2>/dev/null || :

# Fails if the list before it did, which `set -e` alone overlooks.
nac_status() {
  set -- "$?" "$1"
  [ "$1" = 0 ] || echo "[nac: line $2 failed]" >&2
  return "$1"
}

# Goes on reading when the next command has stopped, so that the one before can reach its own verdict. One that never
# ends gets SIGPIPE after all.
nac_relay() {
  command cat 2>/dev/null || { command head -c 67108864 | command head -n 1000000; } &>/dev/null || :
}

# For a command before a pipe whose failure counts, unless that is by SIGPIPE.
nac_counted() {
  trap 'exit 0' PIPE
  trap 'case $? in 141) exit 0; esac' EXIT
}

# For one in a pipeline that is a question, which only its last command answers.
nac_uncounted() {
  trap 'exit 0' PIPE EXIT
}

# Says so if the PATH leads nowhere that a worker could install the missing program.
nac_workspace=$PWD
command_not_found_handle() {
  case :$PATH in
    *:"$nac_workspace"* | *:/tmp/* | *:[!/]*) echo "$1: command not found" ;;
    *) echo "$1: command not found, and no folder on the PATH is the workspace's" ;;
  esac >&2
  return 127
}
