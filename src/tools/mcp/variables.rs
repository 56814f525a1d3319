//! `${NAME}` in a server's settings. It stands only for what a worker's command would see as `$NAME`.

use crate::executor::Policy;

/// `text` with each `${NAME}`, `${env:NAME}` and `${NAME:-default}` filled in.
pub fn fill(text: &str, policy: &Policy) -> Result<String, String> {
    let mut filled = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        let Some((inside, after)) = after.split_once('}') else { break };
        filled += before;
        filled += &value_of(inside, policy)?;
        rest = after;
    }
    Ok(filled + rest)
}

/// The value of what stands between `${` and `}`.
fn value_of(reference: &str, policy: &Policy) -> Result<String, String> {
    let reference = reference.strip_prefix("env:").filter(|name| !name.starts_with('-')).unwrap_or(reference);
    let (name, default) = match reference.split_once(":-") {
        Some((name, default)) => (name, Some(default)),
        None => (reference, None),
    };
    let value = policy.variable(name);
    if value.is_none() && policy.env.contains_key(name) {
        return Err(format!("{name} is withheld as a secret; add it to the job's `sandbox.env`"));
    }
    match default {
        Some(default) => Ok(value.filter(|value| !value.is_empty()).unwrap_or_else(|| default.into())),
        None => value.ok_or_else(|| format!("the variable {name} is not set; set it, or write ${{{name}:-default}}")),
    }
}
