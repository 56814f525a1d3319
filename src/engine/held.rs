//! The orchestrator's say over held work.

use std::sync::Arc;

use super::environment::Environment;
use super::landing::Refusal;
use super::{Engine, Halt, landing};
use crate::text;
use crate::workspace::{Fate, TreeOwner};

/// Lands the held work of `thread`, if it merges and passes its check. The inner result is for the model.
pub(super) async fn land(engine: &Arc<Engine>, thread: &str) -> Result<Result<String, String>, Halt> {
    let owner = match find(engine, thread).await? {
        Ok(owner) => owner,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let check = owner.check.clone();
    let environment = Environment::for_held(engine, owner);
    environment.tree.make().await?;
    let refusal = landing::land(&environment, check.as_deref()).await?;
    environment.tree.end(Fate::Discard).await?;
    if let Some(Refusal { cause, .. }) = refusal {
        return Ok(Err(format!("It stays held, since {cause}\nDispatch `{thread}` again to fix that, or `drop` it.")));
    }
    engine.log(format!("The held work of {thread} has landed."));
    let notes = [vec!["Landed.".into()], environment.tree.notes(), engine.update_checkout().await?].concat();
    Ok(Ok(notes.join("\n")))
}

/// Forgets the held work of `thread`.
pub(super) async fn drop(engine: &Engine, thread: &str) -> Result<Result<String, String>, Halt> {
    if let Err(refusal) = find(engine, thread).await? {
        return Ok(Err(refusal));
    }
    engine.workspace.drop_held(thread).await?;
    engine.log(format!("The held work of {thread} was dropped."));
    Ok(Ok("Dropped.".into()))
}

async fn find(engine: &Engine, thread: &str) -> Result<Result<TreeOwner, String>, Halt> {
    let held = engine.workspace.held().await?;
    let threads: Vec<_> = held.iter().map(|owner| format!("`{}`", owner.thread)).collect();
    let others = if held.is_empty() { "none is".into() } else { format!("that of {} is", text::list(&threads, 20)) };
    let found = held.into_iter().find(|owner| owner.thread == thread);
    Ok(found.ok_or_else(|| format!("No work is held for `{thread}`; {others}.")))
}
