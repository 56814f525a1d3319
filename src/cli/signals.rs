//! The signals that ask nac to stop.

use futures::Stream;
use tokio::signal::unix::{SignalKind, signal};

/// Ctrl-C, `kill`, and the terminal closing, unless `nohup` has said to ignore that.
pub fn stop_signals() -> std::io::Result<impl Stream<Item = ()> + Unpin> {
    let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate()];
    if !is_ignored(libc::SIGHUP) {
        kinds.push(SignalKind::hangup());
    }
    let mut streams = vec![];
    for kind in kinds {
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
