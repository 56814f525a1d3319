//! Notices an agent that goes round in circles: the same few turns, with the same results, again and again.
//!
//! Running the tests after each of many different edits is no circle, since the turns in between differ.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::Halt;
use crate::message::ToolCall;
use crate::text;

const LONGEST_CYCLE: usize = 6;
const WARN_AT: usize = 3;
const STOP_AT: usize = 5;

/// Digests of the latest turns, newest first.
#[derive(Default)]
pub(super) struct RepetitionDetector {
    turns: VecDeque<u64>,
    warned: bool,
}

impl RepetitionDetector {
    /// Takes note of a turn and the [`digest`] of its results, and returns a warning for the model if one is due.
    pub fn observe(&mut self, calls: &[ToolCall], results: u64) -> Result<Option<String>, Halt> {
        let mut hasher = DefaultHasher::new();
        for call in calls {
            (&call.name, &call.arguments).hash(&mut hasher);
        }
        results.hash(&mut hasher);
        self.turns.push_front(hasher.finish());
        self.turns.truncate(LONGEST_CYCLE * STOP_AT);
        let repeats = (1..=LONGEST_CYCLE).map(|length| self.repeats(length)).max().unwrap_or(1);
        if repeats >= STOP_AT {
            let last = calls.last().map(|call| format!("{} {}", call.name, text::preview(&call.arguments, 120)));
            return Err(Halt::Stuck(format!(
                "it went round in circles, making the same calls with the same results {repeats} times despite a \
                 warning; the last was `{}`",
                last.unwrap_or_default()
            )));
        }
        let was_warned = self.warned;
        self.warned = repeats >= WARN_AT;
        Ok((self.warned && !was_warned).then(|| {
            format!(
                "You are going round in circles: you have made the same calls with the same results {repeats} times. \
                 Do something different, or stop and say what blocks you. If you go on like this, you will be stopped."
            )
        }))
    }

    /// How many times in a row the last `length` turns have happened.
    fn repeats(&self, length: usize) -> usize {
        let with_one_cycle_before = self.turns.iter().zip(self.turns.iter().skip(length));
        let repeated_turns = with_one_cycle_before.take_while(|(later, earlier)| later == earlier).count();
        1 + repeated_turns / length
    }
}

/// Equal for texts that differ only in the timings that programs print.
pub(super) fn digest(texts: impl IntoIterator<Item = impl AsRef<str>>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for text in texts {
        for word in text.as_ref().split_whitespace().filter(|word| !is_timing(word)) {
            word.hash(&mut hasher);
        }
    }
    hasher.finish()
}

/// Whether `word` is like `0.12s`, `(35ms)` or `12:03:59`.
fn is_timing(word: &str) -> bool {
    let word = word.trim_matches(|c: char| !c.is_alphanumeric());
    let number = word.trim_end_matches(['s', 'm', 'µ', 'n']);
    let is_time = word.ends_with('s') || number.matches(':').count() == 2;
    is_time && !number.is_empty() && number.chars().all(|c| c.is_ascii_digit() || matches!(c, '.' | ':' | 'm'))
}
