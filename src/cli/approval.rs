//! Asking the user to approve a template source.

use std::io::{IsTerminal, stderr, stdin};

use anyhow::Result;
use nac::job::Review;

use super::print::{self, BOLD, GOOD, PLAIN, WARN, paint};

/// Shows what a source would run, and approves it if the user says so or has said `yes` already.
pub fn ask(review: &Review, mut yes: bool) -> Result<bool> {
    print::err(paint(BOLD, format_args!("The template source {} holds:", review.title)));
    print::err(paint(PLAIN, print::indent(&review.text, "  ")));
    if !yes && stdin().is_terminal() && stderr().is_terminal() {
        print::err(paint(WARN.bold(), "Let all of this run on your machine? Type yes or no."));
        let mut answer = String::new();
        stdin().read_line(&mut answer)?;
        yes = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    }
    if yes {
        review.approve()?;
        print::err(paint(GOOD, "Approved."));
    }
    Ok(yes)
}
