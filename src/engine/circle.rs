//! Notices an agent that goes round in circles: the same few turns, with the same results, again and again.
//!
//! Running the tests after each of many different edits is no circle, since the turns in between differ.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::Halt;
use crate::message::{ToolCall, ToolResult};
use crate::text;

const LONGEST_LAP: usize = 6;
const WARN_AT: usize = 3;
const STOP_AT: usize = 5;

/// Digests of the latest turns, newest first.
#[derive(Default)]
pub(super) struct Circles {
    turns: VecDeque<u64>,
    warned: bool,
}

impl Circles {
    /// Takes note of a turn, and returns a warning for the model if one is due.
    pub fn observe(&mut self, calls: &[ToolCall], results: &[ToolResult]) -> Result<Option<String>, Halt> {
        if calls.iter().any(pauses) {
            return Ok(None);
        }
        self.turns.push_front(digest(calls, results));
        self.turns.truncate(LONGEST_LAP * STOP_AT);
        let laps = (1..=LONGEST_LAP).map(|length| self.laps(length)).max().unwrap_or(1);
        if laps >= STOP_AT {
            let last = calls.last().map(|call| format!("{} {}", call.name, text::preview(&call.arguments, 120)));
            return Err(Halt::Stuck(format!(
                "it went round in circles, making the same calls with the same results {laps} times despite a \
                 warning; the last was `{}`",
                last.unwrap_or_default()
            )));
        }
        let warned = std::mem::replace(&mut self.warned, laps >= WARN_AT);
        Ok((self.warned && !warned).then(|| {
            format!(
                "You are going round in circles: you have made the same calls with the same results {laps} times. \
                 Do something different, or stop and say what blocks you. If you go on like this, you will be stopped."
            )
        }))
    }

    /// How many times in a row the last `length` turns have happened.
    fn laps(&self, length: usize) -> usize {
        1 + self.turns.iter().zip(self.turns.iter().skip(length)).take_while(|(a, b)| a == b).count() / length
    }
}

/// Whether `call` is a command that sleeps for a second or more, which is how a shell polls.
fn pauses(call: &ToolCall) -> bool {
    let mut after_sleep = call.arguments.split("sleep ").skip(1);
    call.name == "shell" && after_sleep.any(|rest| rest.starts_with(|digit| matches!(digit, '1'..='9')))
}

fn digest(calls: &[ToolCall], results: &[ToolResult]) -> u64 {
    let mut hasher = DefaultHasher::new();
    calls.iter().for_each(|call| (&call.name, &call.arguments).hash(&mut hasher));
    // What the runtime says of an episode differs each time, and so do the timings that tools print.
    let lines = results.iter().flat_map(|result| result.text.lines());
    let lines = lines.filter(|line| !line.starts_with("<episode ") && !line.starts_with("Took "));
    lines.flat_map(str::split_whitespace).filter(|word| !is_timing(word)).for_each(|word| word.hash(&mut hasher));
    hasher.finish()
}

/// Whether `word` is like `0.12s`, `(35ms)` or `12:03:59`.
fn is_timing(word: &str) -> bool {
    let word = word.trim_matches(|c: char| !c.is_alphanumeric());
    let number = word.trim_end_matches(['s', 'm', 'µ', 'n']);
    let is_time = word.ends_with('s') || number.matches(':').count() == 2;
    is_time && !number.is_empty() && number.chars().all(|c| c.is_ascii_digit() || matches!(c, '.' | ':' | 'm'))
}
