//! Each of the six hooks: what it changes, and that it fails closed.

use serde_json::json;

use super::{last_of_a_worker, plugin, results, run, trial, worker, workers};
use crate::mock::{Format, say};
use crate::support::{has, lacks};

#[test]
fn prompt_hooks_run_in_order_with_the_policys_last() {
    let mock = worker(&[]);
    let appending = |word: &str| {
        format!("nac.on('prompt', function(p) return {{ text = p.text .. ' {word}:' .. (p.thread or p.role) }} end)\n")
    };
    let project = plugin(&(appending("one") + &appending("two"))).model(Format::Chat, &mock);
    project.file(".nac/policy.yaml", "scripts: [last.lua]").file(".nac/last.lua", &appending("policy")).run().exits(0);
    has(&last_of_a_worker(&mock).text(), "one:a two:a policy:a");
    has(&mock.last().text(), "one:orchestrator two:orchestrator policy:orchestrator");
}

#[test]
fn custom_tools_go_to_workers_only() {
    let mock = worker(&[]);
    run(&trial("return 1"), &mock);
    assert!(last_of_a_worker(&mock).offers("try") && !mock.last().offers("try"));
}

#[test]
fn a_dispatch_hook_changes_fields() {
    let mock = worker(&[("shell", json!({"command": "touch made"}))]);
    let script = "nac.on('dispatch', function(d)
        return { action = d.action .. ' With ' .. #d.threads .. ' sources.', read_only = true, skills = {} }
    end)";
    assert!(!run(script, &mock).path("made").exists());
    has(&last_of_a_worker(&mock).text(), "Act. With 0 sources.");
}

#[test]
fn a_dispatch_that_is_denied_or_whose_hook_crashes_starts_no_worker() {
    for (body, told) in [("return { deny = 'Not on Fridays.' }", "Not on Fridays."), ("error('broke')", "broke")] {
        let mock = worker(&[]);
        run(&format!("nac.on('dispatch', function() {body} end)"), &mock);
        has(&mock.last().news(), told);
        assert!(mock.log().requests.iter().all(|seen| seen.offers("thread")));
    }
}

#[test]
fn a_tool_call_hook_denies_or_rewrites_and_a_tool_result_hook_edits() {
    let mock = worker(&[("shell", json!({"command": "touch made"})), ("shell", json!({"command": "echo old"}))]);
    let script = "
        nac.on('tool_call', function(call)
            if call.args.command:find('touch') then return { deny = 'No touching in ' .. call.thread } end
            call.args.command = 'echo new'
            return call
        end)
        nac.on('tool_result', function(result) return { text = result.text:upper() .. result.args.command } end)";
    assert!(!run(script, &mock).path("made").exists());
    has(&results(&mock)[0], "No touching in a");
    has(&results(&mock)[1], "NEW");
    has(&results(&mock)[1], "echo new");
}

#[test]
fn a_guard_that_goes_wrong_in_any_way_denies() {
    for (body, told) in [
        ("return call.args.missing.field", "plugin.lua:1: attempt to index nil"),
        ("return { denied = 'no' }", "unknown field `denied`; did you mean `deny`?"),
        ("if call.tol == 'shell' then return { deny = 'no' } end", "no field `tol`; did you mean `tool`?"),
        ("return false", "return nothing, or a table with any of deny, args"),
        ("return { tool = 'read' }", "a new `tool`, which it cannot change"),
        ("return { deny = true }", "does not allow this"),
    ] {
        let mock = worker(&[("shell", json!({"command": "touch made"}))]);
        assert!(!run(&format!("nac.on('tool_call', function(call) {body} end)"), &mock).path("made").exists());
        has(&results(&mock)[0], told);
    }
}

#[test]
fn a_result_whose_hook_crashes_is_withheld() {
    let mock = worker(&[("shell", json!({"command": "echo private | tr a-z A-Z"}))]);
    run("nac.on('tool_result', function() error('broke') end)", &mock);
    lacks(&results(&mock)[0], "PRIVATE");
}

#[test]
fn an_episode_hook_sends_the_worker_back_and_edits_the_text() {
    let write = crate::mock::call("write", json!({"path": "a.txt", "content": "a"}));
    let mock = workers(&[json!({"name": "a", "action": "Act."})], vec![write, say("Done."), say("Verified.  \n")]);
    let script = "nac.on('episode', function(episode)
        if not episode.text:find('Verified') then return { retry = 'Say how you verified it.' } end
        return { text = episode.text:gsub('%s+$', '') .. ' ' .. episode.evidence.files[1].path }
    end)";
    assert_eq!(run(script, &mock).entries("a")[0]["episode"], "Verified. a.txt");
    has(&last_of_a_worker(&mock).news(), "Say how you verified it.");
}

#[test]
fn an_episode_hook_that_crashes_or_is_never_content_commits_no_finished_episode() {
    for body in ["error('broke')", "return { retry = 'Again.' }"] {
        let project = run(&format!("nac.on('episode', function() {body} end)"), &worker(&[]));
        assert_ne!(project.entries("a")[0]["ending"], "finished");
        has(&project.nac("log --json").stdout, "Handed off.");
    }
}

#[test]
fn a_finish_hook_sees_the_outcome_and_cannot_change_it() {
    let script = "nac.on('finish', function(outcome)
        nac.fs.write('outcome.txt', outcome.status .. ' ' .. outcome.answer .. ' ' .. #outcome.criteria)
        error('broke at the end')
    end)";
    let mock = worker(&[]);
    let project = plugin(script).model(Format::Chat, &mock);
    project.run().exits(0).says("broke at the end");
    assert_eq!(project.read("outcome.txt"), "finished Done. 0");
}

#[test]
fn a_jobs_script_cannot_disarm_a_policys() {
    for script in ["nac.on = function() end", "string.find = nil", "require('guard').setup = function() end"] {
        plugin(script).file(".nac/policy.yaml", "scripts: [guard]").nac("verify job.yaml").exits(2).says("readonly");
    }
}
