//! `nac job --watch`: one run after another, as the job's files change.

use std::sync::Arc;

use anyhow::Result;
use futures::{FutureExt, StreamExt};
use nac::{Outcome, Run, Status, Watch};

use super::attend::{attend, signals};
use super::keyboard::Keyboard;
use super::print::{self, DIM, paint};
use super::watching::Watching;

/// Attends one run after another until the user stops. `ended` is told each outcome.
pub async fn watch(watch: Watch, json: bool, ended: impl Fn(&Run, &Outcome) -> Result<()>) -> Result<u8> {
    let mut watching = Watching::new(watch);
    let mut signals = signals()?;
    loop {
        let run = watching.watch.run();
        let outcome = attend(&run, json, Some(&mut watching)).await?;
        ended(&run, &outcome)?;
        let is_latest = |watching: &Watching| Arc::ptr_eq(&run, &watching.watch.run());
        if signals.next().now_or_never().is_some() || (outcome.status == Status::Cancelled && is_latest(&watching)) {
            watching.watch.run().interrupt();
            watching.watch.run().outcome().await;
            return Ok(Status::Interrupted.exit_code());
        }
        if is_latest(&watching) {
            print::err(paint(DIM, "Watching the job's files. Save one, or type a message, to go on. Ctrl-C stops."));
            watching.question().iter().for_each(print::err);
        }
        let mut keyboard = Keyboard::plain();
        while is_latest(&watching) {
            let lines = tokio::select! {
                saved = watching.watch.saved() => watching.consider(saved).await,
                Some(line) = async { Some(keyboard.as_mut()?.key().await) } => watching.typed(line.as_deref()).await,
                _ = signals.next() => return Ok(Status::Interrupted.exit_code()),
            };
            lines.iter().for_each(print::err);
        }
    }
}
