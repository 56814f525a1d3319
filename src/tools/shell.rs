//! `shell`.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::json;

use super::call::{Call, TIMEOUT, object, parse_timeout, with_note};
use crate::executor::Command;
use crate::message::ToolSpec;
use crate::plugin::{Error, Host, ToolOutput};
use crate::text;

/// How much of an output the model sees at once.
const SHOWN: usize = 24_000;
/// How many words of a command are taken for paths.
const WORDS: usize = 200;

#[derive(Deserialize)]
pub struct Shell {
    command: String,
    timeout: Option<f64>,
}

impl Call for Shell {
    const RUNS_GIVEN_COMMANDS: bool = true;

    fn spec() -> ToolSpec {
        let properties = json!({
            "command": {"type": "string"},
            "timeout": {"type": "number", "description": format!("Seconds, default {}", TIMEOUT.as_secs())},
        });
        let description = "Run a command in a fresh bash at the workspace root, with no input. \
            Anything it leaves in the background ends when you do.";
        ToolSpec::new("shell", description, object(properties, &["command"]))
    }

    fn paths(self) -> Vec<String> {
        paths_in(&self.command)
    }

    async fn run(self, host: &Host) -> Result<ToolOutput, Error> {
        let timeout = parse_timeout(self.timeout)?.unwrap_or(TIMEOUT);
        let waited = sleeps(&self.command);
        let command = Command::shell(self.command).timeout(timeout).merged().keep(SHOWN).logged();
        let output = host.executor().exec(command).await?;
        if let Some(advice) = &output.advice {
            // The user is the one who can change the setting.
            host.services().log(advice);
        }
        let ending = match output.code {
            Some(code) => format!("exit status {code}"),
            None => format!("killed after {}; raise `timeout`, or start it with process", text::duration(timeout)),
        };
        let mut result = ToolOutput::from(with_note(String::from_utf8_lossy(&output.stdout).into(), &ending));
        result.waited = waited;
        Ok(result)
    }
}

/// Whether `command` sleeps for a second or more, which is how a shell polls.
fn sleeps(command: &str) -> bool {
    command.split("sleep ").skip(1).any(|rest| rest.starts_with(|digit| matches!(digit, '1'..='9')))
}

/// Each word of `command` that may be a path, taken from the folder of the last `cd`. Most name nothing.
pub fn paths_in(command: &str) -> Vec<String> {
    // A here-document is text, and not a place where the command works.
    let script = command.split("<<").next().unwrap_or_default();
    let spaced = script.replace([';', '&', '|', '(', ')', '<', '>', '='], " ");
    let words = shlex::split(&spaced).unwrap_or_else(|| spaced.split_whitespace().map(str::to_owned).collect());
    let mut paths = Vec::new();
    let mut folder = PathBuf::new();
    let mut enters = false;
    for word in words.iter().filter(|word| !word.starts_with('-')).take(WORDS) {
        let path = folder.join(word);
        paths.push(path.display().to_string());
        if enters {
            folder = path;
        }
        enters = word == "cd" || word == "pushd";
    }
    paths
}
