//! Running a command to its end.

use std::time::Duration;

use nac_executor::protocol::{self, CapturedStream, Exit, Frame, MARGIN, Request};
use nac_executor::{Command, Error};

use super::client::Executor;
use super::observer::Effect;

/// The exit statuses of a command that got SIGHUP, SIGKILL or SIGTERM.
const ENDED_FROM_OUTSIDE: [i32; 3] = [128 + libc::SIGHUP, 128 + libc::SIGKILL, 128 + libc::SIGTERM];

/// What came of a [`Command`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// The exit status, which is 128 plus the signal's number if one ended it; `None` if it timed out.
    pub code: Option<i32>,
    /// Whether its time ran out.
    pub timed_out: bool,
    /// Its standard output.
    pub stdout: Vec<u8>,
    /// Its standard error. If the sandbox seems to have blocked something, a last line names the setting for it.
    pub stderr: Vec<u8>,
    /// Whether the middle of a stream was left out.
    pub cut: bool,
    /// That last line about the sandbox, by itself.
    pub advice: Option<String>,
}

impl Executor {
    /// Runs a command. It returns when the command's own process exits; children that it left in the background
    /// last as long as the executor.
    pub async fn exec(&self, command: Command) -> Result<Output, Error> {
        let effect = self.begin_effect(Effect::Command(command.to_string())).await?;
        let request = protocol::exec_request(command);
        let Frame { header, body } = self.call(request.header, &request.body).await?;
        let Exit { code, streams, advice } = header;
        if !self.launcher().target().is_local() && code.is_some_and(|code| ENDED_FROM_OUTSIDE.contains(&code)) {
            // An engine that ends an allocation signals its processes one by one, and may reach the command first.
            tokio::time::sleep(Duration::from_millis(500)).await;
            self.ask::<()>(Request::Ping).await?;
        }
        effect.end(code);

        let mut rest = &body[..];
        let mut texts = Vec::new();
        for stream in &streams {
            texts.push(self.take_stream(stream, &mut rest));
        }
        if let Some(advice) = &advice
            && let Some(errors) = texts.last_mut()
        {
            let gap = if errors.ends_with(b"\n") { "" } else { "\n" };
            errors.extend(format!("{gap}[nac: {advice}]\n").bytes());
        }
        let mut texts = texts.into_iter();
        let stdout = texts.next().unwrap_or_default();
        let stderr = texts.next().unwrap_or_default();
        let cut = streams.iter().any(|stream| stream.left_out > 0);
        Ok(Output { code, timed_out: code.is_none(), stdout, stderr, cut, advice })
    }

    /// Takes one stream off the front of `body`, with a note in place of what was left out.
    fn take_stream(&self, stream: &CapturedStream, body: &mut &[u8]) -> Vec<u8> {
        let head = body.split_off(..stream.head).unwrap_or_default();
        let tail = body.split_off(..stream.tail).unwrap_or_default();
        if stream.left_out == 0 {
            return [head, tail].concat();
        }
        let left_out = stream.left_out + 2 * MARGIN as u64;
        let log = stream.log.as_ref().map(|log| format!("; read or grep {log} for more")).unwrap_or_default();
        let head = self.redact_head(head, true);
        let tail = self.redact_tail(tail, true);
        format!("{head}\n[… {left_out} bytes left out{log} …]\n{tail}").into_bytes()
    }
}
