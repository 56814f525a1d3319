//! What the sandbox allows and what it stops. Every file, socket and process in here is the test's own.

use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::UnixListener;

use super::*;

const GIT: &str = "git -c user.name=t -c user.email=t@example.com";

#[tokio::test]
async fn state_and_credentials_are_hidden_until_the_job_says_otherwise() {
    let mut site = Site::new();
    let hidden =
        ["../state/journal", "../home/.ssh/id", "../home/.cargo/credentials.toml", "../home/.npmrc", "../home/.zshrc"];
    site.policy.env.insert("authToken".into(), "private".into());
    for path in hidden {
        site.put(path, "_authToken=private");
    }
    site.put("../home/.gitconfig", "public\n");
    site.put("../state/skills/notes", "skill\n");
    site.policy.readable = vec![site.path("../state/skills")];
    let worker = site.worker();
    for path in hidden {
        let text = worker.shell(&format!("ln {path} hard; ln -sf {path} soft; cat {path} soft hard; rm {path}")).await;
        assert!(!text.contains("private") && site.path(path).exists(), "{text}");
        has(&worker.shell(&format!("cat {path}")).await, "`sandbox.read`");
        has(&worker.refused("read", json!({"path": "soft"})).await, "`sandbox.read`");
    }
    assert_eq!(worker.ok("grep", json!({"pattern": "private", "path": ".."})).await, "[no matches]");
    assert_eq!(worker.shell("cat ~/.gitconfig ../state/skills/notes").await, "public\nskill\n[exit status 0]");
    assert_eq!(
        worker.shell("echo temp > $(mktemp -p $TMPDIR | tee name); cat $(cat name); rm $(cat name)").await,
        "temp\n[exit status 0]"
    );

    site.policy.sandbox.read = vec!["~/.ssh".into()];
    has(&site.worker().shell("cat ~/.ssh/id").await, "private");
}

/// A folder that can be read but not written, wherever the tests run.
fn outside(site: &mut Site) -> String {
    site.put("../state/outside/file", "mine");
    let folder = site.path("../state/outside").canonicalize().unwrap();
    site.policy.readable = vec![folder.clone()];
    folder.display().to_string()
}

#[tokio::test]
async fn writing_elsewhere_is_stopped_and_the_setting_is_named() {
    let mut site = Site::new();
    let folder = outside(&mut site);
    let worker = site.worker();
    for attempt in ["echo x > $F/new", "echo x >> $F/file", "truncate -s 0 $F/file", "rm $F/file", "mkdir $F/new"] {
        has(&worker.shell(&format!("F={folder}; {attempt}")).await, "the user can allow it with `sandbox.write`");
    }
    has(&worker.refused("write", json!({"path": format!("{folder}/file"), "content": ""})).await, "`sandbox.write`");
    assert_eq!(site.get("../state/outside/file"), "mine");

    site.policy.sandbox.write = vec![format!("{folder}/file"), format!("{folder}/made")];
    let worker = site.worker();
    worker.ok("write", json!({"path": format!("{folder}/file"), "content": "yours"})).await;
    assert_eq!(worker.shell(&format!("cd {folder}; cp file made/; cat made/file")).await, "yours\n[exit status 0]");
}

#[tokio::test]
async fn what_one_worker_plants_opens_nothing_for_the_next() {
    let mut site = Site::new();
    let folder = outside(&mut site);
    site.put("../state/journal", "private");
    site.policy.sandbox.write = vec!["out".into()];
    site.policy.readable.push(site.path("skill"));
    let forge = format!(
        "mkdir -p g/worktrees/w; touch g/HEAD; ln -s {folder} g/objects; echo $PWD/.git > g/worktrees/w/gitdir"
    );
    for pointer in [folder.clone(), "g/worktrees/w".into()] {
        let plant = format!("ln -sn {folder} out; ln -sn ../state skill; {forge}; echo gitdir: {pointer} > .git");
        site.worker().shell(&plant).await;
        let text = site.worker().shell("echo x > out/file; cat skill/journal").await;
        assert!(!text.contains("private") && site.get("out/file") == "mine", "{text}");
    }
}

#[tokio::test]
async fn a_read_only_workspace_stays_so_and_work_can_go_on_beside_it() {
    let mut site = Site::new();
    site.put("file", "mine");
    site.policy.hidden.clear();
    site.policy.sandbox.write = vec!["file".into()];
    let worker = site.worker_of(site.launcher().read_only());
    for attempt in ["touch new", "echo x > file", "rm file", "mv ../work ../moved"] {
        has(&worker.shell(attempt).await, "Permission denied");
    }
    has(&worker.shell("touch new").await, "this work is read-only");
    let copy = "T=$(mktemp -d) && cp file $T && cat $T/file && rm -r $T && mkdir -p $CARGO_TARGET_DIR && rm -r ${CARGO_TARGET_DIR%/*}";
    assert_eq!(worker.shell(copy).await, "mine\n[exit status 0]");
}

#[tokio::test]
async fn a_workspace_that_holds_the_state_is_refused_but_one_inside_it_works() {
    let mut site = Site::new();
    site.policy.workspace = site.root.path().into();
    has(&site.worker().refused("shell", json!({"command": "true"})).await, "work in a folder of its own");
    site.put("state/tree/file", "");
    site.put("state/journal", "");
    site.policy.workspace.push("state/tree");
    has(
        &site.worker().shell("touch new && echo made; cat ../journal").await,
        "made\ncat: ../journal: Permission denied",
    );
}

#[tokio::test]
async fn secrets_are_withheld_unless_the_job_names_them() {
    let mut site = Site::new();
    let variables =
        [("MY_API_KEY", "one"), ("ODD_NAME", "two"), ("COPY", SECRET), ("HF_TOKEN", "named"), ("PLAIN", "plain")];
    site.policy.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
    let git = [("GIT_CONFIG_COUNT", "1"), ("GIT_CONFIG_KEY_0", "user.name"), ("GIT_CONFIG_VALUE_0", "t")];
    site.policy.env.extend(git.map(|(name, value)| (name.into(), value.into())));
    site.policy.env.insert("SSH_CLIENT".into(), "over ssh".into());
    site.put("../home/.bashrc", "export MY_API_KEY=one");
    site.policy.withheld = vec!["ODD_NAME".into()];
    site.policy.sandbox.env = vec!["HF_TOKEN".into()];
    site.policy.set.insert("NAC_PARAM_KEY".into(), "set".into());
    let worker = site.worker();
    let text = worker.shell("echo $MY_API_KEY $ODD_NAME $COPY $HF_TOKEN $PLAIN $NAC_PARAM_KEY").await;
    assert_eq!(text, "named plain set\n[exit status 0]");
    assert_eq!(worker.shell("git config user.name").await, "t\n[exit status 0]");
    has(
        &worker.shell("set -u; echo $MY_API_KEY").await,
        "MY_API_KEY is withheld from commands; the user can pass it with `sandbox.env`",
    );
}

#[tokio::test]
async fn the_owner_and_the_executor_are_out_of_reach() {
    let site = Site::new();
    let worker = site.worker();
    for process in [std::process::id().to_string(), "$PPID".into()] {
        for file in ["environ", "mem", "fd/0"] {
            has(&worker.shell(&format!("head -c 1 /proc/{process}/{file}")).await, "Permission denied");
        }
        if !site.launcher().gaps().unwrap().concat().contains("signal") {
            has(&worker.shell(&format!("kill -0 {process}")).await, "not permitted");
        }
    }
    has(&worker.shell(": < /dev/tty").await, "No such device");
    has(&worker.shell("mknod zero c 1 5").await, "[exit status 1]");
}

#[tokio::test]
async fn unix_sockets_outside_the_workspace_are_closed_until_named() {
    let mut site = Site::new();
    site.put("../agent/.keep", "");
    let _listeners = ["../agent/socket", "socket"].map(|path| UnixListener::bind(site.path(path)).unwrap());
    let client = "#include <sys/socket.h>\n#include <sys/un.h>\n#include <stdio.h>\n#include <string.h>\n\
        int main(int, char **given) { sockaddr_un to{AF_UNIX}; strcpy(to.sun_path, given[1]);\n\
        if (connect(socket(AF_UNIX, SOCK_STREAM, 0), (sockaddr *) &to, sizeof to)) { perror(given[1]); return 1; } }";
    site.put("client.cc", client);
    let worker = site.worker();
    assert_eq!(worker.shell("c++ -o client client.cc && ./client socket").await, "[exit status 0]");
    has(&worker.shell("./client ../agent/socket").await, "keeps commands from the socket");
    site.policy.sandbox.write = vec!["../agent/socket".into()];
    assert_eq!(site.worker().shell("./client ../agent/socket").await, "[exit status 0]");
}

#[tokio::test]
async fn without_the_network_neither_tcp_nor_udp_gets_out() {
    let mut site = Site::new();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    for (protocol, address) in [("tcp", tcp.local_addr()), ("udp", udp.local_addr())] {
        let send = format!("echo hi > /dev/{protocol}/127.0.0.1/{}", address.unwrap().port());
        site.policy.sandbox.network = true;
        assert_eq!(site.worker().shell(&send).await, "[exit status 0]");
        site.policy.sandbox.network = false;
        has(&site.worker().shell(&send).await, "unreachable\n[nac: the job sets `sandbox.network: false`");
    }
}

#[tokio::test]
async fn git_commits_from_a_subfolder_and_a_linked_worktree() {
    let mut site = Site::new();
    // Beneath a folder that is only readable, nothing is writable by the grace of /tmp.
    let folder = outside(&mut site);
    site.sh(&format!(
        "cd {folder}; git init -q main; cd main; mkdir sub; touch sub/a; git add .; {GIT} commit -qm one; git gc -q
         git worktree add -q ../linked"
    ));
    for workspace in ["main/sub", "linked", "linked/sub"] {
        site.policy.workspace = Path::new(&folder).join(workspace);
        let commit = format!("echo {workspace} > new && git add new && {GIT} commit -qm two && git status --short");
        assert_eq!(site.worker().shell(&commit).await, "[exit status 0]", "in {workspace}");
    }
    has(&site.worker().shell(&format!("echo x > {folder}/main/sub/a")).await, "Permission denied");
}

#[tokio::test]
async fn caches_are_writable_but_not_what_runs_outside() {
    let mut site = Site::new();
    let home = outside(&mut site);
    site.policy.env.insert("HOME".into(), home);
    site.sh("mkdir -p ~/.cargo/bin ~/.cargo/registry; touch ~/.cargo/config.toml");
    let worker = site.worker();
    assert_eq!(worker.shell("touch ~/.cargo/registry/crate").await, "[exit status 0]");
    for path in [".cargo/bin/cargo", ".cargo/config.toml", ".bashrc"] {
        has(&worker.shell(&format!("echo x >> ~/{path}")).await, "Permission denied");
    }
}
