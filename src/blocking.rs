//! Keeps what waits for the disk, or computes for long, off the threads that run async tasks.

use tokio::task::{JoinError, JoinHandle};

/// Runs `work` on a thread that may block.
pub(crate) async fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    join(&mut tokio::task::spawn_blocking(work)).await
}

/// The same, for work on a `value` that is cheap to clone.
pub(crate) async fn on<V, T>(value: &V, work: impl FnOnce(&V) -> T + Send + 'static) -> T
where
    V: Clone + Send + 'static,
    T: Send + 'static,
{
    let value = value.clone();
    run(move || work(&value)).await
}

/// Waits for `task`. A panic in it goes on in the caller.
pub(crate) async fn join<T>(task: &mut JoinHandle<T>) -> T {
    match task.await.map_err(JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop the caller too.
        Err(Err(_)) => std::future::pending().await,
    }
}
