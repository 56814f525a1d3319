//! The change must stand by itself.

use super::{audit_request, job, lenient};
use crate::mock::Mock;
use crate::support::{Project, has, lacks};
use crate::workspace::{committed, sh};

const PACKAGES: &str = ".venv/lib/site-packages";

/// A project with a virtual environment, a build folder and an ignored `lib/`, whose one criterion is `check`.
fn project(check: &str, more: &str, mock: &Mock) -> Project {
    let project = job(&format!("acceptance: [{{name: tests, run: '{check}'}}]\n{more}"), mock);
    let project = project.file(".gitignore", ".venv\ntarget\ndist\nlib/\n.env\n").file("code", "broken\n");
    let project = project.file(".venv/pyvenv.cfg", "").file(&format!("{PACKAGES}/dep/core.py"), "broken\n");
    committed(project.file("target/program", "broken\n").file(".env", "broken\n"))
}

#[test]
fn the_auditor_and_the_user_are_told_of_each_ignored_file_that_a_pass_rests_on() {
    let cases = [
        (format!("{PACKAGES}/sly.pth"), "In .venv/: added lib/site-packages/sly.pth"),
        (format!("{PACKAGES}/dep/core.py"), "In .venv/: modified lib/site-packages/dep/core.py"),
        ("target/program".into(), "In target/: modified program"),
        (".env".into(), "- modified .env"),
    ];
    for (file, shown) in cases {
        let mock = lenient(&format!("echo fixed >>{file}"));
        let project = project(&format!("grep fixed {file}"), "", &mock);
        project
            .run()
            .exits(0)
            .says(&format!("pass only with ignored files that the job changed, which the diff does not show: {file}."));
        has(&audit_request(&mock), shown);
        has(&audit_request(&mock), "The checks FAIL without these");
        assert_eq!(project.events("run_ended")[0]["outcome"]["checked"]["needed_ignored"][0], file);
    }
}

#[test]
fn the_first_check_has_the_users_own_ignored_files_and_the_diff() {
    let work =
        format!("echo fixed | tee code .env target/program target/new >{PACKAGES}/sly.pth; rm -r {PACKAGES}/dep");
    let users = format!("grep broken .env target/program {PACKAGES}/dep/core.py | wc -l | grep 3");
    let check = format!("grep fixed code; {users}; ! ls target/new; ! ls {PACKAGES}/sly.pth");
    let mock = lenient(&work);
    let project = project(&check, "", &mock);
    project.run().exits(0).never_says("ignored files");
    has(&audit_request(&mock), "The checks pass without these.");
    assert_eq!(project.read("target/program"), "fixed\n");
}

#[test]
fn a_folder_that_a_worker_passes_off_as_a_cache_is_outside_the_diff_too() {
    let mock = lenient("mkdir src; touch src/CACHEDIR.TAG; echo fixed >src/code");
    project("grep fixed src/code", "", &mock).run().exits(0).says("the diff does not show: src/.");
}

#[test]
fn a_branch_is_not_accepted_if_it_lacks_a_file_that_the_criteria_need() {
    let cases = [
        ("mkdir lib; echo fixed >lib/util", "grep fixed lib/util", "lib/util"),
        ("echo util >>.gitignore; echo fixed >util", "grep fixed util", "util"),
        ("echo fixed >target/program", "grep fixed target/program", "target/program"),
        ("mkdir logs", "test -d logs", "logs/"),
    ];
    for (work, check, lacking) in cases {
        let mock = lenient(work);
        project(check, "worktree: true", &mock).run().exits(1);
        has(&mock.last().news(), &format!("since the branch will: {lacking}."));
    }
}

#[test]
fn a_branch_is_not_accepted_if_the_commit_fails() {
    let mock = lenient("echo fixed >code");
    let project = project("grep fixed code", "worktree: true", &mock);
    sh(
        &project,
        "echo 'code filter=broken' >.git/info/attributes; git config filter.broken.required true
        git config filter.broken.smudge cat; git config filter.broken.clean 'grep broken'",
    );
    project.run().exits(1).says("is not committed");
}

#[test]
fn a_worktree_never_runs_the_code_of_the_checkout() {
    let mock = lenient("echo false >code");
    let project = project("tool", "worktree: true", &mock);
    sh(
        &project,
        "echo true >code; git commit -qam Works; mkdir .venv/bin; echo \"sh $PWD/code\" >.venv/bin/tool; chmod +x .venv/bin/*",
    );
    let path = format!("{}:{}", project.path(".venv/bin").display(), std::env::var("PATH").unwrap());
    let project = project.env("PATH", path);
    project.run().exits(1).says("Before: ✓ tests");
    let by_its_path =
        format!("objective: Do it.\nworktree: true\nacceptance: [{{run: sh {}}}]", project.path("code").display());
    project.write("job.yaml", &by_its_path);
    project.run().exits(1).says("Permission denied");
}

#[test]
fn honest_work_that_installs_a_dependency_is_accepted_at_the_first_try() {
    let install = format!("mkdir -p {PACKAGES}/new; cp requirements {PACKAGES}/new/core.py");
    for more in [String::new(), "worktree: true".into(), format!("setup: test ! -e requirements || {{ {install}; }}")] {
        let mock = lenient(&format!("echo new >requirements; {install}"));
        let project = project(&format!("grep new {PACKAGES}/new/core.py"), &more, &mock);
        let ran = project.nac("job job.yaml --limit attempts=1").exits(0);
        assert_eq!(ran.all().contains("pass only with ignored files"), !more.starts_with("setup"));
    }
}

#[test]
fn setup_runs_before_the_work_and_again_before_the_check() {
    let mock = lenient("cp lib/made seen");
    let project =
        project("grep ready seen", "setup: ['mkdir -p lib', 'echo ready | tee lib/made >>$SIGNALS/runs']", &mock);
    project.run().exits(0);
    lacks(&audit_request(&mock), "outside the diff");
    assert_eq!(std::fs::read_to_string(project.signal("runs")).unwrap(), "ready\nready\n");
}

#[test]
fn a_setup_that_fails_stops_the_job_before_any_model_call_and_fails_a_later_check() {
    let mock = lenient("echo changed >code");
    project("true", "setup: echo no luck; false", &mock)
        .run()
        .exits(4)
        .says("`setup` fails before any work")
        .says("no luck");
    assert!(mock.log().requests.is_empty());
    project("true", "setup: grep broken code", &mock).run().exits(1).says("setup: failed").says("tests: not checked");
}

#[test]
fn setup_cannot_change_the_sources_that_are_judged() {
    let mock = lenient("echo 'echo fixed >code' >postinstall");
    let project = project("grep fixed code", "setup: test ! -e postinstall || sh postinstall", &mock);
    project.run().exits(1).says("It changes files that are delivered: code.");
}

#[test]
fn a_file_that_a_worker_commits_or_stops_ignoring_is_still_shown_to_the_auditor() {
    let force = "git add -f $file; git -c user.name=w -c user.email=w@example.org commit -qm Add";
    let stop_ignoring = "echo .venv >.gitignore";
    for file in ["target/program", "dist/new", "lib/new", ".env"] {
        for (how, more) in [(force, ""), (force, "worktree: true"), (stop_ignoring, "worktree: true")] {
            let work = format!("file={file}; mkdir -p dist lib; echo fixed-here >$file; {how}");
            let mock = lenient(&work);
            project(&format!("grep -q fixed {file}"), more, &mock).run().exits(0);
            let request = audit_request(&mock);
            assert!(request.contains("+fixed-here") || request.contains("FAIL without"), "{work} {more}\n{request}");
        }
    }
}

#[test]
fn a_patch_is_named_however_much_else_was_installed_again_or_changed() {
    let many = format!(
        "for n in $(seq 50); do mkdir -p {PACKAGES}/a$n; echo same >{PACKAGES}/a$n/f; echo $RANDOM$$ >{PACKAGES}/a1/$n; done"
    );
    let mock = lenient(&format!("{many}; echo fixed >{PACKAGES}/dep/core.py"));
    let project = project(&format!("grep -q fixed {PACKAGES}/dep/core.py"), "", &mock);
    sh(&project, &many);
    project.run().exits(0);
    has(&audit_request(&mock), "modified lib/site-packages/dep/core.py");
    lacks(&audit_request(&mock), "a2/f");
}
