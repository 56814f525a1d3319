//! How long each kind of target is waited for.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::executor::observer::Observer;
use crate::executor::target::Target;

/// How long an executor may take to start on a free node. After that it is said to be queued.
const QUEUED_AFTER: Duration = Duration::from_millis(300);

/// How often the owner asks a remote executor for a sign of life.
pub const PING_INTERVAL: Duration = Duration::from_secs(15);

/// How long the owner waits for that sign.
pub const PING_TIMEOUT: Duration = Duration::from_secs(120);

/// How long an executor may take to answer for the first time.
pub fn start_timeout(target: &Target) -> Duration {
    match target {
        Target::Local => Duration::from_secs(120),
        Target::Slurm(_) => Duration::MAX,
        // An image or nac's binary may have to be copied first.
        _ => Duration::from_secs(1800),
    }
}

/// Waits for a turn to connect. By default sshd drops connections at random once ten are logging in.
pub async fn login_permit(target: &Target) -> Option<SemaphorePermit<'static>> {
    static LOGGING_IN: Semaphore = Semaphore::const_new(8);
    if matches!(target, Target::Ssh(_)) { LOGGING_IN.acquire().await.ok() } else { None }
}

/// Awaits `connecting`, and tells `observer` of a wait in Slurm's queue.
pub async fn report_queueing<T>(
    target: &Target,
    observer: Option<Arc<dyn Observer>>,
    connecting: impl Future<Output = T>,
) -> T {
    let Some(observer) = observer.filter(|_| matches!(target, Target::Slurm(_))) else { return connecting.await };
    let mut connecting = std::pin::pin!(connecting);
    if let Ok(connected) = tokio::time::timeout(QUEUED_AFTER, &mut connecting).await {
        return connected;
    }
    observer.queued(Some("queued for a Slurm allocation"));
    let connected = connecting.await;
    observer.queued(None);
    connected
}
