//! Landing a tree's work, and saying in words for a model why it did not.

use super::Halt;
use super::check_command::CheckCommand;
use super::environment::Environment;
use crate::text;
use crate::workspace::{Fate, Review};

/// How many paths a sentence names, and how much of a failed check's output is shown.
const NAMED: usize = 20;
const OUTPUT_SHOWN: usize = 8000;

/// Why work did not land, and what its worker can do.
pub(super) struct Refusal {
    pub cause: String,
    pub advice: &'static str,
}

/// Lands the work in the tree of `environment`, if it merges and the merged result passes `check`. If not, it gives
/// the cause, and the tree then holds the merged result.
pub(super) async fn land(environment: &Environment, check: Option<&str>) -> Result<Option<Refusal>, Halt> {
    let tree = &environment.tree;
    if check.is_none() && !tree.exists().await {
        return Ok(None);
    }
    let _turn = environment.engine().workspace.landing_turn().await;
    if let Some(check) = check {
        // A new tree has all that has landed, and nothing that never lands.
        tree.end(Fate::Hold).await?;
        let conflicts = tree.make().await?;
        if !conflicts.is_empty() {
            return Ok(Some(conflict(&conflicts)));
        }
        let timeout = environment.engine().setup().job.limits.worker_time;
        let command = CheckCommand { script: check, expect: None, timeout, answer: "" };
        let failure = match command.run(&environment.host).await {
            Ok(finding) => Some(finding.message).filter(|_| !finding.pass),
            Err(fault) => Some(fault),
        };
        if let Some(output) = failure {
            let output = text::shorten(&output, OUTPUT_SHOWN);
            let cause = format!("the check `{check}` fails on it, merged with all that has landed:\n{output}");
            return Ok(Some(Refusal { cause, advice: "Your tree now holds that merged result. Fix it there." }));
        }
    }
    let conflicts = tree.end(Fate::Land).await?.conflicts;
    if conflicts.is_empty() {
        return Ok(None);
    }
    tree.make().await?;
    Ok(Some(conflict(&conflicts)))
}

fn conflict(files: &[String]) -> Refusal {
    let cause = format!("it conflicts with work that has landed meanwhile, in: {}.", text::list(files, NAMED));
    let advice = "Your tree now has both, with conflict markers where text overlaps, and your version of a file that \
        cannot be merged. Resolve that, keeping what the other work is for.";
    Refusal { cause, advice }
}

/// What a worker whose tree begins with these conflicts must know.
pub(super) fn conflict_advice(files: &[String]) -> Option<String> {
    let Refusal { cause, advice } = conflict(files);
    (!files.is_empty()).then(|| format!("Your thread's work has not landed, and {cause}\n{advice}"))
}

/// What a worker must hear before its episode counts, if anything.
pub(super) fn warning(review: &Review) -> Option<String> {
    let Review { protected, left_behind, losses, .. } = review;
    let kinds = [
        (protected, "The job protects these, so your changes to them never land, and your work must hold without them"),
        (left_behind, "Of git, only commits and branches land, so these do not"),
        (
            losses,
            "You delete or replace the user's own work, which git cannot bring back. \
            Unless your action calls for that, put these back. If you cannot, say so: nac keeps the old ones for the user",
        ),
    ];
    let found = kinds.into_iter().filter(|(paths, _)| !paths.is_empty());
    let lines: Vec<_> = found.map(|(paths, what)| format!("{what}: {}.", text::list(paths, NAMED))).collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}
