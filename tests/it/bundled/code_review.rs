use serde_json::{Value, json};

use super::{dispatch, running, verdict};
use crate::support::{Project, Ran};

const FINDING: &str = "1. **major** `mean.py:2` divides by zero for an empty list.";

/// Two reviews, of which one tries to fix the code, dispatched by `batch`; and then `answer`.
fn review(batch: Value, answer: &str) -> (Project, Ran) {
    let replies = json!({
        "orchestrator": [batch, answer],
        "threads": {"review/1": [FINDING], "review/2": running("echo fixed > mean.py"), "synthesis": [answer]},
        "auditors": {"findings are real": verdict(true)},
    });
    let project = Project::new().file("mean.py", "def mean(xs):\n    return sum(xs) / len(xs)\n");
    let project = project.replies(&replies.to_string());
    let ran = project.nac("job code-review -p reviewers=2");
    (project, ran)
}

fn all_three() -> Value {
    dispatch(&["review/1", "review/2", "synthesis"])
}

#[test]
fn a_merged_review_is_printed_and_nothing_changes() {
    let answer = format!("{FINDING}\n\nVerdict: request changes");
    let (project, ran) = review(all_three(), &answer);
    assert_eq!(ran.exits(0).stdout.trim(), answer);
    assert!(project.read("mean.py").starts_with("def"));
}

#[test]
fn a_review_may_find_nothing() {
    review(all_three(), "No findings in mean.py.\n\n**Verdict: approve**\n").1.exits(0);
}

#[test]
fn places_must_exist_and_the_verdict_must_fit() {
    let answer = "- **Blocker** `mean.py:3` is wrong.\n### **minor** `gone.py:1`\n**minor**: naming\nVerdict: approve";
    let ran = review(all_three(), answer).1.exits(1).says("no line 3 in mean.py").says("no line 1 in gone.py");
    ran.says("names no `path:line`").says("must be \"Verdict: request changes\"");
}

#[test]
fn a_synthesis_needs_every_review_and_each_made_alone() {
    let mut copying = all_three();
    copying["calls"][1]["thread"]["threads"] = json!(["review/1"]);
    for batch in [dispatch(&["review/1", "synthesis"]), dispatch(&["review/1", "review/2"]), copying] {
        review(batch, "Verdict: approve").1.exits(1).says("independent reviews were merged: failed");
    }
}
