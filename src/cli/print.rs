//! Writing to the terminal. Text from users and models is made inert here, and a closed stream stops no run.

use std::fmt::Display;
use std::io::Write;

use clap::builder::styling::{AnsiColor, Style};
use nac::text::inert;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use serde::Serialize;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BUSY: Style = AnsiColor::Cyan.on_default();

/// `text` in `style`, and with no escape of its own. All outside text goes through this, or through `inert`.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", inert(&text.to_string()))
}

/// A line on standard output. Styles are dropped unless that is a terminal and `NO_COLOR` is unset.
pub fn out(line: impl Display) {
    write_line(anstream::AutoStream::choice(&std::io::stdout()), std::io::stdout(), line);
}

/// A line on standard error, likewise.
pub fn err(line: impl Display) {
    write_line(anstream::AutoStream::choice(&std::io::stderr()), std::io::stderr(), line);
}

fn write_line(colour: anstream::ColorChoice, mut stream: impl Write, line: impl Display) {
    let mut line = format!("{line}\n");
    if colour == anstream::ColorChoice::Never {
        line = console::strip_ansi_codes(&line).into();
    }
    let _ = stream.write_all(line.as_bytes());
}

pub fn error(message: impl Display) {
    err(format_args!("{} {}", paint(BAD.bold(), "error:"), paint(PLAIN, message)));
}

/// `value` as one line of JSON on standard output. Returns whether anyone still reads that.
pub fn json(value: &impl Serialize) -> bool {
    let Ok(mut line) = serde_json::to_vec(value) else { return false };
    line.push(b'\n');
    std::io::stdout().write_all(&line).is_ok()
}

/// Waits until nobody reads standard output any more, as after `| head`.
pub async fn stdout_closed() {
    // Asked for no event, `poll` reports only errors and hangups.
    let watch = || retry_on_intr(|| poll(&mut [PollFd::new(&std::io::stdout(), PollFlags::empty())], None));
    let _ = tokio::task::spawn_blocking(watch).await;
}

/// Each line of `text` behind `margin`.
pub fn indent(text: &str, margin: &str) -> String {
    text.lines().map(|line| format!("{margin}{line}")).collect::<Vec<_>>().join("\n")
}
