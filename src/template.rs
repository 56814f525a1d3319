//! The one way in which nac sets up minijinja.

use minijinja::{AutoEscape, Environment, Error, UndefinedBehavior};

/// Far more steps than any prompt takes, and few enough that an endless template fails at once.
const FUEL: u64 = 5_000_000;

/// An environment that is bounded, refuses to print what is undefined, and escapes nothing.
pub fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_fuel(Some(FUEL));
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment
}

/// Fills in `source` with `values`.
pub fn render(source: &str, values: &serde_json::Value) -> Result<String, Error> {
    environment().render_str(source, minijinja::value::Serde(values))
}
