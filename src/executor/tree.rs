//! How executors get into a worker's tree.

use async_trait::async_trait;
use nac_executor::Error;
use nac_executor::trees::TreeSettings;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// A tree that is made when an executor first needs it.
#[async_trait]
pub(crate) trait TreeSource: std::fmt::Debug + Send + Sync {
    /// How to enter it, or nothing to work in the checkout. One executor `is_first`, and the others join that one.
    async fn settings(&self, is_first: bool) -> Result<Option<TreeSettings>, Error>;

    /// Takes note that it cannot be mounted, and says whether it is now a copy.
    async fn replace_overlay(&self) -> bool;

    /// Whether it is apart from the checkout.
    fn is_private(&self) -> bool;

    /// The commands that are attached in it now.
    fn attachments(&self) -> Attachments;
}

/// Attached commands, which must end before their tree's changes are taken.
#[derive(Debug, Clone, Default)]
pub(crate) struct Attachments {
    pub closing: CancellationToken,
    pub endings: TaskTracker,
}
