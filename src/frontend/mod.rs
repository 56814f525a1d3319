//! What the command line, the MCP server and the dashboard share: where nac's folders are, and how a run is ordered.

mod counts;
mod order;
mod places;

pub use counts::{Counted, count_lines};
pub use order::{DETACHED, Failure, Options, Order, Task};
pub use places::Places;
