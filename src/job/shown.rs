//! A job's parts in words.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::resolved::{Criterion, McpServer, ModelChoice, Test};

impl fmt::Display for Criterion {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Test::Command { run: subject, .. } | Test::Check(subject) | Test::Prose(subject)) = &self.test;
        if *subject != self.name {
            write!(out, "{}: ", self.name)?;
        }
        match &self.test {
            Test::Prose(prose) => out.write_str(prose)?,
            Test::Check(check) => write!(out, "the check `{check}`")?,
            Test::Command { run, expect, timeout, baseline } => {
                write!(out, "run `{run}`")?;
                if let Some(pattern) = expect {
                    write!(out, ", expecting `{pattern}`")?;
                }
                if let Some(time) = timeout {
                    write!(out, ", within {}", humantime::format_duration(*time))?;
                }
                if !baseline {
                    out.write_str(", not before the work")?;
                }
            }
        }
        if self.retries > 0 {
            write!(out, ", with up to {} more tries", self.retries)?;
        }
        Ok(())
    }
}

impl fmt::Display for ModelChoice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.effort {
            Some(effort) => write!(out, "{} (effort {effort})", self.name),
            None => out.write_str(&self.name),
        }
    }
}

impl fmt::Display for McpServer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdio { command, args, env, timeout } => {
                out.write_str(command)?;
                for argument in args {
                    write!(out, " {}", shlex::try_quote(argument).unwrap_or_default())?;
                }
                write_settings(out, env, *timeout)
            }
            Self::Http { url, headers, timeout } => {
                out.write_str(url)?;
                write_settings(out, headers, *timeout)
            }
        }
    }
}

fn write_settings(
    out: &mut fmt::Formatter<'_>,
    named: &BTreeMap<String, String>,
    timeout: Option<Duration>,
) -> fmt::Result {
    for (name, value) in named {
        write!(out, ", with {name}={value}")?;
    }
    if let Some(time) = timeout {
        write!(out, ", timeout {}", humantime::format_duration(time))?;
    }
    Ok(())
}
