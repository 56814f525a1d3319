//! Follows a run in the foreground: shows its progress, takes steering from the keyboard, and stops it on a signal.

use std::io::{IsTerminal, stderr};
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use nac::session::Event;
use nac::text::inert;
use nac::{Outcome, Run, Saved};

use super::keyboard::{Keyboard, next_key};
use super::lines::{self, Detail};
use super::live::Live;
use super::print::{self, BOLD, WARN, paint};
use super::signals::stop_signals;
use super::summary;
use super::watch_dialog::WatchDialog;

const FRAME: Duration = Duration::from_millis(100);

/// Follows `run` to its end, then prints the answer and the summary. With `json`, the events go to standard output.
/// With a `dialog`, saves and the answers to questions about them are handled as well.
pub async fn follow_run(run: &Run, json: bool, mut dialog: Option<&mut WatchDialog>) -> Result<Outcome> {
    let mut signals = stop_signals()?;
    let mut view = run.view_before()?;
    let mut events = run.events().ready_chunks(1024);
    let is_live = !json && stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    let mut live = is_live.then(Live::default);
    let mut keyboard = if is_live { Keyboard::without_echo() } else { None };
    if keyboard.is_none() && dialog.is_some() {
        keyboard = Keyboard::with_echo();
    }
    let detail = if is_live { Detail::Milestones } else { Detail::Steps };
    let mut stopping = false;
    let mut new_lines = vec![paint(BOLD, format_args!("Session {}", run.session().id()))];
    loop {
        tokio::select! {
            records = events.next() => {
                let Some(records) = records else { break };
                for record in records.into_iter().flatten() {
                    view.apply(&record);
                    // A watch has listed the changes already.
                    let is_shown = dialog.is_some() && matches!(record.event, Event::JobLoaded { .. });
                    if !is_shown && let Some(line) = lines::line(&record, detail) {
                        new_lines.push(line);
                    }
                    if json {
                        print::json(&record);
                    }
                }
            }
            _ = signals.next() => {
                if stopping {
                    // `exit` runs no destructors, and these two restore the terminal.
                    drop(live);
                    drop(keyboard);
                    // Executors end all their commands when this process goes, however it goes.
                    std::process::exit(nac::Status::Interrupted.exit_code().into());
                }
                stopping = true;
                run.interrupt();
            }
            line = next_key(keyboard.as_mut()) => {
                if let Some(line) = line {
                    new_lines.extend(handle_line(run, dialog.as_deref_mut(), &line).await);
                }
            }
            saved = next_save(dialog.as_deref_mut()), if !stopping => {
                if let Some(dialog) = &mut dialog {
                    new_lines.extend(dialog.handle_save(saved).await);
                }
            }
            () = tokio::time::sleep(FRAME), if is_live => {}
        }
        if let Some(live) = &mut live {
            let typed = keyboard.as_ref().map(Keyboard::typed);
            live.draw(&new_lines, &view, typed.as_deref());
        } else if !new_lines.is_empty() {
            print::err(new_lines.join("\n"));
        }
        new_lines.clear();
    }
    drop(live);
    drop(keyboard);
    let outcome = run.outcome().await;
    if !json && let Some(answer) = &outcome.answer {
        print::err("");
        print::out(inert(answer.trim_end()));
    }
    print::err(summary::of_run(&outcome, &view.summary));
    Ok(outcome)
}

/// Waits until the job's files are saved, which without a watch is for ever.
async fn next_save(dialog: Option<&mut WatchDialog>) -> Saved {
    match dialog {
        Some(dialog) => dialog.watch.saved().await,
        None => std::future::pending().await,
    }
}

/// Takes a typed line as the answer to the watch's question, or else as steering. Returns the lines to show.
async fn handle_line(run: &Run, dialog: Option<&mut WatchDialog>, line: &str) -> Vec<String> {
    if let Some(dialog) = dialog
        && let Some(lines) = dialog.answer(line).await
    {
        return lines;
    }
    match steer(run, line.trim()) {
        Ok(()) => vec![],
        Err(error) => vec![paint(WARN, error)],
    }
}

fn steer(run: &Run, line: &str) -> Result<(), nac::session::Error> {
    if line.is_empty() {
        return Ok(());
    }
    match line.strip_prefix('@').and_then(|rest| rest.split_once(' ')) {
        Some((thread, text)) => run.steer(text.trim(), Some(thread)),
        None => run.steer(line, None),
    }
}
