//! What the command line, the MCP server and the dashboard share: where nac's folders are, and how a run is ordered.

mod order;
mod places;

pub use order::{DETACHED, Failure, Options, Order, Task};
pub use places::Places;
