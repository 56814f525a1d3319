//! The symbol and the colour of each state.

use std::fmt::Display;

use clap::builder::styling::Style;
use nac::Health;
use nac::outcome::{Status, Verdict};
use nac::session::Progress;
use nac::thread::Ending;

use super::print::{BAD, BUSY, DIM, GOOD, WARN, paint};

/// A symbol that needs no colour, and a colour.
pub struct Icon {
    pub symbol: &'static str,
    pub style: Style,
}

/// How a state is shown.
pub trait Appearance: Copy {
    fn icon(self) -> Icon;

    /// Its symbol, in its colour.
    fn sign(self) -> String {
        self.paint(self.icon().symbol)
    }

    /// `text` in its colour.
    fn paint(self, text: impl Display) -> String {
        paint(self.icon().style, text)
    }
}

impl Appearance for Status {
    fn icon(self) -> Icon {
        match self {
            Self::Running => Icon { symbol: "▸", style: BUSY },
            Self::Accepted | Self::Finished => Icon { symbol: "✓", style: GOOD },
            Self::NotAccepted | Self::Failed => Icon { symbol: "✗", style: BAD },
            Self::Waiting => Icon { symbol: "?", style: WARN },
            Self::Limit | Self::Cancelled | Self::Interrupted => Icon { symbol: "■", style: WARN },
        }
    }
}

impl Appearance for Verdict {
    fn icon(self) -> Icon {
        match self {
            Self::Passed => Icon { symbol: "✓", style: GOOD },
            Self::Failed => Icon { symbol: "✗", style: BAD },
            Self::CouldNotRun => Icon { symbol: "!", style: WARN },
            Self::NotChecked => Icon { symbol: "·", style: DIM },
        }
    }
}

impl Appearance for Progress {
    fn icon(self) -> Icon {
        match self {
            Self::Pending => Icon { symbol: "·", style: DIM },
            Self::Running => Icon { symbol: "▸", style: BUSY },
            Self::Waiting => Icon { symbol: "…", style: WARN },
            Self::Ended(Ending::Finished) => Icon { symbol: "✓", style: GOOD },
            Self::Ended(Ending::Failed) => Icon { symbol: "✗", style: BAD },
            Self::Ended(Ending::Unfinished) => Icon { symbol: "◐", style: WARN },
            Self::Ended(Ending::Skipped) => Icon { symbol: "–", style: WARN },
            Self::Ended(_) => Icon { symbol: "■", style: WARN },
        }
    }
}

impl Appearance for Health {
    fn icon(self) -> Icon {
        match self {
            Self::Good => Icon { symbol: "✓", style: GOOD },
            Self::Warning => Icon { symbol: "!", style: WARN },
            Self::Broken => Icon { symbol: "✗", style: BAD },
        }
    }
}
