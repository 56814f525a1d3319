//! Money, counts and lengths of time as people write them.

use std::time::Duration;

use crate::problem::Problem;
use crate::text;

/// The longest time. Anything longer is a slip, and might overflow a clock.
const YEAR: Duration = Duration::from_secs(366 * 24 * 3600);

/// The problem that `typed` is not what is `wanted`.
pub(super) fn bad(typed: &str, wanted: &str, help: &str) -> Problem {
    Problem::new(format!("`{}` is not {wanted}", text::preview(typed, 60))).help(help)
}

pub(super) fn switch(typed: &str) -> Result<bool, Problem> {
    crate::yaml::boolean(typed).ok_or_else(|| bad(typed, "true or false", "write `true` or `false`"))
}

/// `90s`, `1h 30m`, `2 hours`. A bare number is refused, since tools disagree on its unit.
pub(super) fn duration(typed: &str) -> Result<Duration, Problem> {
    let plain = typed.trim().to_lowercase();
    match text::parse_duration(&plain) {
        Some(time) if !time.is_zero() && time <= YEAR => Ok(time),
        Some(_) => Err(bad(typed, "a usable length of time", "give more than zero, and at most a year")),
        None if plain.parse::<f64>().is_ok() => {
            Err(bad(typed, "a length of time", &format!("add a unit, as in `{plain}s` or `{plain}m`")))
        }
        None => Err(bad(typed, "a length of time", "write it like `90s`, `10m` or `1h 30m`")),
    }
}

/// `20`, `$0.50`, `20 USD`.
pub(super) fn dollars(typed: &str) -> Result<f64, Problem> {
    let plain = typed.to_lowercase().replace("usd", "").replace("dollars", "");
    let amount = plain.trim().trim_start_matches("us").trim_matches('$').trim().parse::<f64>().ok();
    let help = "write it like `20` or `$0.50`, without commas";
    amount
        .filter(|amount| amount.is_finite() && *amount > 0.0)
        .ok_or_else(|| bad(typed, "an amount of dollars above zero", help))
}

/// `300`, `1.5M`, `200k`, `5_000_000`, `5,000,000`, `5e6`.
pub(super) fn count<T: TryFrom<u64>>(typed: &str) -> Result<T, Problem> {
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
