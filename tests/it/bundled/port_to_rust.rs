use std::fs;
use std::path::Path;

use serde_json::Value;

use super::one_worker;
use crate::support::{CHECKOUT, Project, Ran, has, lacks};

const SAMPLE: &str = "examples/port-to-rust";

/// The sample inside a Cargo workspace, replayed with the first `old` in its recording changed to `new`.
fn sample(old: &str, new: &str) -> Project {
    let project = Project::new().file("Cargo.toml", "[workspace]\n");
    for folder in ["tally", "cases"] {
        for file in fs::read_dir(Path::new(CHECKOUT).join(SAMPLE).join(folder)).unwrap().flatten() {
            if let Ok(text) = fs::read_to_string(file.path()) {
                project.write(&format!("{SAMPLE}/{folder}/{}", file.file_name().display()), &text);
            }
        }
    }
    project.git("add -A");
    project.git("commit -qm sample");
    let recording = fs::read_to_string(Path::new(CHECKOUT).join(SAMPLE).join("replies.yaml")).unwrap();
    has(&recording, old);
    project.replies(&recording.replacen(old, new, 1))
}

#[test]
fn the_recording_ports_the_sample_also_a_second_time() {
    let project = sample("", "");
    project.nac("job port-to-rust").exits(0).says("same behaviour: passed");
    let diff = project.nac("diff").exits(0).stdout;
    has(&diff, "+++ b/rust-port/src/journal.rs");
    lacks(&diff, "rust-port/target");
    let lines = project.read("rust-port/src/journal.rs").lines().count();
    project.nac("diff --stat").exits(0).says(&format!("+{lines}     -0  rust-port/src/journal.rs\n"));
    project.nac("job port-to-rust").exits(0);
    assert_eq!(project.git("status --short"), "?? rust-port/\n");
}

#[test]
fn a_fault_in_the_recorded_port_that_its_own_tests_miss_is_not_accepted() {
    let ran = sample("DESCRIPTION_WIDTH: usize = 24", "DESCRIPTION_WIDTH: usize = 25").nac("job port-to-rust");
    ran.exits(1).says("tests pass: passed").says("same behaviour: failed").says("$ program register");
}

#[test]
#[ignore = "needs Python 3.10"]
fn the_sample_gives_what_its_cases_expect() {
    let cases = fs::read_to_string(Path::new(CHECKOUT).join(SAMPLE).join("cases/cases.yaml")).unwrap();
    for case in serde_yaml::from_str::<Vec<Value>>(&cases).unwrap() {
        let line = format!("program() {{ python3 -B {SAMPLE}/tally \"$@\"; }}; {}", case["run"].as_str().unwrap());
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &line]).current_dir(CHECKOUT).env("CASES", format!("{SAMPLE}/cases"));
        let ran = Ran::from(shell.output().unwrap()).exits(case["code"].as_i64().unwrap_or(0) as i32);
        assert_eq!(case["stdout"], ran.stdout, "{line}");
    }
}

/// A user's program that doubles a number, and a worker that ports it with `body` and then runs `more`.
fn doubler(body: &str, more: &str) -> Project {
    let command = format!(
        r#"mkdir -p rust-port/src rust-port/cases
printf '[package]\nname = "double"\nedition = "2024"\n[workspace]\n' > rust-port/Cargo.toml
echo 'fn main() {{ let n: i32 = std::env::args().nth(1).map_or(0, |n| n.parse().unwrap_or(0)); {body} }}
#[test] fn builds() {{}}' > rust-port/src/main.rs
{more}"#
    );
    one_worker(Project::new().file("src/double.sh", "echo $(($1 * 2))\n"), &command, &["a whole port"])
}

const RIGHT: &str = r#"println!("{}", n * 2)"#;
const ORIGINAL: &str = "job port-to-rust -p source=src -p original='sh src/double.sh'";

/// A command that writes a case for each of `numbers`, with what the worker would like it to print.
fn writing_cases(numbers: &str) -> String {
    format!(
        r#"for n in {numbers}; do echo "- {{run: program $n, stdout: \"0\\n\"}}"; done > rust-port/cases/cases.yaml"#
    )
}

#[test]
fn without_cases_the_original_decides_what_the_workers_cases_must_print() {
    let cases = writing_cases("$(seq 20)");
    doubler(RIGHT, &cases).nac(ORIGINAL).exits(0);
    doubler(r#"println!("{}", n * 0)"#, &cases).nac(ORIGINAL).exits(1).says("same behaviour: failed");
}

#[test]
fn the_same_case_many_times_is_too_few() {
    doubler(RIGHT, &writing_cases("$(yes 1 | head -20)")).nac(ORIGINAL).exits(1).says("1 different results");
}

#[test]
fn an_original_that_cannot_run_proves_nothing() {
    let ran = doubler(RIGHT, &writing_cases("1")).nac("job port-to-rust -p source=src -p original=no-such-program");
    ran.exits(1).says("the original could not run");
}

#[test]
fn the_users_cases_and_the_original_cannot_be_bent_to_fit_the_port() {
    let cases = "- run: program 2\n  stdout: \"4\\n\"\n- run: program 3\n  stdout: \"6\\n\"\n  code: 7\n";
    let bend = "sed -i /code/d spec/cases.yaml; rm src/double.sh";
    let project = doubler(RIGHT, bend).file("spec/cases.yaml", cases);
    project.nac("job port-to-rust -p source=./src/ -p cases=spec").exits(1).says("exit status 0, expected 7");
    assert_eq!(project.read("spec/cases.yaml"), cases);
    assert!(project.path("src/double.sh").exists());
}

#[test]
fn a_whole_project_is_ported_and_compared_on_the_files_that_it_writes() {
    let cases = "\u{feff}- run: program 4 > $SCRATCH/n && grep -H . $SCRATCH/n\r\n";
    let project = doubler(RIGHT, "").file("spec/cases.yaml", cases);
    project.nac("job port-to-rust -p source=. -p cases=spec -p original='sh src/double.sh'").exits(0);
}

#[test]
fn parameters_that_cannot_work_are_refused_before_any_work() {
    let project = doubler(RIGHT, "").file("spec/cases.yaml", "- {run: program, stdout: '', exit: 2}");
    project.nac("job port-to-rust -p source=src").exits(2).says("-p original=");
    project.nac(&format!("{ORIGINAL} -p out=.")).exits(2).says("a folder of its own");
    project.nac("job port-to-rust").exits(4).says("-p source=PATH");
    project.nac(&format!("{ORIGINAL} -p cases=spec")).exits(4).says("has the key `exit`");
    assert!(!project.path("rust-port").exists());
}

#[test]
fn a_case_in_which_the_original_cannot_find_itself_is_no_agreement() {
    let cases =
        writing_cases("$(seq 20)") + "; echo '- {run: (cd $SCRATCH; program 1); exit 1}' >> rust-port/cases/cases.yaml";
    doubler(RIGHT, &cases).nac(ORIGINAL).exits(1).says("must not cd before it calls program");
}
