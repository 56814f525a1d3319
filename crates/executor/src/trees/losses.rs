//! Finding the edits that destroy what git cannot bring back.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};

use bstr::ByteSlice;

use super::disk::At;
use super::ledger::Ledger;
use super::name::Name;
use super::objects::{Kind, Objects, Version};
use super::origin::Origin;
use super::work::Edit;

/// A file is replaced wholesale if no more than one part in this many is left of it.
const REMAINDER: usize = 8;
const BLOCK: u64 = 4096;

/// Those of `edits` that delete the user's uncommitted or ignored files, replace them wholesale, or reset them.
pub fn find(edits: &[Edit], origin: &Origin, ledger: &Ledger, objects: &Objects) -> io::Result<Vec<Name>> {
    let moved_to: HashSet<_> = edits.iter().filter_map(|edit| Some(&edit.after.as_ref()?.id)).collect();
    let reported: HashSet<_> = ledger.accepted().flat_map(|work| &work.losses).collect();
    let as_file = |version: &&Version| version.kind == Kind::File;
    let mut losses = vec![];
    for Edit { name, before, after, .. } in edits.iter().filter(|edit| edit.before != edit.after) {
        let Some(before) = before.as_ref().filter(as_file).filter(|it| !moved_to.contains(&it.id)) else { continue };
        // The job's own edits do not make a file its own.
        let Some(users) = ledger.before_the_job(name, before).filter(as_file) else { continue };
        if users != before && reported.contains(name) {
            continue;
        }
        let is_lost = match after.as_ref().filter(as_file) {
            Some(after) => origin.is_reset(name, after) || is_replaced(objects, users, after)?,
            None => objects.path(users).metadata().is_ok_and(|object| object.len() > 0),
        };
        if is_lost && !origin.is_committed(name, users) {
            losses.push(name.clone());
        }
    }
    Ok(losses)
}

fn is_replaced(objects: &Objects, before: &Version, after: &Version) -> io::Result<bool> {
    let (kept, all) = match objects.read_text(before)?.zip(objects.read_text(after)?) {
        Some((before, after)) => kept_lines(&before, &after),
        None => kept_blocks(objects, before, after)?,
    };
    Ok(all > 0 && kept * REMAINDER <= all)
}

/// How many of the lines in `before` are left, and how many it had.
fn kept_lines(before: &[u8], after: &[u8]) -> (usize, usize) {
    let left: HashSet<_> = after.lines().map(|line| line.trim()).collect();
    let lines: Vec<_> = before.lines().map(|line| line.trim()).filter(|line| !line.is_empty()).collect();
    (lines.iter().filter(|line| left.contains(*line)).count(), lines.len())
}

/// The same for the blocks of a binary file, such as the pages of a database.
fn kept_blocks(objects: &Objects, before: &Version, after: &Version) -> io::Result<(usize, usize)> {
    let open = |version| File::open(objects.path(version)).at(&objects.path(version));
    let mut before = open(before)?;
    let mut after = open(after)?;
    let mut kept = 0;
    let mut all = 0;
    loop {
        let old = next_block(&mut before)?;
        if old.is_empty() {
            return Ok((kept, all));
        }
        all += 1;
        kept += usize::from(next_block(&mut after)?.starts_with(&old));
    }
}

fn next_block(file: &mut File) -> io::Result<Vec<u8>> {
    let mut block = Vec::with_capacity(BLOCK as usize);
    file.take(BLOCK).read_to_end(&mut block)?;
    Ok(block)
}
