#!/usr/bin/env bash
# Starts a two-node Slurm cluster, an sshd and podman, all on loopback, and runs the remote suite through each.
# With arguments, it runs that command in place of the suite, such as `cargo bench --bench remote`.
set -euo pipefail
cd "$(dirname "$0")/../.."

packages=(munge slurmctld slurmd slurm-client openssh-server openssh-client podman runc busybox-static iproute2)
if [ "$(dpkg-query -W -f '${Status}\n' "${packages[@]}" 2>/dev/null | grep -c 'ok installed')" != "${#packages[@]}" ]; then
    apt-get update -q
    DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "${packages[@]}"
fi

# Not in /tmp, which workers may write.
lab=$(mktemp -d /var/lib/nac-lab.XXXXXX)
chmod 755 "$lab"
export NAC_LAB=$lab SLURM_CONF=$lab/slurm.conf
export CONTAINERS_CONF=$lab/containers.conf CONTAINERS_STORAGE_CONF=$lab/storage.conf
daemons=()

clean_up() {
    set +e
    [ -s "$lab/ctld.pid" ] && timeout 10 scancel --user=root && await is_idle
    podman rm --all --force --time 0 >/dev/null
    # A test that failed may have left a node stopped, or busy with a job that will not end.
    kill -KILL "${daemons[@]}"
    wait 2>/dev/null
    rm -rf "$lab"
}
trap clean_up EXIT

start() {
    "$@" >>"$lab/daemons.log" 2>&1 &
    daemons+=($!)
}

await() {
    for _ in $(seq 300); do
        "$@" >/dev/null 2>&1 && return
        sleep 0.1
    done
    echo "gave up waiting for: $*" >&2
    cat "$lab/daemons.log" >&2
    return 1
}

is_idle() {
    [ -z "$(squeue --noheader)" ]
}

# Four free ports, below those that the kernel hands out.
port=$((20000 + RANDOM % 10000))
while [ -n "$(ss -Htan "sport >= :$port and sport <= :$((port + 3))")" ]; do port=$((port + 4)); done

cat >"$SLURM_CONF" <<END
ClusterName=lab
SlurmctldHost=localhost
SlurmctldPort=$port
SlurmUser=root
AuthInfo=socket=$lab/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$lab/state
SlurmdSpoolDir=$lab/spool-%n
SlurmctldPidFile=$lab/ctld.pid
SlurmdPidFile=$lab/%n.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=2
NodeName=n[1-2] NodeHostname=localhost NodeAddr=127.0.0.1 Port=[$((port + 1))-$((port + 2))] CPUs=4
PartitionName=main Nodes=ALL Default=YES
END
mkdir "$lab"/{state,spool-n1,spool-n2,home}
mungekey -c -k "$lab/munge.key"
start munged -F --socket="$lab/munge.sock" --key-file="$lab/munge.key" --pid-file="$lab/munge.pid" \
    --seed-file="$lab/munge.seed"
await test -S "$lab/munge.sock"
start slurmctld -D -c
start slurmd -D -N n1
start slurmd -D -N n2

ssh-keygen -q -t ed25519 -N '' -f "$lab/host"
ssh-keygen -q -t ed25519 -N '' -f "$lab/id"
cat >"$lab/sshd_config" <<END
ListenAddress 127.0.0.1:$((port + 3))
HostKey $lab/host
AuthorizedKeysFile $lab/id.pub
PidFile none
StrictModes no
PasswordAuthentication no
KbdInteractiveAuthentication no
SetEnv HOME=$lab/home "PATH=$PATH" RUSTUP_HOME=${RUSTUP_HOME:-$HOME/.rustup}
END
cat >"$lab/ssh_config" <<END
Host box
HostName 127.0.0.1
Port $((port + 3))
IdentityFile $lab/id
IdentitiesOnly yes
UserKnownHostsFile $lab/known_hosts
END
echo "[127.0.0.1]:$((port + 3)) $(cat "$lab/host.pub")" >"$lab/known_hosts"
mkdir -p /run/sshd
start /usr/sbin/sshd -D -e -f "$lab/sshd_config"

cat >"$CONTAINERS_STORAGE_CONF" <<END
[storage]
driver = "vfs"
graphroot = "$lab/images"
runroot = "$lab/run"
END
cat >"$CONTAINERS_CONF" <<END
[containers]
netns = "none"
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
pull_policy = "never"
tmp_dir = "$lab/podman"
END
# Two images: busybox alone, in which a dynamically linked nac cannot run, and busybox with this machine's libraries.
mkdir -p "$lab"/image/{bin,tmp}
chmod 1777 "$lab/image/tmp"
cp /bin/busybox "$lab/image/bin"
chroot "$lab/image" /bin/busybox --install -s /bin
tar -C "$lab/image" -c . | podman import --quiet - localhost/bare >/dev/null
libraries=$(dirname "$(ldd /bin/sh | grep -o '/[^ ]*libc\.so[^ ]*')")
cp --parents -L $(ldd /bin/sh | grep -o '/[^ ]*') "$libraries"/{libm.so.6,libgcc_s.so.1,libstdc++.so.6} "$lab/image"
tar -C "$lab/image" -c . | podman import --quiet - localhost/glibc >/dev/null

await ssh -F "$lab/ssh_config" -o BatchMode=yes box true
await srun --immediate=1 --nodes=2 true

if [ $# -gt 0 ]; then
    "$@"
else
    # One at a time, since some stop a node and all count what is left behind.
    cargo test --test it remote:: -- --include-ignored --test-threads=1
fi
