//! What a check found, as a verdict and in words for a model.

use crate::outcome::{CheckResult, Verdict};
use crate::plugin::Finding;
use crate::text;

/// An error means that nothing is known, which is not the same as a failure.
pub(super) fn verdict(found: Result<Finding, String>) -> (Verdict, String) {
    match found {
        Ok(Finding { pass: true, message }) => (Verdict::Passed, message),
        Ok(Finding { pass: false, message }) => (Verdict::Failed, message),
        Err(error) => (Verdict::CouldNotRun, error),
    }
}

/// `results` under `heading` for a model, in about `room` bytes; nothing if there are none.
pub(super) fn describe(heading: &str, results: &[CheckResult], room: usize) -> String {
    let output = |result: &CheckResult| match result.verdict {
        Verdict::Passed => text::shorten(&result.output, 300).into_owned(),
        _ => result.output.clone(),
    };
    let mut outputs: Vec<_> = results.iter().map(output).collect();
    text::share(outputs.iter_mut().collect(), room, "");
    let shown = results.iter().zip(outputs).map(|(CheckResult { name, verdict, .. }, output)| {
        format!("\n<criterion name={name:?} result=\"{}\">\n{}\n</criterion>", verdict.as_str(), output.trim_end())
    });
    if results.is_empty() { String::new() } else { heading.to_owned() + &shown.collect::<String>() }
}
