//! Money, counts and lengths of time as people write them, and the limits that are made of them.

use std::time::Duration;

use super::Limits;
use super::written::LimitsEntry;
use crate::problem::Problem;
use crate::text;

/// The longest time. Anything longer is a slip, and might overflow a clock.
const YEAR: Duration = Duration::from_secs(366 * 24 * 3600);

impl Limits {
    /// Sets one limit from text, as in `--limit cost=$20`, `tokens=5M` or `time=1h 30m`.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), Problem> {
        match key.trim().to_ascii_lowercase().replace('-', "_").as_str() {
            "cost" => self.cost = Some(dollars(value)?),
            "tokens" => self.tokens = Some(count(value)?),
            "time" => self.time = Some(duration(value)?),
            "parallel" => self.parallel = count::<u16>(value)?.into(),
            "attempts" => self.attempts = count(value)?,
            "worker_time" => self.worker_time = duration(value)?,
            "worker_turns" => self.worker_turns = count(value)?,
            _ => {
                let keys = LimitsEntry::default().all().map(|(key, _)| key);
                return Err(Problem::new(format!("unknown limit `{key}`")).help(text::suggest(key, keys)));
            }
        }
        Ok(())
    }

    /// Each limit's key and size, in dollars, seconds or units, and how it is written. One not set is `None`.
    pub(super) fn all(&self) -> [(&'static str, Option<(f64, String)>); 7] {
        let time = |time: Duration| (time.as_secs_f64(), humantime::format_duration(time).to_string());
        let number = |number: u64| (number as f64, number.to_string());
        [
            ("cost", self.cost.map(|cost| (cost, cost.to_string()))),
            ("tokens", self.tokens.map(number)),
            ("time", self.time.map(time)),
            ("parallel", Some(number(self.parallel as u64))),
            ("attempts", Some(number(self.attempts.into()))),
            ("worker_time", Some(time(self.worker_time))),
            ("worker_turns", Some(number(self.worker_turns.into()))),
        ]
    }
}

pub(super) fn bad(typed: &str, wanted: &str, help: &str) -> Problem {
    Problem::new(format!("`{}` is not {wanted}", text::preview(typed, 60))).help(help)
}

pub(super) fn switch(typed: &str) -> Result<bool, Problem> {
    crate::yaml::boolean(typed).ok_or_else(|| bad(typed, "true or false", "write `true` or `false`"))
}

/// `90s`, `1h 30m`, `2 hours`. A bare number is refused, since tools disagree on its unit.
pub(super) fn duration(typed: &str) -> Result<Duration, Problem> {
    let plain = typed.trim().to_lowercase();
    match crate::text::parse_duration(&plain) {
        Some(time) if !time.is_zero() && time <= YEAR => Ok(time),
        Some(_) => Err(bad(typed, "a usable length of time", "give more than zero, and at most a year")),
        None if plain.parse::<f64>().is_ok() => {
            Err(bad(typed, "a length of time", &format!("add a unit, as in `{plain}s` or `{plain}m`")))
        }
        None => Err(bad(typed, "a length of time", "write it like `90s`, `10m` or `1h 30m`")),
    }
}

/// `20`, `$0.50`, `20 USD`.
fn dollars(typed: &str) -> Result<f64, Problem> {
    let plain = typed.to_lowercase().replace("usd", "").replace("dollars", "");
    let amount = plain.trim().trim_start_matches("us").trim_matches('$').trim().parse::<f64>().ok();
    let help = "write it like `20` or `$0.50`, without commas";
    amount
        .filter(|amount| amount.is_finite() && *amount > 0.0)
        .ok_or_else(|| bad(typed, "an amount of dollars above zero", help))
}

/// `300`, `1.5M`, `200k`, `5_000_000`, `5,000,000`, `5e6`.
fn count<T: TryFrom<u64>>(typed: &str) -> Result<T, Problem> {
    const SCALES: [(&str, f64); 5] = [("k", 1e3), ("m", 1e6), ("million", 1e6), ("b", 1e9), ("billion", 1e9)];
    let plain = typed.trim().to_lowercase();
    let scaled = SCALES.iter().find_map(|(suffix, scale)| Some((plain.strip_suffix(suffix)?.trim_end(), *scale)));
    let (digits, scale) = scaled.unwrap_or((&plain, 1.0));
    let groups: Vec<&str> = digits.split([',', '_', ' ']).collect();
    // `1,5M` and `5.000` are each one number in some countries and another elsewhere.
    let unclear = groups[1..].iter().any(|group| group.len() != 3) || (scale == 1.0 && digits.ends_with(".000"));
    let number = groups.concat().parse::<f64>().ok().map(|number| number * scale);
    let whole = number.filter(|number| !unclear && *number >= 1.0 && (number - number.round()).abs() < 1e-4);
    let whole =
        whole.ok_or_else(|| bad(typed, "a whole number above zero", "write it like `300`, `200k` or `1.5M`"))?;
    T::try_from(whole.round() as u64).map_err(|_| bad(typed, "a usable limit", "give a smaller number"))
}
