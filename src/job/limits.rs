//! The limits of a job: their defaults, and how they are set from text and compared.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::amounts::{count, dollars, duration};
use crate::problem::Problem;
use crate::text;

/// When to stop.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// Dollars over the whole session; by default [`Limits::COST`].
    pub cost: Option<f64>,
    /// Tokens over the whole session; by default [`Limits::TOKENS`] where a price is unknown.
    pub tokens: Option<u64>,
    /// Active time over the whole session.
    pub time: Option<Duration>,
    /// Workers at once.
    pub parallel: usize,
    /// Failed acceptance checks in one run.
    pub attempts: u32,
    /// The time of one worker.
    pub worker_time: Duration,
    /// The model calls of one worker.
    pub worker_turns: u32,
}

impl Limits {
    /// The cost limit of a job that sets none.
    pub const COST: f64 = 50.0;
    /// The token limit of a job that sets none and has a model without prices.
    pub const TOKENS: u64 = 100_000_000;

    /// Sets one limit from text, as in `--limit cost=$20`, `tokens=5M` or `time=1h 30m`.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), Problem> {
        let name = key.trim().to_ascii_lowercase().replace('-', "_");
        let Some(limit) = LimitKey::ALL.into_iter().find(|limit| limit.name() == name) else {
            let help = text::suggest(key, LimitKey::ALL.map(LimitKey::name));
            return Err(Problem::new(format!("unknown limit `{key}`")).help(help));
        };
        self.set_amount(limit, value)
    }

    pub(super) fn set_amount(&mut self, limit: LimitKey, value: &str) -> Result<(), Problem> {
        match limit {
            LimitKey::Cost => self.cost = Some(dollars(value)?),
            LimitKey::Tokens => self.tokens = Some(count(value)?),
            LimitKey::Time => self.time = Some(duration(value)?),
            LimitKey::Parallel => self.parallel = count::<u16>(value)?.into(),
            LimitKey::Attempts => self.attempts = count(value)?,
            LimitKey::WorkerTime => self.worker_time = duration(value)?,
            LimitKey::WorkerTurns => self.worker_turns = count(value)?,
        }
        Ok(())
    }

    /// What `limit` is set to, if it is set.
    pub(super) fn amount(&self, limit: LimitKey) -> Option<Amount> {
        match limit {
            LimitKey::Cost => self.cost.map(Amount::of_dollars),
            LimitKey::Tokens => self.tokens.map(Amount::of_count),
            LimitKey::Time => self.time.map(Amount::of_time),
            LimitKey::Parallel => Some(Amount::of_count(self.parallel as u64)),
            LimitKey::Attempts => Some(Amount::of_count(self.attempts.into())),
            LimitKey::WorkerTime => Some(Amount::of_time(self.worker_time)),
            LimitKey::WorkerTurns => Some(Amount::of_count(self.worker_turns.into())),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        let worker_time = Duration::from_secs(3600);
        Self { cost: None, tokens: None, time: None, parallel: 16, attempts: 5, worker_time, worker_turns: 300 }
    }
}

/// One of the fields of [`Limits`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum LimitKey {
    Cost,
    Tokens,
    Time,
    Parallel,
    Attempts,
    WorkerTime,
    WorkerTurns,
}

impl LimitKey {
    pub const ALL: [Self; 7] =
        [Self::Cost, Self::Tokens, Self::Time, Self::Parallel, Self::Attempts, Self::WorkerTime, Self::WorkerTurns];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cost => "cost",
            Self::Tokens => "tokens",
            Self::Time => "time",
            Self::Parallel => "parallel",
            Self::Attempts => "attempts",
            Self::WorkerTime => "worker_time",
            Self::WorkerTurns => "worker_turns",
        }
    }

    /// Its key from the top of a job file, such as `limits.cost`.
    pub fn full_key(self) -> String {
        format!("limits.{}", self.name())
    }
}

/// The value of any limit.
#[derive(PartialEq)]
pub(super) struct Amount {
    /// In dollars, seconds or units.
    pub size: f64,
    /// As it is written.
    pub text: String,
}

impl Amount {
    fn of_dollars(dollars: f64) -> Self {
        Self { size: dollars, text: dollars.to_string() }
    }

    fn of_count(count: u64) -> Self {
        Self { size: count as f64, text: count.to_string() }
    }

    fn of_time(time: Duration) -> Self {
        Self { size: time.as_secs_f64(), text: humantime::format_duration(time).to_string() }
    }
}
