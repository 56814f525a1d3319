//! The namespaces that a run's executors share on this machine: a copy-on-write view of the places where tools keep
//! their things, and a loopback of their own.

use std::sync::Arc;

use async_trait::async_trait;
use nac_executor::protocol::{Request, View, ViewFolders};
use tokio::sync::Mutex;

use super::client::Executor;
use super::launcher::{Launcher, ViewSource};

/// They are made when the first executor needs them.
pub(crate) struct Namespaces {
    folders: ViewFolders,
    held: Mutex<Option<Held>>,
}

struct Held {
    holder: Executor,
    /// `None` where the system refuses namespaces.
    view: Option<View>,
}

impl Namespaces {
    pub fn new(folders: ViewFolders) -> Arc<Self> {
        Arc::new(Self { folders, held: Mutex::default() })
    }

    /// Ends them. What workers wrote outside caches is removed, unless it `is_still_needed`.
    pub async fn close(&self, is_still_needed: bool) {
        if let Some(held) = self.held.lock().await.take() {
            held.holder.close().await;
        }
        if !is_still_needed {
            // It goes with the session at the latest.
            let _ = crate::blocking::on(&self.folders.session, |folder| nac_executor::trees::remove_all(folder)).await;
        }
    }
}

#[async_trait]
impl ViewSource for Namespaces {
    async fn view(&self, launcher: &Launcher) -> Option<View> {
        let mut held = self.held.lock().await;
        held.take_if(|held| held.view.is_some() && held.holder.lost().is_some());
        if held.is_none() {
            let holder = launcher.holder(self.folders.clone()).executor("namespaces", None);
            *held = Some(Held { view: holder.ask(Request::View).await.unwrap_or_default(), holder });
        }
        held.as_ref()?.view.clone()
    }
}

impl std::fmt::Debug for Namespaces {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.folders.fmt(out)
    }
}
