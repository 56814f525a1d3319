//! What a plugin may reach while it runs.

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;
use nac_executor::trees::FileDiff;
use parking_lot::Mutex;
use serde_json::Value;

use super::Error;
use crate::executor::Executor;

/// The surroundings of one context: a worker's, an auditor's, or the run's own. Cloning is cheap.
#[derive(Clone)]
pub struct Host(Arc<Inner>);

struct Inner {
    thread: Option<String>,
    executor: Executor,
    services: Arc<dyn Services>,
    locals: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

/// What a session does for plugins.
#[async_trait]
pub trait Services: Send + Sync {
    /// Makes one model call without tools, within the budget, and returns its text.
    async fn ask(&self, prompt: &str, light: bool) -> Result<String, Error>;

    /// A value of the durable state that the whole session shares; null if it is not set.
    fn state(&self, key: &str) -> Result<Value, Error>;

    /// Durably sets `key` to `new` and returns true, unless `expected` is given and the value is another by now.
    async fn swap_state(&self, key: &str, expected: Option<&Value>, new: Value) -> Result<bool, Error>;

    /// What the job has landed so far or, for a `thread`, all that it has changed, landed or not.
    async fn diff(&self, _thread: Option<&str>) -> Result<Vec<FileDiff>, Error> {
        Err("there is no session here, and so no diff".into())
    }

    /// Adds a line to the session's log.
    fn log(&self, text: &str);
}

impl Host {
    /// Surroundings for the worker of `thread`, or with `None` for code that runs outside any.
    pub fn new(thread: Option<String>, executor: Executor, services: Arc<dyn Services>) -> Self {
        Self(Arc::new(Inner { thread, executor, services, locals: Mutex::default() }))
    }

    /// The thread whose worker is running.
    pub fn thread(&self) -> Option<&str> {
        self.0.thread.as_deref()
    }

    /// Files and commands, inside this context's sandbox and on its target.
    pub fn executor(&self) -> &Executor {
        &self.0.executor
    }

    /// The model, the shared state, the diff and the log.
    pub fn services(&self) -> &Arc<dyn Services> {
        &self.0.services
    }

    /// This context's own `T`, made on first use and dropped with the context. It must not hold a `Host`, or
    /// neither would ever be dropped.
    pub fn local<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut locals = self.0.locals.lock();
        for local in locals.iter() {
            if let Ok(found) = local.clone().downcast::<T>() {
                return found;
            }
        }
        let made = Arc::<T>::default();
        locals.push(made.clone());
        made
    }
}
