//! Writing to the terminal. Text from users and models is made inert here, and a closed stream stops no run.

use std::fmt::Display;
use std::io::Write;

use clap::builder::styling::{AnsiColor, Style};
use nac::outcome::{Status, Verdict};
use nac::session::Progress;
use nac::text::inert;
use nac::thread::Ending;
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
pub async fn unread() {
    // Asked for no event, `poll` reports only errors and hangups.
    let watch = || retry_on_intr(|| poll(&mut [PollFd::new(&std::io::stdout(), PollFlags::empty())], None));
    let _ = tokio::task::spawn_blocking(watch).await;
}

/// Each line of `text` behind `margin`.
pub fn indent(text: &str, margin: &str) -> String {
    text.lines().map(|line| format!("{margin}{line}")).collect::<Vec<_>>().join("\n")
}

/// How a state looks: a sign that needs no colour, and a colour.
pub trait Look: Copy {
    fn look(self) -> (&'static str, Style);

    /// Its sign, painted.
    fn sign(self) -> String {
        paint(self.look().1, self.look().0)
    }

    /// `text` in its colour.
    fn tint(self, text: impl Display) -> String {
        paint(self.look().1, text)
    }
}

impl Look for Status {
    fn look(self) -> (&'static str, Style) {
        match self {
            Self::Running => ("▸", BUSY),
            Self::Accepted | Self::Finished => ("✓", GOOD),
            Self::NotAccepted | Self::Failed => ("✗", BAD),
            Self::Waiting => ("?", WARN),
            Self::Limit | Self::Cancelled | Self::Interrupted => ("■", WARN),
        }
    }
}

impl Look for Verdict {
    fn look(self) -> (&'static str, Style) {
        match self {
            Self::Passed => ("✓", GOOD),
            Self::Failed => ("✗", BAD),
            Self::CouldNotRun => ("!", WARN),
            Self::NotChecked => ("·", DIM),
        }
    }
}

impl Look for Progress {
    fn look(self) -> (&'static str, Style) {
        match self {
            Self::Pending => ("·", DIM),
            Self::Running => ("▸", BUSY),
            Self::Waiting => ("…", WARN),
            Self::Ended(Ending::Finished) => ("✓", GOOD),
            Self::Ended(Ending::Failed) => ("✗", BAD),
            Self::Ended(Ending::Unfinished) => ("◐", WARN),
            Self::Ended(Ending::Skipped) => ("–", WARN),
            Self::Ended(_) => ("■", WARN),
        }
    }
}
