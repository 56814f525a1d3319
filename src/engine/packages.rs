//! The instructions of folders below the workspace's top, such as a package's own AGENTS.md. A worker gets each once,
//! after its first call that names a path there. No walk of the workspace looks for them.

use std::collections::HashSet;

use minijinja::context;
use minijinja::value::Serde;

use super::answers::LONGEST_RESULT;
use super::conversation::Conversation;
use super::{Halt, Setup, Toolbox};
use crate::message::Message;
use crate::text;

/// How full the window may be with them.
const FULL_WITH_INSTRUCTIONS: f64 = 0.75;

/// The paths that one worker has named in this run.
#[derive(Default)]
pub(super) struct VisitedPaths(HashSet<String>);

impl VisitedPaths {
    /// The paths in the last reply's calls that are new.
    pub fn add_latest(&mut self, conversation: &Conversation, toolbox: &Toolbox) -> Vec<String> {
        let paths = conversation.last_calls().iter().flat_map(|call| toolbox.paths(&call.name, &call.arguments));
        paths.filter(|path| self.0.insert(path.clone())).collect()
    }
}

/// Adds those of the instructions `found`, each a path and a text, that `conversation` lacks.
pub(super) fn pass_on(
    mut found: Vec<(String, String)>,
    conversation: &mut Conversation,
    setup: &Setup,
) -> Result<(), Halt> {
    let room = conversation.room(FULL_WITH_INSTRUCTIONS).min(LONGEST_RESULT);
    let given = &mut conversation.progress.instruction_files;
    // A package's file is often a link to the root's.
    let is_in_prompt = |text: &String| setup.instructions.iter().any(|(_, shared)| shared == text);
    found.retain(|(path, text)| !given.contains(path) && !is_in_prompt(text));
    if found.is_empty() {
        return Ok(());
    }
    given.extend(found.iter().map(|(path, _)| path.clone()));
    text::share(found.iter_mut().map(|(_, text)| text).collect(), room, "Shortened: read the file for the rest.");
    let message = setup.prompts.render("package.md", context! { instructions => Serde(found) })?;
    conversation.push(Message::user(message));
    Ok(())
}
