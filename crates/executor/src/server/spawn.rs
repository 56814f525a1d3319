//! What all ways of running a command share.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process;

use super::environment::Environment;
use crate::command::Command;
use crate::error::Error;
use crate::paths::which;
use crate::text;

/// Copies as bytes arrive. `io::copy` may splice, which holds a pipe's lock while it waits for a socket.
pub fn relay(from: &mut impl Read, to: &mut impl Write) {
    let mut buffer = [0; 16 << 10];
    loop {
        let count = match from.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => return,
            Ok(count) => count,
        };
        if to.write_all(&buffer[..count]).is_err() {
            return;
        }
    }
}

/// The process for `command`, leading a group of its own, with its streams yet to be chosen.
pub fn prepare(environment: &Environment, command: &Command) -> Result<process::Command, Error> {
    let dir = environment.path(command.dir.as_deref().unwrap_or_default());
    if !dir.is_dir() {
        return Err(Error::Missing(dir.display().to_string()));
    }
    let mut env = environment.env.clone();
    env.insert("PWD".into(), dir.components().as_path().display().to_string());
    env.extend(command.env.clone());
    let mut process = match &command.line {
        Some(line) => shell_process(line, &env),
        None => program_process(&command.words, &dir, &env)?,
    };
    process.current_dir(dir).env_clear().envs(env).process_group(0);
    Ok(process)
}

fn shell_process(line: &str, env: &BTreeMap<String, String>) -> process::Command {
    let bash = which("bash", env);
    let mut process = process::Command::new(bash.as_deref().unwrap_or(Path::new("/bin/sh")));
    if bash.is_some() {
        // In an SSH session bash would read `~/.bashrc`, and set the withheld variables again.
        process.arg0("bash").arg("--norc");
    }
    process.arg("-c").arg(line);
    process
}

fn program_process(words: &[String], dir: &Path, env: &BTreeMap<String, String>) -> Result<process::Command, Error> {
    let Some((name, arguments)) = words.split_first() else {
        return Err(Error::Failed("the command is empty".into()));
    };
    let program = if name.contains('/') { Some(dir.join(name)) } else { which(name, env) };
    let unknown = || Error::Failed(format!("cannot run `{name}`: there is no such program on the PATH"));
    let mut process = process::Command::new(program.ok_or_else(unknown)?);
    process.args(arguments);
    Ok(process)
}

pub fn cannot_run(command: &Command, error: &io::Error) -> Error {
    let fix = if error.kind() == io::ErrorKind::ArgumentListTooLong { "; put long text in a file first" } else { "" };
    Error::Failed(format!("cannot run `{}`: {error}{fix}", text::preview(&command.to_string(), 80)))
}
