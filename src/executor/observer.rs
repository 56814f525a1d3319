//! Watching what an executor is asked to do.

use std::sync::Arc;

use async_trait::async_trait;
use nac_executor::Error;

/// Something that may change files.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// This command line.
    Command(String),
}

/// Is told of an executor's effects, and may refuse them.
#[async_trait]
pub trait Observer: Send + Sync {
    /// Awaited before each command. An error refuses it.
    async fn before(&self, effect: &Effect) -> Result<(), String>;

    /// Called exactly once for each successful `before`, also when the call is dropped. `code` is a command's exit
    /// status.
    fn after(&self, effect: &Effect, code: Option<i32>);

    /// A running command's latest output, at most twice a second.
    fn output(&self, _tail: &str) {}

    /// Why the executor waits for a remote allocation; `None` when the wait is over.
    fn queued(&self, _reason: Option<&str>) {}
}

/// An effect in progress. Dropping it tells the observer that it is over.
#[must_use]
pub struct EffectGuard {
    observer: Option<Arc<dyn Observer>>,
    effect: Effect,
    code: Option<i32>,
}

impl EffectGuard {
    /// Tells `observer`, if there is one, that `effect` is about to begin. It may refuse.
    pub async fn begin(observer: Option<Arc<dyn Observer>>, effect: Effect) -> Result<Self, Error> {
        if let Some(observer) = &observer {
            observer.before(&effect).await.map_err(Error::Refused)?;
        }
        Ok(Self { observer, effect, code: None })
    }

    /// Tells the observer that the effect is over, with this exit status.
    pub fn end(mut self, code: Option<i32>) {
        self.code = code;
    }
}

impl Drop for EffectGuard {
    fn drop(&mut self) {
        if let Some(observer) = &self.observer {
            observer.after(&self.effect, self.code);
        }
    }
}
