#!/usr/bin/env bash
# Has an ordinary user's jobs add a dependency, build, test and commit with each toolchain, in overlays and in
# copies. The projects are in .ci/toolchains. Arguments, such as `cargo go`, choose among them.
set -euo pipefail
cd "$(dirname "$0")/../.."

tools=("$@")
((${#tools[@]})) || tools=(cargo uv pip npm pnpm go maven browser)

# Root's own programs may be out of the user's reach.
system_path=/usr/local/bin:/usr/bin:/bin
packages=(chromium default-jdk-headless gcc git golang-go junit4 libmaven-compiler-plugin-java
  libmaven-resources-plugin-java libsurefire-java maven python3-venv zip)
PATH=$system_path command -v npm >/dev/null || packages+=(nodejs npm)
if [ "$(dpkg-query -W -f '${Status}\n' "${packages[@]}" 2>/dev/null | grep -c 'ok installed')" != "${#packages[@]}" ]; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
fi

if [[ -z ${NAC:-} ]]; then
  cargo build --quiet --locked
  NAC=${CARGO_TARGET_DIR:-target}/debug/nac
fi

# Not in /tmp, which workers may write.
lab=$(mktemp -d /var/lib/nac-toolchains.XXXXXX)
trap 'wait; rm -rf "$lab"' EXIT
umask 022
mkdir "$lab/bin" "$lab/rust"
cp "$NAC" "$lab/bin/nac"
cp -r .ci/toolchains "$lab/projects"
/usr/bin/python3 -m venv "$lab/uv"
"$lab/uv/bin/pip" install --quiet uv==0.14.0
npm install --silent --global --prefix "$lab" pnpm@10.34.11
ln -s "$lab/uv/bin/uv" "$lab/bin"
chmod -R a+rX "$lab"
sysroot=$(rustc --print sysroot)
step=$lab/projects/step

# The user reaches the registries as the caller does, and has none of the caller's folders.
settings=("npm_config_registry=$(npm config get registry)")
if index=$("$lab/uv/bin/pip" config get global.index-url 2>/dev/null) || [[ ${PIP_INDEX_URL:-} ]]; then
  settings+=("PIP_INDEX_URL=${PIP_INDEX_URL:-$index}" "UV_DEFAULT_INDEX=${PIP_INDEX_URL:-$index}")
fi
for name in $(compgen -e); do
  case ${name^^} in
    *_PROXY | SSL_CERT_* | *_CA_BUNDLE | NODE_EXTRA_CA_CERTS | PIP_CERT | UV_*INDEX* | CARGO_HTTP_*)
      settings+=("$name=${!name}") ;;
  esac
done
cargo_config=${CARGO_HOME:-$HOME/.cargo}/config.toml

# Root's Rust is mounted where the user can reach it. Java takes the home folder from /etc/passwd, and not from HOME.
as_user() {
  # shellcheck disable=SC2016
  unshare --mount sh -ec 'mount --bind -o ro "$1" "$2"; mount --bind "$3" /etc/passwd; shift 3; exec "$@"' - \
    "$sysroot" "$lab/rust" "$home.passwd" \
    setpriv --reuid=nobody --regid=nogroup --clear-groups \
    env --ignore-environment "${settings[@]}" HOME="$home" NAC_HOME="$home/.nac" LANG=C.UTF-8 \
    PATH="$lab/bin:$lab/rust/bin:$system_path" "$@" </dev/null
}

make_home() {
  mkdir -p "$home/.nac" "$home/.cargo" "$home/projects"
  echo "trees: $trees" >"$home/.nac/config.yaml"
  printf '[user]\nname = Test\nemail = test@example.com\n' >"$home/.gitconfig"
  printf '%s=false\n' audit fund update-notifier >"$home/.npmrc"
  [[ ! -f $cargo_config ]] || cp "$cargo_config" "$home/.cargo"
  chown -R nobody:nogroup "$home"
  awk -F: -v OFS=: -v home="$home" '$1 == "nobody" { $6 = home } 1' /etc/passwd >"$home.passwd"
}

# All that a job in the current folder must leave alone.
list_home() {
  find "$home" \( -path "$home/.nac" -o -path "$PWD" \) -prune -o -printf '%p %M %s %T@ %l\n' | sort
}

# job WORK CRITERION NETWORK: a worker runs the step WORK, and the step CRITERION judges it.
job() {
  cat >"$home.job.yaml" <<END
objective: Work with $tool.
acceptance: [run: $step $tool $2]
audit: false
limits: {attempts: 1}
sandbox: {network: $3}
END
  cat >"$home.replies.yaml" <<END
orchestrator: [calls: [thread: {name: work, action: Do it.}], Done.]
threads: {work: [calls: [shell: {command: $step $tool $1 && touch .worked, timeout: 120}], Done.]}
END
  list_home >"$home.before"
  as_user nac job "$home.job.yaml" --model "replay/$home.replies.yaml"
  # A replayed worker says that it is done even if its command failed.
  rm .worked
  list_home | diff "$home.before" -
}

try_tool() {
  as_user mkdir "$home/projects/$tool"
  cd "$home/projects/$tool"
  as_user "$step" "$tool" begin
  job work check true
  [[ $(as_user git log --format=%s) == $'Do the work\nBegin' ]]
  [[ -z $(as_user git status --porcelain) ]]
  as_user "$step" "$tool" landed

  # The real home is unchanged and a clone has no ignored files, so only nac's caches can have the dependency.
  if grep -q '^offline()' "$lab/projects/$tool.sh"; then
    as_user git clone --quiet . "../$tool-clone"
    cd "../$tool-clone"
    job offline offline false
  fi
}

try_trees() {
  trees=$1 home=$lab/$1
  make_home
  local failed=0 began
  for tool in "${tools[@]}"; do
    began=$SECONDS
    # In the background, since `if` would turn off `set -e` inside.
    (
      trap '(($? == 0)) || as_user nac log --full' EXIT
      try_tool
    ) >"$home.log" 2>&1 &
    if wait $!; then
      echo "ok: $tool, trees: $trees ($((SECONDS - began)) s)"
    else
      echo "FAILED: $tool, trees: $trees"
      cat "$home.log"
      failed=1
    fi
  done
  return "$failed"
}

try_trees overlay &
overlay=$!
try_trees copy &
wait $!
wait "$overlay"
