//! `nac report`.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::json;

use crate::support::{Project, has, lacks};

/// Tries each way out of a code span, a fence and a script element. Every line of it has `EVIL`.
const HOSTILE: &str =
    "EVIL ` `` @EVIL\n```\n# EVIL\n````\n~~~\n![EVIL](/x.png)\r```\r</details></script><img src=EVIL><!--";

fn hostile_session() -> Project {
    let job = json!({
        "name": HOSTILE,
        "objective": HOSTILE,
        "constraints": [HOSTILE],
        "acceptance": [{"name": "EVIL ` [x](y)", "run": "cat said; false"}, {"name": "trivial", "run": "true"}],
    });
    let thread = |name: &str, after: &[&str]| json!({"thread": {"name": name, "action": HOSTILE, "threads": after}});
    let write = |path: &str| json!({"write": {"path": path, "content": HOSTILE}});
    let replies = json!({
        "orchestrator": [{"calls": [thread("@EVIL", &[]), thread("broken", &[]), thread("next", &["broken"])]}, HOSTILE],
        "threads": {"@EVIL": [{"calls": [write("said"), write("EVIL`[x](y).md")]}, format!("{HOSTILE}\n{}", "`".repeat(300))]},
    });
    let project = Project::replaying(&job.to_string(), &replies.to_string());
    project.run().exits(1);
    project
}

#[test]
fn markdown_tells_how_it_went_and_keeps_outside_text_in_code() {
    let report = hostile_session().nac("report --markdown").exits(0).stdout;
    for line in [
        ": not accepted\n",
        "✅ `trivial` passed, as it did before any work",
        "- `next`, batch 1, after `broken`: **skipped**, `` its source `broken` did not finish",
        "- `said` +",
        "### Answer (model-written)",
    ] {
        has(&report, line);
    }
    let mut is_in_fence = false;
    for event in Parser::new_ext(&report, Options::all()) {
        match event {
            Event::Start(Tag::CodeBlock(_)) | Event::End(TagEnd::CodeBlock) => is_in_fence = !is_in_fence,
            Event::Start(Tag::Link { .. } | Tag::Image { .. }) => panic!("a link or image in:\n{report}"),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) if !is_in_fence => lacks(&text, "EVIL"),
            _ => {}
        }
    }
}

#[test]
fn html_is_one_file_whose_data_cannot_end_its_element() {
    let project = hostile_session();
    project.nac("report -o out.html").exits(0).says("Wrote out.html");
    let html = project.read("out.html");
    assert_eq!(html.matches("</script>").count(), 2);
    has(&html, "default-src 'none'");
    ["<img", "connect-src", " src=\"", "<!--"].iter().for_each(|part| lacks(&html, part));
    project.nac("report -o out.MD").exits(0);
    assert!(project.read("out.MD").starts_with("## "));
}

#[test]
fn markdown_of_a_large_session_fits_a_pull_request_and_names_what_failed() {
    let names: Vec<_> = (0..400).map(|number| format!("thread/{number}")).collect();
    let calls: Vec<_> = names.iter().map(|name| json!({"thread": {"name": name, "action": "Work."}})).collect();
    let threads: serde_json::Map<_, _> =
        names[..399].iter().map(|name| (name.clone(), json!(["word ".repeat(200)]))).collect();
    let replies = json!({"orchestrator": [{"calls": calls}, "word ".repeat(20_000)], "threads": threads});
    let project = Project::replaying("objective: Work.", &replies.to_string());
    project.run().exits(0);
    let report =
        project.nac("report --markdown").exits(0).says("- `thread/399`, batch 1: **failed**").says("more, which");
    assert!(report.stdout.len() < 65_536);
}
