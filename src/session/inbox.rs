//! How other processes speak to a session's owner: a file for each message, which the owner moves into the journal.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{At, Error, LONGEST_MESSAGE, Session, names_in, since_1970, sync_folder};

const CANCEL: &str = "cancel";

/// A message that waits in the inbox. Its file's name is its id.
#[derive(Serialize, Deserialize)]
pub(super) struct Received {
    pub thread: Option<String>,
    pub text: String,
}

fn folder(session: &Session) -> PathBuf {
    session.folder.join("inbox")
}

/// Makes the inbox unless it is there. Copying a session may well leave an empty folder out.
pub(super) fn create(session: &Session) -> Result<PathBuf, Error> {
    let folder = folder(session);
    fs::create_dir(&folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) }).at(&folder)?;
    Ok(folder)
}

/// Refuses what cannot be a message.
pub(crate) fn check_message(text: &str) -> Result<(), Error> {
    let length = if text.trim().is_empty() { 0 } else { text.len() };
    if (1..=LONGEST_MESSAGE).contains(&length) { Ok(()) } else { Err(Error::BadMessage(length)) }
}

/// What a message survives by the time that it is sent.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Survives {
    /// The end of the process, which takes no wait for the disk. The owner syncs it as soon as it takes it.
    Crash,
    PowerCut,
}

pub(super) fn send(session: &Session, text: &str, thread: Option<&str>, survives: Survives) -> Result<(), Error> {
    check_message(text)?;
    let folder = create(session)?;
    let message = Received { thread: thread.map(str::to_owned), text: text.into() };
    let mut file = tempfile::NamedTempFile::new_in(&folder).at(&folder)?;
    file.write_all(&serde_json::to_vec(&message).at(&folder)?).at(&folder)?;
    if survives == Survives::PowerCut {
        file.as_file().sync_data().at(&folder)?;
    }
    // Names sort in the order of sending.
    let id = format!("{:020}-{:08x}", since_1970().as_nanos(), fastrand::u32(..));
    file.persist(folder.join(id)).at(&folder)?;
    if survives == Survives::PowerCut {
        sync_folder(&folder)?;
    }
    Ok(())
}

pub(super) fn send_cancel(session: &Session) -> Result<(), Error> {
    let path = create(session)?.join(CANCEL);
    fs::write(&path, "").at(&path)
}

/// Whether a cancel was waiting, which is then gone.
pub(super) fn take_cancel(session: &Session) -> bool {
    fs::remove_file(folder(session).join(CANCEL)).is_ok()
}

/// The waiting messages and their ids, oldest first. Files that are not messages are passed over.
pub(super) fn waiting(session: &Session) -> Result<Vec<(String, Received)>, Error> {
    let folder = folder(session);
    let mut ids = names_in(&folder)?;
    ids.sort();
    let open = |id: String| serde_json::from_slice(&fs::read(folder.join(&id)).ok()?).ok().map(|message| (id, message));
    Ok(ids.into_iter().filter_map(open).collect())
}

/// Removes a message that the journal now holds. If it stays, its id keeps it from being taken twice.
pub(super) fn discard(session: &Session, id: &str) {
    let _ = fs::remove_file(folder(session).join(id));
}
