//! `nac steer`, `cancel` and `rm`.

use anyhow::Result;
use nac::text;

use super::SessionArg;
use super::print::{self, WARN, paint};
use crate::frontend::Folders;

#[derive(clap::Args)]
pub struct SteerArgs {
    /// What to say
    text: String,
    /// Say it to this thread's workers, not to the orchestrator
    #[arg(long, short, value_name = "NAME")]
    thread: Option<String>,
    #[command(flatten)]
    session_arg: SessionArg,
}

#[derive(clap::Args)]
pub struct RmArgs {
    /// The sessions' ids, or their starts
    #[arg(value_name = "ID", conflicts_with = "session")]
    ids: Vec<String>,
    /// Also drop a worktree's unmerged work, and the saved copies of overwritten files
    #[arg(long, short)]
    force: bool,
    #[command(flatten)]
    session_arg: SessionArg,
}

pub fn steer(SteerArgs { text, thread, session_arg }: SteerArgs, folders: &Folders) -> Result<u8> {
    let session = session_arg.find(folders)?;
    session.steer(&text, thread.as_deref())?;
    let id = session.id();
    if session.is_live() {
        print::err(format_args!("Stored. It joins the next model call in session {id}."));
    } else {
        print::err(format_args!("Stored, but session {id} is not running. Deliver it with: nac resume -s {id}"));
    }
    if let Some(thread) = thread {
        let (view, _) = session.view()?;
        let threads = view.threads();
        if !threads.contains_key(thread.as_str()) {
            let choices = text::suggest(&thread, threads.keys().copied());
            print::err(paint(WARN, format_args!("There is no thread `{thread}` yet; {choices}")));
        }
    }
    Ok(0)
}

pub async fn cancel(session_arg: SessionArg, folders: &Folders) -> Result<u8> {
    let session = session_arg.find(folders)?;
    let id = session.id();
    if folders.runtime()?.cancel(&session).await? {
        print::err(format_args!("Session {id} has stopped. Continue with: nac resume -s {id}"));
    } else {
        print::err(format_args!("Session {id} was not running."));
    }
    Ok(0)
}

pub async fn rm(RmArgs { ids, force, session_arg }: RmArgs, folders: &Folders) -> Result<u8> {
    let mut sessions = ids.iter().map(|id| folders.sessions().find(id)).collect::<Result<Vec<_>, _>>()?;
    if sessions.is_empty() {
        sessions.push(session_arg.find(folders)?);
    }
    sessions.sort_by_key(|session| session.id().to_owned());
    sessions.dedup_by_key(|session| session.id().to_owned());
    let runtime = folders.runtime()?;
    for session in sessions {
        if force {
            runtime.discard(&session).await?
        } else {
            runtime.remove(&session).await?
        }
        print::err(format_args!("Removed session {}.", session.id()));
    }
    Ok(0)
}
