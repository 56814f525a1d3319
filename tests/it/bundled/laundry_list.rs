use serde_json::json;

use super::{dispatch, running, verdict};
use crate::support::{Project, Ran};

const ODD: &str = "Quote \"$(touch ran)\" and {{ this }}: as is";

/// Two items, of which the first is done by `command`, and the second is or is not done.
fn work_through(command: &str, second_is_done: bool) -> Ran {
    let replies = json!({
        "orchestrator": [dispatch(&["greeting", "quote"]), "Both are done."],
        "threads": {"greeting": running(command), "quote": ["Done."]},
        "auditors": {"Fix the greeting": verdict(true), ODD: verdict(second_is_done), "nothing else changed": verdict(true)},
    });
    let project = Project::new().file("greeting", "helo\n").replies(&replies.to_string());
    let items = format!("-p items='Fix the greeting' -p items='{ODD}'");
    let ran = project.nac(&format!("job laundry-list {items} -p test='grep -q hello greeting'"));
    assert!(!project.path("ran").exists());
    ran
}

#[test]
fn each_item_is_judged_on_its_own() {
    work_through("echo hello > greeting", true).exits(0).says(&format!("{ODD}: passed"));
    let ran = work_through("echo hello > greeting", false).exits(1);
    ran.says("Fix the greeting: passed").says(&format!("{ODD}: failed"));
}

#[test]
fn the_tests_must_pass() {
    work_through("echo hullo > greeting", true).exits(1).says("tests pass: failed");
}
