//! What the command line, the MCP server and the dashboard share.

mod order;
mod page;
mod places;
mod steps;
mod views;

pub use order::{DETACHED, Failure, Options, Order, Task};
pub use page::{LONGEST_TEXT, Paging};
pub use places::Places;
pub use steps::{AgentStep, UnknownName, Whose, page as page_of_steps};
pub use views::{CachedView, Views};
