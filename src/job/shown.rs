//! A job's parts in words.

use std::fmt;

use super::{Criterion, McpServer, ModelChoice, Test};

impl fmt::Display for Criterion {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Test::Command { run: subject, .. } | Test::Check(subject) | Test::Prose(subject)) = &self.test;
        if *subject != self.name {
            write!(out, "{}: ", self.name)?;
        }
        match &self.test {
            Test::Prose(prose) => out.write_str(prose),
            Test::Check(check) => write!(out, "the check `{check}`"),
            Test::Command { run, expect, timeout, baseline } => {
                write!(out, "run `{run}`")?;
                expect.iter().try_for_each(|pattern| write!(out, ", expecting `{pattern}`"))?;
                timeout.iter().try_for_each(|time| write!(out, ", within {}", humantime::format_duration(*time)))?;
                out.write_str(if *baseline { "" } else { ", not before the work" })
            }
        }
    }
}

impl fmt::Display for ModelChoice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.name)?;
        self.effort.iter().try_for_each(|effort| write!(out, " (effort {effort})"))
    }
}

impl fmt::Display for McpServer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (first, rest, named, timeout) = match self {
            Self::Stdio { command, args, env, timeout } => (command, args.as_slice(), env, timeout),
            Self::Http { url, headers, timeout } => (url, [].as_slice(), headers, timeout),
        };
        out.write_str(first)?;
        rest.iter().try_for_each(|argument| write!(out, " {}", shlex::try_quote(argument).unwrap_or_default()))?;
        named.iter().try_for_each(|(name, value)| write!(out, ", with {name}={value}"))?;
        timeout.iter().try_for_each(|time| write!(out, ", timeout {}", humantime::format_duration(*time)))
    }
}
