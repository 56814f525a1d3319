//! `${NAME}` in a server's settings. It stands only for what a worker's command would see as `$NAME`.

use crate::executor::Policy;

/// `text` with each `${NAME}`, `${env:NAME}` and `${NAME:-default}` filled in.
pub fn fill(text: &str, policy: &Policy) -> Result<String, String> {
    let mut filled = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        let Some((inside, after)) = after.split_once('}') else { break };
        let inside = inside.strip_prefix("env:").filter(|name| !name.starts_with('-')).unwrap_or(inside);
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        filled += before;
        filled += &match (policy.variable(name), default) {
            (None, _) if policy.env.contains_key(name) => {
                return Err(format!("{name} is withheld as a secret; add it to the job's `sandbox.env`"));
            }
            (value, Some(default)) => value.filter(|value| !value.is_empty()).unwrap_or_else(|| default.into()),
            (Some(value), None) => value,
            (None, None) => {
                return Err(format!("the variable {name} is not set; set it, or write ${{{name}:-default}}"));
            }
        };
        rest = after;
    }
    Ok(filled + rest)
}
