# shellcheck shell=bash
# What a criterion's shell reads before the criterion itself, which strict.rs has made to call these functions.
set -e -o pipefail
shopt -s inherit_errexit 2>/dev/null || :

# Fails if the list before it did, which `set -e` alone overlooks.
nac_status() {
  set -- "$?" "$1" "$2"
  nac_found "$3" || return
  [ "$1" = 0 ] || echo "[nac: line $2 failed]" >&2
  return "$1"
}

# Fails if one of the statuses in $1 is that of a missing program, which is no answer to a question.
nac_found() {
  case " $1 " in *" 127 "*) return 127 ;; esac
}

# The same for a command in `$( )`, whose status the shell drops.
trap 'exit 127' USR1
nac_substituted() {
  trap '[ $? != 127 ] || kill -USR1 $$' EXIT
}

# Does what `set -e` would, in a compound command before `&&` or `||`.
nac_stop() {
  set -- "$?"
  case $1,$- in 0,*) ;; *e*) exit "$1" ;; esac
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
  trap 'exit 0' PIPE
  trap '[ $? = 127 ] || exit 0' EXIT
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
