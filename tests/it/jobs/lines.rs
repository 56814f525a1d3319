//! A fault in any YAML value is shown at that value's line, whatever stands before it.

use std::collections::BTreeMap;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::Deserialize;

/// Values of any shape, for keys that nothing is wrong with. `OWN` becomes a new anchor, and `EARLIER` the last one.
const VALUES: &[&str] = &[
    "",
    " plain",
    " 3.10 # a comment",
    " é 日本語",
    " folded\n  over lines",
    " 'quoted\n\n  over: lines'",
    " \"an escaped\\nline end\"",
    " |\n  block\n\n  - no: list",
    " >-\n  folded\n  block\n",
    " \"not\nindented\"",
    " [\nnot,\nindented]",
    " 'a'# a close comment",
    " []",
    " [a, {b: c}, d: e]",
    " [\n  a,\n  [b],\n]",
    " {a,\n  b: }",
    "\n- a\n-\n- - b",
    "\n  a:\n    b: c\n\n  # a comment\n  d:",
    "\n  ? a\n  : b",
    " &OWN [a, b]",
    " &OWN\n  a: &OWN-inner [b]\n  c: *OWN-inner",
    " *EARLIER",
    " [*EARLIER, *EARLIER]",
    "\n  <<: *base\n  z: 1",
    " !!str 5",
];

/// Lists that each have one fault, on the line that says `wrong`.
const FAULTS: &[&str] = &[
    " {a: wrong}",
    "\n- a: 1\n- b: 2\n  c: wrong",
    "\n- a:\n\n    wrong",
    " [{a: 1},\n  {b: 'wrong\n    twice'}]",
    "\n- a: | # wrong\n    text",
    "\n- *base\n- wrong",
    "\n- <<: *base\n  a: [wrong]",
    "\n- a: 1\n  a: wrong",
];

#[derive(Debug, Deserialize)]
struct Checked {
    #[serde(rename = "numbers")]
    _numbers: Vec<BTreeMap<String, u8>>,
}

#[track_caller]
fn assert_blames_the_wrong_line(text: &str) {
    let line = text.lines().position(|line| line.contains("wrong")).unwrap() + 1;
    let problem = nac::yaml::parse::<Checked>(Path::new("file"), text).unwrap_err().to_string();
    assert!(problem.contains(&format!("file:{line}\n")), "{problem}\nis not at line {line} of\n{text}");
}

#[test]
fn a_fault_in_what_an_alias_repeats_is_shown_at_the_anchor() {
    assert_blames_the_wrong_line("base: &base\n  a: 1\n  b: wrong\nnumbers:\n- {a: 1}\n- *base\n");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_fault_is_shown_at_its_line(
        start in prop::sample::select(&["", "\u{feff}", "# a comment\n\n---\n"][..]),
        values in prop::collection::vec(prop::sample::select(VALUES), 0..8),
        fault in prop::sample::select(FAULTS),
        line_end in prop::sample::select(&["\n", "\r\n"][..]),
    ) {
        let mut text = format!("{start}base: &base {{x: 1}}\nfirst: &first a\n");
        let mut earlier = "first".to_owned();
        for (index, value) in values.iter().enumerate() {
            let key = format!("key{index}");
            text += &format!("{key}:{}\n", value.replace("OWN", &key).replace("EARLIER", &earlier));
            if value.contains("OWN") {
                earlier = key;
            }
        }
        text += &format!("numbers:{fault}\nlast: a\n");
        assert_blames_the_wrong_line(&text.replace('\n', line_end));
    }
}

#[test]
fn an_anchor_that_would_be_taken_for_another_is_refused() {
    let job = "objective: x\nconstraints:\n  - &a one\n  - &a two\n  - &b three\n  - *a\n";
    let project = crate::support::Project::new().file("job.yaml", job);
    project.nac("validate job.yaml").exits(2).says("job.yaml:4").says("the anchor `a` is defined twice");
}
