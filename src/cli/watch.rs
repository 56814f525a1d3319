//! `nac job --watch`: one run after another, as the job's files change.

use std::sync::Arc;

use anyhow::Result;
use futures::{FutureExt, StreamExt};
use nac::{Outcome, Run, Status, Watch};

use super::foreground::follow_run;
use super::keyboard::{Keyboard, next_key};
use super::print::{self, DIM, paint};
use super::signals::stop_signals;
use super::watch_dialog::WatchDialog;

/// Follows one run after another until the user stops. `on_end` is given each outcome.
pub async fn watch(watch: Watch, json: bool, on_end: impl Fn(&Run, &Outcome) -> Result<()>) -> Result<u8> {
    let mut dialog = WatchDialog::new(watch);
    let mut signals = stop_signals()?;
    loop {
        let run = dialog.watch.run();
        let outcome = follow_run(&run, json, Some(&mut dialog)).await?;
        on_end(&run, &outcome)?;
        let was_signalled = signals.next().now_or_never().is_some();
        let was_cancelled = outcome.status == Status::Cancelled && is_latest(&run, &dialog.watch);
        if was_signalled || was_cancelled {
            dialog.watch.run().interrupt();
            dialog.watch.run().outcome().await;
            return Ok(Status::Interrupted.exit_code());
        }
        if is_latest(&run, &dialog.watch) {
            print::err(paint(DIM, "Watching the job's files. Save one, or type a message, to go on. Ctrl-C stops."));
            for line in dialog.question() {
                print::err(line);
            }
        }
        let mut keyboard = Keyboard::with_echo();
        while is_latest(&run, &dialog.watch) {
            let lines = tokio::select! {
                saved = dialog.watch.saved() => dialog.handle_save(saved).await,
                line = next_key(keyboard.as_mut()) => match line {
                    Some(line) => dialog.handle_line(&line).await,
                    None => continue,
                },
                _ = signals.next() => return Ok(Status::Interrupted.exit_code()),
            };
            for line in lines {
                print::err(line);
            }
        }
    }
}

/// Whether `watch` has started no run since `run`.
fn is_latest(run: &Arc<Run>, watch: &Watch) -> bool {
    Arc::ptr_eq(run, &watch.run())
}
