//! Attends a run in the foreground: shows its progress, takes steering from the keyboard, and stops it on a signal.

use std::io::{IsTerminal, stderr};
use std::time::Duration;

use anyhow::Result;
use futures::{Stream, StreamExt};
use nac::session::Event;
use nac::text::inert;
use nac::{Outcome, Run};
use tokio::signal::unix::{SignalKind, signal};

use super::closing;
use super::keyboard::Keyboard;
use super::lines::{self, Detail};
use super::live::Live;
use super::print::{self, BOLD, WARN, paint};
use super::watching::Watching;

const FRAME: Duration = Duration::from_millis(100);

/// Follows `run` to its end, then prints the answer and the summary. With `json`, the events go to standard output.
/// While `watching`, saves and the answers to questions about them are attended to as well.
pub async fn attend(run: &Run, json: bool, mut watching: Option<&mut Watching>) -> Result<Outcome> {
    let mut signals = signals()?;
    let mut view = run.view_before()?;
    let mut events = run.events().ready_chunks(1024);
    let is_live = !json && stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    let mut live = is_live.then(Live::default);
    let mut keyboard = is_live.then(Keyboard::open).flatten();
    keyboard = keyboard.or_else(|| watching.as_ref().and_then(|_| Keyboard::plain()));
    let detail = if is_live { Detail::Lasting } else { Detail::Steps };
    let mut stopping = false;
    let mut lasting = vec![paint(BOLD, format_args!("Session {}", run.session().id()))];
    loop {
        tokio::select! {
            records = events.next() => {
                let Some(records) = records else { break };
                for record in records.into_iter().flatten() {
                    view.apply(&record);
                    // A watch has listed the changes already.
                    let told = watching.is_some() && matches!(record.event, Event::JobLoaded { .. });
                    lasting.extend(lines::line(&record, detail).filter(|_| !told));
                    if json {
                        print::json(&record);
                    }
                }
            }
            _ = signals.next() => {
                // Executors end all their commands when this process goes, however it goes.
                if std::mem::replace(&mut stopping, true) {
                    drop((live, keyboard));
                    std::process::exit(nac::Status::Interrupted.exit_code().into());
                }
                run.interrupt();
            }
            Some(line) = async { Some(keyboard.as_mut()?.key().await) } => {
                match async { watching.as_mut()?.answer(line.as_ref()?).await }.await {
                    Some(lines) => lasting.extend(lines),
                    None => lasting.extend(line.and_then(|line| steer(run, &line).err()).map(|why| paint(WARN, why))),
                }
            }
            Some(saved) = async { Some(watching.as_mut()?.watch.saved().await) }, if !stopping => {
                if let Some(watching) = &mut watching {
                    lasting.extend(watching.consider(saved).await);
                }
            }
            () = tokio::time::sleep(FRAME), if is_live => {}
        }
        match &mut live {
            Some(live) => live.draw(&lasting, &view, keyboard.as_ref().map(Keyboard::typed).as_deref()),
            None if !lasting.is_empty() => print::err(lasting.join("\n")),
            None => {}
        }
        lasting.clear();
    }
    drop((live, keyboard));
    let outcome = run.outcome().await;
    if let Some(answer) = outcome.answer.as_ref().filter(|_| !json) {
        print::err("");
        print::out(inert(answer.trim_end()));
    }
    print::err(closing::summary(&outcome, &view.summary));
    Ok(outcome)
}

fn steer(run: &Run, line: &str) -> Result<(), nac::session::Error> {
    match line.trim().strip_prefix('@').and_then(|rest| rest.split_once(' ')) {
        Some((thread, text)) => run.steer(text.trim(), Some(thread)),
        None if line.trim().is_empty() => Ok(()),
        None => run.steer(line.trim(), None),
    }
}

/// Ctrl-C, `kill`, and the terminal closing, unless `nohup` has said to ignore that.
pub fn signals() -> std::io::Result<impl Stream<Item = ()> + Unpin> {
    let hangup = (!is_ignored(libc::SIGHUP)).then(SignalKind::hangup);
    let mut streams = vec![];
    for kind in [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup) {
        let mut signal = signal(kind)?;
        streams.push(futures::stream::poll_fn(move |context| signal.poll_recv(context)));
    }
    Ok(futures::stream::select_all(streams))
}

fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeroes are a valid `sigaction`, and with no new action the call only writes to `current`.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}
