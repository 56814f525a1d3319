//! Puts Lua's errors into words.

use mlua::Error;

use super::meter;

/// The line between an error's message and its frames.
pub const TRACEBACK: &str = "stack traceback:";
/// What nac's own Lua is called in tracebacks, from which its frames are left out.
pub const OWN: &str = "=[nac]";

/// The error beneath those that callbacks wrap around it.
pub fn root(error: &Error) -> &Error {
    match error {
        Error::CallbackError { cause, .. } => root(cause),
        _ => error,
    }
}

/// What went wrong, without mlua's own words around it.
pub fn explain(error: &Error) -> String {
    match root(error) {
        Error::RuntimeError(message) => message.clone(),
        Error::MemoryError(_) => meter::out_of_memory(),
        Error::FromLuaConversionError { from, to, .. } => {
            let wanted = match to.as_str() {
                "f64" | "i64" | "usize" => "number".into(),
                "Vec" => "list".into(),
                name => name.to_lowercase(),
            };
            format!("expected a {wanted}, got {}", if *from == "integer" { "number" } else { from })
        }
        other => other.to_string(),
    }
}

/// An error with the frames of its traceback that are in scripts.
pub fn report(error: &Error) -> String {
    let message = explain(error);
    let (message, frames) = match error {
        Error::CallbackError { traceback, .. } => (message.as_str(), traceback.as_str()),
        _ => message.rsplit_once(TRACEBACK).unwrap_or((&message, "")),
    };
    let message = message.trim_end();
    // An error that a built-in function raises through the prelude carries the prelude's line.
    let message =
        message.strip_prefix(&OWN[1..]).and_then(|rest| rest.split_once(' ')).map_or(message, |(_, rest)| rest);
    let scripted =
        |frame: &&str| !frame.is_empty() && !["[", "__mlua", TRACEBACK].iter().any(|own| frame.starts_with(own));
    let frames: String = frames.lines().map(str::trim).filter(scripted).map(|frame| format!("\n  {frame}")).collect();
    if frames.is_empty() { message.into() } else { format!("{message}\n{TRACEBACK}{frames}") }
}
