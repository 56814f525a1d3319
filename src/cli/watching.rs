//! Tells the user what each save of a watched job came to, and asks about those that may be a worker's.

use std::time::{Duration, Instant};

use nac::{Edit, Saved, Watch, text};

use super::print::{BAD, BOLD, DIM, PLAIN, WARN, paint};

/// How long it takes to notice that the question has changed. An answer within it was meant for the one before.
const NOTICING: Duration = Duration::from_secs(1);

/// A watch, and the edit that waits for the user's word. Each method returns the lines to show.
pub struct Watching {
    pub watch: Watch,
    asked: Option<Edit>,
    replaced_at: Option<Instant>,
}

impl Watching {
    pub fn new(watch: Watch) -> Self {
        Self { watch, asked: None, replaced_at: None }
    }

    pub async fn consider(&mut self, saved: Saved) -> Vec<String> {
        self.replaced_at = self.asked.take().map(|_| Instant::now());
        match saved {
            Saved::Same => vec![paint(DIM, "Saved, with no change in meaning.")],
            Saved::Broken(error) => vec![refusal(&error)],
            Saved::Edited(edit) if edit.needs_confirming => {
                self.asked = Some(edit);
                self.question()
            }
            Saved::Edited(edit) => self.apply(edit).await,
        }
    }

    /// Takes `line` as the answer to the open question, if there is one and the line is an answer.
    pub async fn answer(&mut self, line: &str) -> Option<Vec<String>> {
        self.asked.as_ref()?;
        match line.trim().to_lowercase().as_str() {
            "y" | "yes" if self.replaced_at.is_some_and(|at| at.elapsed() < NOTICING) => {
                Some(vec![paint(WARN, "The files changed again just now. Read the new list, then answer again.")])
            }
            "y" | "yes" => {
                let edit = self.asked.take()?;
                Some(self.apply(edit).await)
            }
            "n" | "no" => {
                self.asked = None;
                Some(vec![paint(PLAIN, "Not applied. The files still hold that edit, so undo it there.")])
            }
            _ => None,
        }
    }

    /// A line typed between runs.
    pub async fn typed(&mut self, line: Option<&str>) -> Vec<String> {
        let Some(line) = line.map(str::trim).filter(|line| !line.is_empty()) else { return vec![] };
        match self.answer(line).await {
            Some(lines) => lines,
            None => self.watch.say(line).await.err().iter().map(refusal).collect(),
        }
    }

    pub fn question(&self) -> Vec<String> {
        let Some(edit) = &self.asked else { return vec![] };
        let heading = paint(WARN.bold(), "This edit loosens the job (!), and a worker could have made it:");
        [vec![heading], listed(edit), vec![paint(WARN.bold(), "Apply it? Type yes or no.")]].concat()
    }

    async fn apply(&mut self, edit: Edit) -> Vec<String> {
        let changes = listed(&edit);
        match self.watch.apply(edit).await {
            Ok(()) => [vec![paint(BOLD, "The job has changed:")], changes].concat(),
            Err(error) => vec![refusal(&error)],
        }
    }
}

fn listed(edit: &Edit) -> Vec<String> {
    let line = |change: &nac::job::Difference| match change.loosens && edit.needs_confirming {
        // What the user is asked to confirm is shown whole.
        true => paint(WARN, format_args!("  ! {}", change.text.replace('\n', "\n      "))),
        false => paint(PLAIN, format_args!("  - {}", text::preview(&change.text, 300))),
    };
    edit.changes.iter().map(line).collect()
}

fn refusal(error: &nac::Error) -> String {
    format!(
        "{} {}\n{}",
        paint(BAD.bold(), "error:"),
        paint(PLAIN, error),
        paint(DIM, "The last good job stays in force.")
    )
}
