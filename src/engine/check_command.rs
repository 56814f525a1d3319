//! A command whose success decides something: a criterion, or a dispatch's `check`.

use std::time::Duration;

use crate::executor::{Command, Output};
use crate::plugin::{Finding, Host};
use crate::text;

/// How much of a command's output `expect` sees.
const SEEN: usize = 8 << 20;

/// Whether the command `run` passes. An error means that it could not run.
pub(super) async fn run_command(
    run: &str,
    expect: Option<&str>,
    timeout: Duration,
    answer: &str,
    host: &Host,
) -> Result<Finding, String> {
    // A shell would report only the last line, whatever failed before it.
    let strictly = if run.trim().contains('\n') { "set -e; " } else { "" };
    let command =
        Command::shell(format!("{strictly}{run}")).timeout(timeout).file("NAC_ANSWER_FILE", answer).merged().keep(SEEN);
    let output = host.executor().exec(command).await.map_err(|error| error.to_string())?;
    read_output(&output, expect, timeout)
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
