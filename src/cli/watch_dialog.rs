//! Tells the user what each save of a watched job came to, and asks about those that may be a worker's.

use std::time::{Duration, Instant};

use nac::{Edit, Saved, Watch, text};

use super::print::{BAD, BOLD, DIM, PLAIN, WARN, paint};

/// How long it takes to notice that the question has changed. An answer within it was meant for the one before.
const REACTION_TIME: Duration = Duration::from_secs(1);

/// A watch, and the edit that waits for the user's word. Each method returns the lines to show.
pub struct WatchDialog {
    pub watch: Watch,
    unconfirmed: Option<Edit>,
    replaced_at: Option<Instant>,
}

impl WatchDialog {
    pub fn new(watch: Watch) -> Self {
        Self { watch, unconfirmed: None, replaced_at: None }
    }

    pub async fn handle_save(&mut self, saved: Saved) -> Vec<String> {
        self.replaced_at = self.unconfirmed.is_some().then(Instant::now);
        self.unconfirmed = None;
        match saved {
            Saved::Same => vec![paint(DIM, "Saved, with no change in meaning.")],
            Saved::Broken(error) => vec![error_line(&error)],
            Saved::Edited(edit) if edit.needs_confirming => {
                self.unconfirmed = Some(edit);
                self.question()
            }
            Saved::Edited(edit) => self.apply(edit).await,
        }
    }

    /// Takes `line` as the answer to the open question, if there is one and the line is an answer.
    pub async fn answer(&mut self, line: &str) -> Option<Vec<String>> {
        self.unconfirmed.as_ref()?;
        match line.trim().to_lowercase().as_str() {
            "y" | "yes" if self.replaced_at.is_some_and(|at| at.elapsed() < REACTION_TIME) => {
                Some(vec![paint(WARN, "The files changed again just now. Read the new list, then answer again.")])
            }
            "y" | "yes" => {
                let edit = self.unconfirmed.take()?;
                Some(self.apply(edit).await)
            }
            "n" | "no" => {
                self.unconfirmed = None;
                Some(vec![paint(PLAIN, "Not applied. The files still hold that edit, so undo it there.")])
            }
            _ => None,
        }
    }

    /// A line typed between runs.
    pub async fn handle_line(&mut self, line: &str) -> Vec<String> {
        let line = line.trim();
        if line.is_empty() {
            return vec![];
        }
        if let Some(lines) = self.answer(line).await {
            return lines;
        }
        match self.watch.say(line).await {
            Ok(_) => vec![],
            Err(error) => vec![error_line(&error)],
        }
    }

    pub fn question(&self) -> Vec<String> {
        let Some(edit) = &self.unconfirmed else { return vec![] };
        let mut lines = vec![paint(WARN.bold(), "This edit loosens the job (!), and a worker could have made it:")];
        lines.extend(change_lines(edit));
        lines.push(paint(WARN.bold(), "Apply it? Type yes or no."));
        lines
    }

    async fn apply(&mut self, edit: Edit) -> Vec<String> {
        let mut lines = vec![paint(BOLD, "The job has changed:")];
        lines.extend(change_lines(&edit));
        match self.watch.apply(edit).await {
            Ok(()) => lines,
            Err(error) => vec![error_line(&error)],
        }
    }
}

fn change_lines(edit: &Edit) -> Vec<String> {
    let mut lines = vec![];
    for change in &edit.changes {
        if change.loosens && edit.needs_confirming {
            // What the user is asked to confirm is shown whole.
            lines.push(paint(WARN, format_args!("  ! {}", change.text.replace('\n', "\n      "))));
        } else {
            lines.push(paint(PLAIN, format_args!("  - {}", text::preview(&change.text, 300))));
        }
    }
    lines
}

fn error_line(error: &nac::Error) -> String {
    format!(
        "{} {}\n{}",
        paint(BAD.bold(), "error:"),
        paint(PLAIN, error),
        paint(DIM, "The last good job stays in force.")
    )
}
