//! Sources: git repositories of templates, which a project pins in its lock file.
//!
//! A source's files are kept under the id of their git tree, and approvals go by that id too. So a lock file, whoever
//! wrote it, cannot make other bytes pass for approved ones.

mod diff;
mod git;
mod lock;
mod pin;

pub(super) use diff::contents;
pub(super) use lock::Lock;
pub use lock::Update;
pub use pin::Pin;
