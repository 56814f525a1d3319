//! The handle to one executor.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::link::Link;
use super::observer::Underway;
use super::protocol::{Edit, Exit, Found, Hand, MARGIN, Match, Reply, Request, Search, Stream};
use super::{Command, Effect, Error, Launcher, Observer, Output};

/// The most results that a search gives a script or an embedder.
const RESULTS: usize = 1_000_000;

/// The exit statuses of a command that got SIGHUP, SIGKILL or SIGTERM.
const ENDED_FROM_OUTSIDE: [i32; 3] = [128 + libc::SIGHUP, 128 + libc::SIGKILL, 128 + libc::SIGTERM];

/// Files and commands, inside one sandbox. The process starts on first use.
///
/// Dropping the last clone ends it and all its descendants. Dropping a call's future ends that command. Paths may be
/// relative to the workspace.
#[derive(Clone)]
pub struct Executor(Arc<Inner>);

struct Inner {
    launcher: Launcher,
    label: String,
    observer: Option<Arc<dyn Observer>>,
    link: OnceLock<Arc<Link>>,
}

impl Inner {
    fn background(&self, running: bool) {
        if let Some(observer) = &self.observer {
            observer.background(running);
        }
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if let Some(link) = self.link.get() {
            link.closing.cancel();
            self.background(false);
        }
    }
}

impl Executor {
    pub(super) fn new(launcher: Launcher, label: &str, observer: Option<Arc<dyn Observer>>) -> Self {
        Self(Arc::new(Inner { launcher, label: label.into(), observer, link: OnceLock::new() }))
    }

    /// Runs a command. It returns when the command's own process exits; children that it left in the background
    /// last as long as the executor.
    pub async fn exec(&self, mut command: Command) -> Result<Output, Error> {
        // The executor starts while the observer takes its checkpoint.
        self.link();
        let underway = Underway::begin(self.0.observer.clone(), Effect::Command(command.to_string())).await?;
        let stdin = std::mem::take(&mut command.stdin);
        let (Exit { code, streams, advice, background }, body) = self.call(Request::Exec(command), &stdin).await?;
        self.0.background(background);
        if !self.0.launcher.target().is_local() && code.is_some_and(|code| ENDED_FROM_OUTSIDE.contains(&code)) {
            // An engine that ends an allocation signals its processes one by one, and may reach the command first.
            tokio::time::sleep(Duration::from_millis(500)).await;
            self.call::<()>(Request::Ping, &[]).await?;
        }
        underway.end(code);

        let mut rest = &body[..];
        let mut joined: Vec<_> = streams.iter().map(|stream| self.join(stream, &mut rest)).collect();
        if let Some((errors, advice)) = joined.last_mut().zip(advice.as_ref()) {
            let gap = if errors.ends_with(b"\n") { "" } else { "\n" };
            errors.extend(format!("{gap}[nac: {advice}]\n").bytes());
        }
        let mut joined = joined.into_iter();
        let stdout = joined.next().unwrap_or_default();
        let stderr = joined.next().unwrap_or_default();
        let cut = streams.iter().any(|stream| stream.left_out > 0);
        Ok(Output { code, timed_out: code.is_none(), stdout, stderr, cut, advice })
    }

    /// The content of a file.
    pub async fn read(&self, path: &str) -> Result<Vec<u8>, Error> {
        Ok(self.call::<()>(Request::Read { path: path.into() }, &[]).await?.1)
    }

    /// Whether there is a file or a folder at `path`.
    pub async fn exists(&self, path: &str) -> Result<bool, Error> {
        Ok(self.call(Request::Exists { path: path.into() }, &[]).await?.0)
    }

    /// Creates or replaces a file in one step, with any folders that it needs. It is refused if the file is
    /// protected, or has changed since this executor read it.
    pub async fn write(&self, path: &str, content: &[u8]) -> Result<(), Error> {
        self.write_as(Hand::Plugin, path, content).await
    }

    pub(crate) async fn write_as(&self, by: Hand, path: &str, content: &[u8]) -> Result<(), Error> {
        self.change(path, Request::Write { path: path.into(), by }, content).await
    }

    /// The files that match `pattern`, in order, without those that ignore files name. The pattern is matched against
    /// the path from `under`, or from the workspace; one without a `/` against the name alone.
    pub async fn glob(&self, pattern: &str, under: Option<&str>) -> Result<Vec<String>, Error> {
        let request = Request::Glob { pattern: pattern.into(), under: under.map(Into::into), limit: RESULTS };
        all(self.call(request, &[]).await?.0)
    }

    /// The lines that match the regular expression `pattern`, in order, in the text files that are not ignored.
    pub async fn grep(&self, pattern: &str, under: Option<&str>) -> Result<Vec<Match>, Error> {
        let pattern = pattern.into();
        let under = under.map(Into::into);
        let search = Search { pattern, under, glob: None, limit: RESULTS, width: usize::MAX };
        all(self.call(Request::Grep(search), &[]).await?.0)
    }

    /// What [`instructions`](super::instructions()) finds, wherever this executor runs.
    pub async fn instructions(&self) -> Result<Vec<(String, String)>, Error> {
        Ok(self.call(Request::Instructions, &[]).await?.0)
    }

    /// Ends the executor, and returns once none of its descendants is left.
    pub async fn close(&self) {
        if let Some(link) = self.0.link.get() {
            link.closing.cancel();
            link.closed.cancelled().await;
            self.0.background(false);
        }
    }

    /// Why the executor could not start or died, if that has happened.
    pub fn lost(&self) -> Option<Error> {
        self.0.link.get()?.lost.get().cloned()
    }

    /// Tells the observer of an effect that happens elsewhere on this executor's behalf.
    pub(crate) async fn underway(&self, effect: Effect) -> Result<Underway, Error> {
        Underway::begin(self.0.observer.clone(), effect).await
    }

    /// What started this executor.
    pub(crate) fn launcher(&self) -> &Launcher {
        &self.0.launcher
    }

    /// Makes all of `edits` or none, and gives the lines where they were made.
    pub(crate) async fn edit(&self, path: &str, edits: Vec<Edit>) -> Result<Vec<usize>, Error> {
        self.change(path, Request::Edit { path: path.into(), edits }, &[]).await
    }

    /// Sends a request, unobserved, and gives its answer and the answer's body.
    pub(crate) async fn call<T: DeserializeOwned>(&self, request: Request, body: &[u8]) -> Result<(T, Vec<u8>), Error> {
        let mut call = self.link().send(request, body)?;
        loop {
            match call.next().await? {
                (Reply::Failed(error), _) => return Err(error),
                (Reply::Done(answer), body) => {
                    let garbled = |error| Error::Failed(format!("the executor's answer makes no sense: {error}"));
                    return Ok((serde_json::from_str(answer.get()).map_err(garbled)?, body));
                }
                (Reply::Progress { cut }, tail) => {
                    if let Some(observer) = &self.0.observer {
                        observer.output(&self.trim(&tail, cut, false));
                    }
                }
            }
        }
    }

    /// A piece of a longer text, redacted, and without the margin at each end where it was cut.
    pub(crate) fn trim(&self, piece: &[u8], start: bool, end: bool) -> String {
        let piece = String::from_utf8_lossy(piece);
        let text = self.0.launcher.policy().secrets.redact(&piece);
        let to = text.floor_char_boundary(text.len().saturating_sub(if end { MARGIN } else { 0 }));
        let from = text.ceil_char_boundary(if start { MARGIN.min(to) } else { 0 });
        text[from..to].into()
    }

    /// Lets this executor outlast its owner, for as long as its background program runs.
    pub(crate) async fn keep(&self) -> Result<(), Error> {
        self.link().staying.store(true, std::sync::atomic::Ordering::Relaxed);
        self.call::<()>(Request::Keep, &[]).await.map(drop)
    }

    fn link(&self) -> &Link {
        self.0.link.get_or_init(|| Link::open(self.0.launcher.clone(), self.0.label.clone(), self.0.observer.clone()))
    }

    async fn change<T: DeserializeOwned>(&self, path: &str, request: Request, body: &[u8]) -> Result<T, Error> {
        let (name, _) = self.call(Request::Locate { path: path.into() }, &[]).await?;
        let underway = Underway::begin(self.0.observer.clone(), Effect::Write(name)).await?;
        let (answer, _) = self.call(request, body).await?;
        underway.end(Some(0));
        Ok(answer)
    }

    /// Takes one stream off the front of `body`, with a note in place of what was left out.
    fn join(&self, stream: &Stream, body: &mut &[u8]) -> Vec<u8> {
        let mut take = |count: usize| body.split_off(..count).unwrap_or_default();
        let head = take(stream.head);
        let tail = take(stream.tail);
        if stream.left_out == 0 {
            return [head, tail].concat();
        }
        let left_out = stream.left_out + 2 * MARGIN as u64;
        let log = stream.log.as_ref().map(|log| format!("; read or grep {log} for more")).unwrap_or_default();
        let head = self.trim(head, false, true);
        let tail = self.trim(tail, true, false);
        format!("{head}\n[… {left_out} bytes left out{log} …]\n{tail}").into_bytes()
    }
}

fn all<T>(found: Found<T>) -> Result<Vec<T>, Error> {
    if found.total > found.first.len() {
        return Err(Error::Refused(format!("the search has more than {RESULTS} results; narrow it")));
    }
    Ok(found.first)
}
