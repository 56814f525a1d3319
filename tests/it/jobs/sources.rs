//! Sharing templates through git.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{Project, has, lacks};

const TEMPLATE: &str = "description: Greets.\nparams: {who: {default: you}}\nobjective: Greet {{ who }}.\n\
    acceptance: [{run: echo ran >> ran.txt}, {lua: polite}]\nscripts: ../lua/polite.lua\nskills: manners\nsandbox: {env: TEAM_TOKEN}\n";

fn plugin(word: &str) -> String {
    format!("nac.check('polite', function() return false, '{word}' .. require('./mark') end)\n")
}

fn commit(project: &Project) {
    project.git("add --all");
    project.git("commit -q -m change");
}

/// A repository of templates, and its address.
fn source() -> (Project, String) {
    let source = Project::new()
        .file("jobs/greet.yaml", TEMPLATE)
        .file("lua/polite.lua", &plugin("hello"))
        .file("lua/mark.lua", "return '!'")
        .file("skills/manners/SKILL.md", "---\ndescription: Be kind.\n---\nSay please.");
    commit(&source);
    let address = source.workspace().display().to_string();
    (source, address)
}

#[test]
fn two_clones_share_a_template_its_update_and_each_their_own_approval() {
    let (source, address) = source();
    let first = Project::new();
    let second = Project::new();
    let added = first.nac(&format!("template add {address}@main")).exits(0).says("Not approved");
    added.says("runs: echo ran >> ran.txt").says("sandbox.env: TEAM_TOKEN").says("| nac.check('polite'");
    first.nac("verify greet").exits(2).says("not approved");
    first.nac("template approve").exits(2);
    assert!(!first.path("ran.txt").exists());
    first.nac("template approve --yes").exits(0);
    first.nac("verify greet").exits(1).says("hello!");
    first.git("add .nac");
    first.git("commit -q -m pin");

    // The source moves on, and the teammate still gets the pinned bytes.
    source.write("lua/polite.lua", &plugin("good day"));
    commit(&source);
    let pull = format!("pull -q {} main", first.workspace().display());
    second.git(&pull);
    second.nac("verify greet").exits(2).says("not approved");
    second.nac("verify greet --approve").exits(1).says("hello!");
    second.nac("template ls").exits(0).says("greet (source)  Greets.").says("who (string");

    let updated = first.nac("template update").exits(0).says("Moved `work`").says("Not approved");
    has(&updated.stdout, &format!("-{}+{}", plugin("hello"), plugin("good day")));
    first.nac("verify greet").exits(2);
    first.nac("template update --yes").exits(0).says("up to date");
    first.git("commit -q -a -m update");
    second.git(&pull);
    second.nac("verify greet").exits(2).says("not approved");

    drop(source);
    second.nac("verify greet --approve").exits(1).says("good day!");
}

#[test]
fn a_source_that_is_out_of_reach_holds_up_only_its_own_templates() {
    let (source, address) = source();
    let project = Project::new();
    project.nac(&format!("template add {address}")).exits(0);
    drop(source);
    std::fs::remove_dir_all(project.home().join("sources")).unwrap();
    project.nac("validate greet").exits(2).says("cannot fetch");
    project.nac("validate laundry-list -p items=a -p test=true").exits(0);
    project.nac("template ls").exits(0).says("Not listed: greet").says("laundry-list");
}

#[test]
fn a_tag_or_a_short_commit_can_be_pinned_and_a_false_lock_is_refused() {
    let (source, address) = source();
    let project = Project::new();
    let old = source.git("rev-parse HEAD");
    source.git("tag -a v1 -m one");
    source.write("more.md", "");
    commit(&source);
    for reference in ["v1", &old[..9]] {
        project.nac(&format!("template add file://{address}@{reference}")).exits(0);
        has(&project.read(".nac/templates.lock"), old.trim());
    }
    let lock = project.read(".nac/templates.lock").replace(old.trim(), source.git("rev-parse HEAD").trim());
    Project::new().file(".nac/templates.lock", &lock).nac("verify greet --approve").exits(2).says("is not what");
}

#[test]
fn an_address_is_never_an_option_or_a_stored_password() {
    let (_source, address) = source();
    let project = Project::new();
    for bad in [
        "--upload-pack=touch ran",
        "ext::touch ran",
        &format!("{address}@--upload-pack=touch ran"),
        &format!("{address}@gone"),
    ] {
        project.nac(&format!("template add -- '{bad}'")).exits(2);
    }
    project.nac("template add file://me:hunter2@/nowhere.git").exits(2).says("password").never_says("hunter2");
    assert!(!project.path("ran").exists() && !project.path(".nac/templates.lock").exists());
}

#[test]
fn a_source_runs_no_hook_and_reaches_no_file_outside_itself() {
    let (source, address) = source();
    let project = Project::new().file("secret.md", "private words");
    let secret = project.path("secret.md");
    source.write("jobs/linked.yaml", "objective: a\nprompts: {worker: link.md}");
    source.write("jobs/direct.yaml", &format!("objective: a\nprompts: {{worker: {}}}", secret.display()));
    symlink(&secret, source.path("jobs/link.md")).unwrap();
    commit(&source);
    for hook in ["post-checkout", "reference-transaction"] {
        let path = format!(".git/hooks/{hook}");
        source.write(&path, &format!("#!/bin/sh\ntouch {}", project.path("ran").display()));
        std::fs::set_permissions(source.path(&path), std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    project.nac(&format!("template add {address} --yes")).exits(0);
    lacks(&project.nac("validate linked --prompts").exits(2).says("no file").all(), "private words");
    project.nac("validate direct --prompts").exits(2).says("outside the template's source");
    assert!(!project.path("ran").exists());
}
