//! Server-sent events, from a function that is polled for updates.

use std::convert::Infallible;
use std::time::Duration;

use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use serde::Serialize;

use super::ApiError;

/// An `update` event for each thing that `poll` finds, until it fails, which is told in a `failure` event.
pub fn updates<T, F>(interval: Duration, poll: F) -> impl IntoResponse
where
    T: Serialize,
    F: FnMut() -> Result<Option<T>, ApiError> + Send + 'static,
{
    let first = Poller { poll, interval, pause: Duration::ZERO };
    let events = futures::stream::unfold(Some(first), |poller| async move {
        match poller?.next_event().await {
            Ok((event, poller)) => Some((Ok::<_, Infallible>(event), Some(poller))),
            Err(error) => {
                let event = Event::default().event("failure").data(error.json().to_string());
                Some((Ok(event), None))
            }
        }
    });
    Sse::new(events).keep_alive(KeepAlive::default())
}

struct Poller<F> {
    poll: F,
    interval: Duration,
    /// How long to wait before the next poll.
    pause: Duration,
}

impl<T, F> Poller<F>
where
    T: Serialize,
    F: FnMut() -> Result<Option<T>, ApiError> + Send + 'static,
{
    /// Polls until there is an update. Polling reads the disk, so the poller moves to a blocking thread and back.
    async fn next_event(mut self) -> Result<(Event, Self), ApiError> {
        loop {
            tokio::time::sleep(self.pause).await;
            self.pause = self.interval;
            let (found, poller) = tokio::task::spawn_blocking(move || (self.poll_once(), self)).await?;
            self = poller;
            if let Some(event) = found? {
                return Ok((event, self));
            }
        }
    }

    fn poll_once(&mut self) -> Result<Option<Event>, ApiError> {
        let Some(update) = (self.poll)()? else { return Ok(None) };
        Ok(Some(Event::default().event("update").json_data(update)?))
    }
}
