//! A script that runs away costs one tool error, and nobody else anything.

use serde_json::json;

use super::{attempt, plugin, results, run, trial, worker};
use crate::mock::{Format, Mock, call, calls, say};
use crate::support::{eventually, has};

const OUT_OF_TIME: &str = "more than 5 s of CPU";

#[test]
fn an_endless_loop_inside_pcall_costs_one_error() {
    let script = trial(
        "if nac.state.get('ran') then return 'fine' end
        nac.state.set('ran', true)
        while true do pcall(function() while true do end end) end",
    );
    let mock = worker(&[("try", json!({})), ("try", json!({}))]);
    run(&script, &mock);
    has(&results(&mock)[0], OUT_OF_TIME);
    has(&results(&mock)[0], "plugin.lua:4");
    assert_eq!(results(&mock)[1], "fine");
}

#[test]
fn a_runaway_pattern_is_stopped() {
    attempt("return ('a'):rep(100):find(('a*'):rep(30) .. 'b')").exits(1).says(OUT_OF_TIME);
}

#[test]
fn a_built_in_that_cannot_be_stopped_is_given_up() {
    let body = "local huge = ('a'):rep(2^24)
        local list = table.create(2^20, huge .. 'a')
        for at = 1, #list, 2 do list[at] = huge end
        table.sort(list)";
    attempt(body).exits(1).says(OUT_OF_TIME);
}

#[test]
fn an_endless_top_level_is_a_mistake_at_load() {
    plugin("local n = 0\nwhile true do n += 1 end")
        .nac("verify job.yaml")
        .exits(2)
        .says(OUT_OF_TIME)
        .says("plugin.lua:2");
}

#[test]
fn a_huge_plain_search_takes_linear_time() {
    let body = "local text, needle = ('a'):rep(2^24), ('a'):rep(2^22) .. 'b' .. ('a'):rep(9)
        local long = ('xy'):rep(60)
        return { text:find(needle, 1, true) or 'none', text:find(needle) or 'none', #text:split(needle),
            ('..' .. long .. long):find(long, -120) }";
    attempt(body).exits(0).says(r#"["none","none",1,123,242]"#);
}

#[test]
fn a_memory_hog_costs_one_error_even_if_it_keeps_what_it_took() {
    let script = "local kept = {}\n".to_owned()
        + &trial(
            "if nac.state.get('ran') then return #('x'):rep(2^26) end
            nac.state.set('ran', true)
            while true do table.insert(kept, buffer.create(2^24)) end",
        );
    let mock = worker(&[("try", json!({})), ("try", json!({}))]);
    run(&script, &mock);
    has(&results(&mock)[0], "more than 256 MB");
    assert_eq!(results(&mock)[1], "67108864");
}

#[test]
fn endless_recursion_and_tables_without_end_are_errors() {
    attempt("local function f() return 1 + f() end return f()").exits(1).says("stack overflow");
    attempt("local function f() return ('a'):gsub('a', f) end return f()").exits(1).says("stack overflow");
    attempt("local t = {} t.t = t return t").exits(1).says("contains itself");
    attempt("local t = ('x'):rep(2^20) for _ = 1, 40 do t = { t, t } end return t").exits(1).says("over 128 MB");
}

#[test]
fn waiting_on_a_command_is_not_cpu() {
    let body = "nac.exec('sleep 3')
        return (('x'):gsub('x', function() return nac.exec('sleep 9; echo waited').stdout end))";
    attempt(body).exits(0).says("waited");
}

#[test]
fn spinning_scripts_hold_up_no_other_worker() {
    // With one async thread, the free worker could do nothing until a script that ran on it had been stopped.
    let mock = Mock::start(Format::Chat, |seen| match (seen.offers("thread"), seen.turn()) {
        (true, 0) => {
            calls("thread", ["spin", "free"].map(|name| json!({"name": name, "action": format!("{name}!")}))).into()
        }
        (false, 0) if seen.text().contains("spin!") => call("try", json!({})).into(),
        (false, 0) => call("shell", json!({"command": "until [ -e $SIGNALS/spinning ]; do sleep 0.01; done"})).into(),
        _ => say("Done.").into(),
    });
    let project = plugin(&trial("nac.exec('touch $SIGNALS/spinning') while true do end")).model(Format::Chat, &mock);
    let project = project.env("TOKIO_WORKER_THREADS", 1);
    project.run().exits(0);
    let ended = project.events("tool_ended");
    assert_eq!([&ended[0]["tool"], &ended[1]["tool"]], ["shell", "try"]);
}

#[test]
fn an_abandoned_call_ends_its_command() {
    let mock = worker(&[("try", json!({}))]);
    let script = trial("while true do pcall(nac.exec, 'touch $SIGNALS/started; sleep 1000') end");
    let project = plugin(&script).model(Format::Chat, &mock);
    let running = project.spawn("job job.yaml");
    project.wait_for("started");
    project.nac("cancel").exits(0);
    running.wait().exits(130);
    eventually("the command to end", || project.processes().is_empty());
}

#[test]
fn a_loop_cannot_flood_the_log() {
    attempt("for n = 1, 5000 do print('line', n) end")
        .exits(0)
        .says("line 1000")
        .never_says("line 1001")
        .says("left out");
}
