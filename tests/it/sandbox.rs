//! The sandbox as a job meets it: the places of tools, the ways out, and the project's own secrets.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Project, has, lacks};
use crate::workspace::{JOB, committed, running, scripted, sh, thread};

/// What the workers' commands gave, in order.
fn results(project: &Project) -> Vec<String> {
    let steps = project.nac("log --full --json").stdout;
    let steps = steps.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    steps.filter(|step| step["tool"] == "shell").map(|step| step["result"]["text"].as_str().unwrap().into()).collect()
}

/// Whether this machine lets an ordinary run have namespaces.
fn has_namespaces() -> bool {
    std::process::Command::new("unshare")
        .args(["-Urm", "mount", "-t", "tmpfs", "x", "/tmp"])
        .status()
        .is_ok_and(|it| it.success())
}

#[test]
fn any_tool_can_write_its_places_and_none_changes_the_users() {
    let write =
        "set -e; mkdir ~/.unlisted; cd ~; echo new | tee .unlisted/a .known/config .cache/a $TOOL_HOME/a >.toolrc";
    let read = "cd ~; cat .unlisted/a .known/config .cache/a $TOOL_HOME/a .toolrc | uniq";
    let project = running(JOB, &[write, read]);
    let tool_home = project.outside("tool");
    let project = project.env("TOOL_HOME", tool_home.display());
    sh(&project, "mkdir ~/.known $TOOL_HOME; echo mine >~/.known/config");
    project.run().exits(0);
    if has_namespaces() {
        assert_eq!(results(&project), ["[exit status 0]", "new\n[exit status 0]"]);
        assert_eq!(sh(&project, "ls -A ~ $TOOL_HOME | grep -v :; cat ~/.known/config"), "\n.known\nmine\n");
    }
}

#[test]
fn other_writes_are_refused_and_never_lost_in_silence() {
    let attempts = ["echo x >~/notes", "mkdir ~/new", "echo x >~/docs/file", "echo x >>~/.gitconfig"];
    let project = running(JOB, &attempts);
    sh(&project, "mkdir ~/docs; touch ~/docs/file ~/.gitconfig");
    project.run().exits(0);
    for result in &results(&project) {
        has(result, "`sandbox.write`");
        has(result, "[exit status 1]");
    }
    assert_eq!(sh(&project, "cat ~/docs/file ~/.gitconfig; test ! -e ~/notes"), "");
}

#[test]
fn what_the_job_grants_in_the_home_folder_is_written_for_real() {
    let project = running(
        "objective: Do it.\nsandbox: {write: [~/.tool/state, ~/data]}",
        &["echo new | tee ~/.tool/state/a >~/data/a"],
    );
    project.run().exits(0);
    assert_eq!(sh(&project, "cat ~/.tool/state/a ~/data/a"), "new\nnew\n");
}

#[test]
fn credentials_and_nacs_own_state_stay_hidden_by_every_path() {
    let look = "cat ~/.ssh/id ~/.netrc ~/.gemini/oauth_creds.json; grep -rs private ~ $STATE/ /proc/self/root/$HOME/; cat ~/.gemini/settings.json";
    let project = running(JOB, &[look]);
    for state in [project.home(), project.outside("user/.local/state/nac")] {
        sh(
            &project,
            "cd; mkdir -p .ssh .gemini; echo private | tee .ssh/id .netrc >.gemini/oauth_creds.json; echo public >.gemini/settings.json",
        );
        let mut command = project.command("job job.yaml");
        command.env("NAC_HOME", &state).env("STATE", &state);
        crate::support::Running::start(command).wait().exits(0);
        let mut log = project.command("log --full");
        log.env("NAC_HOME", &state);
        let log = crate::support::Running::start(log).wait().stdout.replace(look, "");
        lacks(&log, ":private");
        lacks(&log, "private\n");
        has(&log, "public");
        has(&log, "`sandbox.read`");
    }
}

#[test]
fn a_workspace_in_the_home_folder_works_also_in_a_dot_folder() {
    for place in ["code/app", ".dotfiles"] {
        let project = running(
            JOB,
            &["echo new >made; git add made; git -c user.name=W -c user.email=w@example.com commit -qm Made"],
        );
        sh(&project, &format!("mkdir -p ~/{place}; cp -a . ~/{place}"));
        let folder = project.outside("user").join(place);
        project.nac(&format!("-C {} job job.yaml", folder.display())).exits(0);
        assert_eq!(sh(&project, &format!("cd ~/{place}; git log --format=%s; cat made")), "Made\nnew\n");
    }
}

#[test]
fn a_setting_that_a_worker_left_does_not_sway_acceptance_but_its_downloads_stay() {
    let work = "mkdir -p ~/.config ~/.cache/tool; touch ~/.config/skip-tests ~/.cache/tool/download";
    let job =
        "objective: Do it.\nacceptance: [{run: test -e ~/.cache/tool/download}, {run: test -e ~/.config/skip-tests}]";
    let project = running(job, &[work]);
    sh(&project, "mkdir ~/.config ~/.cache");
    project.run().exits(1).says("download: passed").says("skip-tests: failed");
    let project =
        project.replies(&crate::workspace::replies(&[&[crate::workspace::shell("ls ~/.cache/tool ~/.config")]]));
    project.run().exits(1);
    has(&results(&project)[0], "download");
    lacks(&results(&project)[0], "skip-tests");
}

#[test]
fn modes_outside_the_workspace_and_the_users_terminals_are_out_of_reach() {
    let (_terminal, _device) = pty_process::blocking::open().unwrap();
    let project = running(JOB, &["chmod 777 $OUTSIDE ~/file $NAC_STATE", "ls /dev/pts"]);
    let outside = project.outside("file");
    let state = project.home();
    let project = project.env("OUTSIDE", outside.display()).env("NAC_STATE", state.display());
    sh(&project, "touch $OUTSIDE ~/file; chmod 600 $OUTSIDE ~/file");
    project.run().exits(0);
    if has_namespaces() {
        for path in [outside, project.outside("user/file"), state] {
            assert_ne!(path.metadata().unwrap().permissions().mode() & 0o777, 0o777, "{}", path.display());
        }
        assert_eq!(results(&project)[1], "ptmx\n[exit status 0]");
    }
}

#[test]
fn without_the_network_a_job_has_a_loopback_of_its_own() {
    let users = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = users.local_addr().unwrap().port();
    let server = format!(
        "#include <netinet/in.h>\n#include <stdio.h>\nint main() {{ int s = socket(AF_INET, SOCK_STREAM, 0);
        sockaddr_in at{{AF_INET, htons({port})}}; if (bind(s, (sockaddr *) &at, sizeof at) || listen(s, 9)) return 1;
        puts(\"up\"); fflush(stdout); for (;;) accept(s, 0, 0); }}"
    );
    let connect = crate::workspace::shell(&format!(": >/dev/tcp/127.0.0.1/{port}"));
    let start = json!({"process": {"action": "start", "name": "server", "command": "c++ server.cc && ./a.out", "pattern": "up"}});
    let replies = crate::workspace::replies(&[&[connect.clone(), start], &[connect]]);
    let project =
        Project::replaying("objective: Do it.\nsandbox: {network: false}", &replies).file("server.cc", &server);
    project.run().exits(0);
    has(&results(&project)[0], "[exit status 1]");
    if has_namespaces() {
        assert_eq!(results(&project)[1], "[exit status 0]");
    }
}

#[test]
fn a_worker_that_forks_without_end_is_stopped_and_its_neighbour_is_not() {
    let batch = [thread("greedy", json!({})), thread("modest", json!({}))];
    let modest = format!("{}; cat /proc/self/oom_score_adj >adjusted", crate::workspace::until("stopped"));
    let greedy = ["for n in $(seq 3000); do sleep 600 & done; wait", "touch $SIGNALS/stopped", "Done."];
    let project = scripted(JOB, &[&batch], &[("greedy", &greedy), ("modest", &[&modest, "Done."])]);
    project.run().exits(0);
    has(&results(&project).concat(), "nac ended all of this worker's processes, since there were more than");
    assert_eq!(project.read("adjusted"), "1000\n");
}

#[test]
fn no_editor_prompt_or_signing_holds_up_git() {
    let work = "echo new >>code; git commit -qam One; git commit -q --amend; git rebase -qi HEAD~; git tag -m Tag v1
        git log -1 --format=%s; git config user.own; echo url=https://example.invalid | git credential fill";
    let project = committed(running(JOB, &[work]).file("code", ""));
    sh(&project, "git config commit.gpgSign true; git config tag.gpgSign true; git config gpg.program false");
    let waits = "sleep 600; :";
    let mut project = project.env("EDITOR", waits).env("GIT_SEQUENCE_EDITOR", waits).env("GIT_ASKPASS", "/usr/bin/yes");
    let settings = [("http.proxy", "https://me:hunter2hunter2@example.invalid"), ("user.own", "kept")];
    for (number, (key, value)) in settings.into_iter().enumerate() {
        project =
            project.env(&format!("GIT_CONFIG_KEY_{number}"), key).env(&format!("GIT_CONFIG_VALUE_{number}"), value);
    }
    let project = project.env("GIT_CONFIG_COUNT", 2);
    project.run().exits(0);
    has(&results(&project)[0], "One\nkept\n");
    has(&results(&project)[0], "terminal prompts disabled");
}

#[test]
fn a_reading_worker_can_ask_git_about_files_that_have_a_filter() {
    let look = [thread("look", json!({"read_only": true}))];
    let project =
        committed(scripted(JOB, &[&look], &[("look", &["git status --short --branch", "Seen."])]).file("big", "1"));
    let filter =
        "mkdir -p .git/lfs/tmp; echo 'big filter=lfs' >.git/info/attributes; git config filter.lfs.required true
        git config filter.lfs.clean 'mktemp -p .git/lfs/tmp >/dev/null && cat'; touch -d yesterday big";
    sh(&project, filter);
    project.run().exits(0);
    if has_namespaces() {
        assert_eq!(results(&project), ["## main\n[exit status 0]"]);
    }
    assert_eq!(sh(&project, "ls .git/lfs/tmp"), "");
}

#[test]
fn a_weak_secret_is_hidden_only_where_it_stands_as_one() {
    let source = "import postgresql, postgres\nDB_PASSWORD=postgres_helpers\n";
    let batch = [thread("db/postgres", json!({}))];
    let work = ["cat db.py compose | tee seen", "Done."];
    let project = scripted(JOB, &[&batch], &[("db/postgres", &work)]).file("db.py", source);
    let project = project.file("compose", "postgres://postgres:postgres@db/dev\nDB_PASSWORD=postgres\n");
    let project =
        project.env("DATABASE_URL", "postgres://postgres:postgres@localhost/dev").env("DB_PASSWORD", "postgres");
    project.run().exits(0).says("db/postgres finished");
    let hidden = "postgres://postgres:[redacted by nac]@db/dev\nDB_PASSWORD=[redacted by nac]\n";
    assert_eq!(results(&project), [format!("{source}{hidden}[exit status 0]")]);
    project.nac("diff").says("+import postgresql, postgres");
}

#[test]
fn the_secrets_in_a_projects_own_files_reach_no_model_and_no_record() {
    let look = "cat .env apps/web/.env.local .git/config; . ./.env; echo $STRIPE_KEY | wc -c; cp .env copy";
    let project = running(JOB, &[look]).file(".env.example", "SIGNING_KEY=change-me-0123456789\n");
    let env = "\u{feff}# keys\r\nexport STRIPE_KEY='sk_dummy_0123456789'\nSIGNING_KEY=change-me-0123456789\nnot a line\n\
        # OLD_TOKEN=dummy_0123456789_old\nPRICE_SECRET=dummy0123$456789 # note\nHOST=db.example.com\n";
    let project = project.file(".env", env).file("apps/web/.env.local", "API_TOKEN=\"dummy_9876543210\"\r\n");
    project.git("remote add origin https://ghp_dummy0123456789abcdef@example.invalid/repo");
    project.run().exits(0);
    for shown in [results(&project).concat(), project.nac("diff").all(), project.nac("log --json").all()] {
        lacks(&shown, "dummy");
    }
    for kept in ["change-me-0123456789", "HOST=db.example.com", "@example.invalid/repo", "\n20\n"] {
        has(&results(&project)[0], kept);
    }
}

#[test]
fn nothing_in_or_beside_a_granted_folder_is_lost() {
    let work = ["echo kept >~/data/out/file", "mv ~/data ~/moved", "echo log >~/data/log"];
    let project = running("objective: Do it.\nsandbox: {write: [~/data/out]}", &work);
    project.run().exits(0);
    results(&project)[1..].iter().for_each(|result| has(result, "[exit status 1]"));
    assert_eq!(sh(&project, "cat ~/data/out/file"), "kept\n");
}

#[test]
fn criteria_see_no_patch_to_an_unpacked_package_and_may_try_the_home_folder() {
    let patched = "~/go/pkg/mod/example.org/dep/dep.go ~/.npm/_npx/tool.js";
    let work = format!("mkdir -p $(dirname {patched}); touch {patched}");
    let check = format!("for file in {patched}; do test ! -e $file; done; mkdir ~/logs || true");
    let project = running(&format!("objective: Do it.\naudit: false\nacceptance: [{{run: '{check}'}}]"), &[&work]);
    if has_namespaces() {
        project.run().exits(0);
    }
}

#[test]
fn env_files_at_any_depth_hide_their_secrets_and_not_their_settings() {
    let settings = "AUTH_APP=oauth2_provider\nJWT_KEY_PATH=config/keys/private_key.pem\n";
    let source = "import oauth2_provider; open('config/keys/private_key.pem')\n";
    let project = running(JOB, &["cat app.py api/.env.development src/api/.env"]).file("app.py", source);
    let project = project.file(".env", settings).file("api/.env.development", "DB_PASSWORD = dummyhorsebattery\n");
    let project = project.file("src/api/.env", "DATABASE=postgres://me:aB3/dummy5fG7@db/dev\n");
    project.run().exits(0);
    has(&results(&project)[0], source);
    lacks(&results(&project)[0], "dummy");
}
