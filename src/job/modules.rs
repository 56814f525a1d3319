//! Finds the Lua modules that a job's scripts require from beside them, so that the job holds those too.

use std::path::{Path, PathBuf};

use super::files::Files;
use super::paths::{confined, normalize};
use super::resolved::Source;
use crate::problem::Problem;

const QUOTES: [char; 2] = ['"', '\''];

/// Adds to `modules` what `script` requires, and what those require. All must lie `within` that folder.
///
/// A module that is not there is left for Lua to report, since the `require` may be in a comment.
pub(super) fn load(
    files: &mut Files,
    script: &Source,
    within: &Path,
    modules: &mut Vec<Source>,
) -> Result<(), Problem> {
    let mut wanted = required(script);
    while let Some(path) = wanted.pop() {
        let Some(real) = files.find(&path) else { continue };
        if modules.iter().any(|module| module.path == path) {
            continue;
        }
        let text = files.load(confined(real, within)?)?.text;
        let module = Source { path, text };
        wanted.extend(required(&module));
        modules.push(module);
    }
    Ok(())
}

/// The paths in a script's literal `require("./name")` calls.
fn required(script: &Source) -> Vec<PathBuf> {
    let folder = script.path.parent().unwrap_or(Path::new(""));
    let mut paths = Vec::new();
    for after in script.text.split("require").skip(1) {
        let argument = after.trim_start().trim_start_matches('(').trim_start();
        let Some(quoted) = argument.strip_prefix(QUOTES) else { continue };
        let name = quoted.split(QUOTES).next().unwrap_or_default();
        if name.starts_with("./") || name.starts_with("../") {
            let file = format!("{}.lua", name.trim_end_matches(".lua"));
            paths.push(normalize(&folder.join(file)));
        }
    }
    paths
}
