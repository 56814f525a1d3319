//! A command whose success decides something: a criterion, or a dispatch's `check`.

use std::time::Duration;

use super::Setup;
use crate::executor::{Command, Output};
use crate::job::{NOT_INSTALLABLE, strict};
use crate::outcome::{CheckResult, Verdict};
use crate::plugin::{Finding, Host};
use crate::text;

/// The variable that names the file with the orchestrator's answer.
pub(super) const ANSWER_FILE: &str = "NAC_ANSWER_FILE";
/// How much of a command's output `expect` sees.
const SEEN: usize = 8 << 20;

pub(super) struct CheckCommand<'a> {
    pub script: &'a str,
    pub expect: Option<&'a str>,
    pub timeout: Duration,
    pub answer: &'a str,
}

impl CheckCommand<'_> {
    /// Whether it passes. An error means that it could not run.
    pub async fn run(&self, host: &Host) -> Result<Finding, String> {
        let command = strict(self.script).timeout(self.timeout).file(ANSWER_FILE, self.answer).merged().keep(SEEN);
        let output = host.executor().exec(command).await.map_err(|error| error.to_string())?;
        read_output(&output, self.expect, self.timeout)
    }
}

/// Why no work could make `script` run, which has this `result` before any, if that is so.
pub(super) async fn why_hopeless(script: &str, result: &CheckResult, setup: &Setup) -> Option<String> {
    let may_write_elsewhere = !setup.launcher.is_confined() || !setup.job.sandbox.write.is_empty();
    // The script may have dealt with an earlier one. The last line is the status.
    let missing = result.output.lines().nth_back(1).filter(|line| line.ends_with(NOT_INSTALLABLE));
    if let Some(missing) = missing.filter(|_| result.verdict == Verdict::CouldNotRun && !may_write_elsewhere) {
        return Some(format!("{missing}. Install it, or put its folder on the PATH"));
    }
    let executor = setup.launcher.nearest().outside_tree().executor("syntax", None);
    let parsed = executor.exec(Command::argv(["bash", "-O", "extglob", "-n", "-c", script]).merged()).await;
    executor.close().await;
    let fault = parsed.ok().filter(|parsed| parsed.code == Some(2))?;
    Some(format!("{}. Mend it in the job", text::preview(&String::from_utf8_lossy(&fault.stdout), 300)))
}

fn read_output(output: &Output, expect: Option<&str>, timeout: Duration) -> Result<Finding, String> {
    let printed = String::from_utf8_lossy(&output.stdout);
    let with = |note: String| format!("{}\n[{note}]", printed.trim_end()).trim_start().to_owned();
    let fault = match (output.code, expect) {
        _ if output.timed_out => format!("timed out after {}", text::duration(timeout)),
        // How shells say that a program is missing or cannot be executed.
        (Some(code @ (126 | 127)), _) => return Err(with(format!("exit {code}"))),
        (Some(0), Some(pattern)) if !matches(pattern, &printed)? => format!("exit 0, but nothing matches `{pattern}`"),
        (Some(0), _) => return Ok(Finding { pass: true, message: printed.trim_end().into() }),
        (Some(code), _) => format!("exit {code}"),
        (None, _) => "killed by a signal".into(),
    };
    Ok(Finding { pass: false, message: with(fault) })
}

/// In `pattern`, `^` and `$` match at each line, as they do for grep.
fn matches(pattern: &str, printed: &str) -> Result<bool, String> {
    let regex = regex::RegexBuilder::new(pattern).multi_line(true).crlf(true).build();
    Ok(regex.map_err(|error| error.to_string())?.is_match(printed))
}
