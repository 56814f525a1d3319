//! Three-way merges of files.

use std::io;

use bstr::ByteSlice;
use similar::TextMerge;

use super::objects::{Kind, Objects, Version, are_alike};

/// How a conflict's two sides are marked.
const MINE: &str = "yours";
const OTHER: &str = "landed meanwhile";

pub enum Merged {
    Clean(Option<Version>),
    /// For text, both sides with markers between them; for anything else, the side that was to be merged.
    Conflict(Option<Version>),
}

/// `current`, with the change from `base` to `mine`.
pub fn merge(
    objects: &Objects,
    base: Option<&Version>,
    mine: Option<&Version>,
    current: Option<&Version>,
) -> io::Result<Merged> {
    if current == base && base.is_none_or(|base| base.kind != Kind::Unknown) {
        return Ok(Merged::Clean(mine.cloned()));
    }
    if are_alike(mine, base) || are_alike(mine, current) {
        return Ok(Merged::Clean(current.cloned()));
    }
    let is_known = base.is_none_or(|base| base.kind == Kind::File);
    let (Some(mine_file), Some(current_file), true) = (as_file(mine), as_file(current), is_known) else {
        return Ok(if are_alike(current, base) {
            Merged::Clean(mine.cloned())
        } else {
            Merged::Conflict(mine.cloned())
        });
    };
    let has_my_mode = base.is_some_and(|base| base.mode != mine_file.mode);
    let mode = if has_my_mode { mine_file.mode } else { current_file.mode };
    let file = |id: &String| Some(Version { kind: Kind::File, id: id.clone(), mode });
    if base.is_some_and(|base| base.id == current_file.id) {
        return Ok(Merged::Clean(file(&mine_file.id)));
    }
    if base.is_some_and(|base| base.id == mine_file.id) || mine_file.id == current_file.id {
        return Ok(Merged::Clean(file(&current_file.id)));
    }
    let base_text = base.map_or(Ok(Some(vec![])), |base| objects.read_text(base))?;
    let (Some(base_text), Some(my_text), Some(current_text)) =
        (base_text, objects.read_text(mine_file)?, objects.read_text(current_file)?)
    else {
        return Ok(Merged::Conflict(mine.cloned()));
    };
    let mut lines = TextMerge::from_lines(&base_text[..], &my_text[..], &current_text[..]);
    lines.labels("base", MINE, OTHER);
    let mut content = vec![];
    lines.to_writer(&mut content)?;
    let merged = file(&objects.store_bytes(&content)?);
    Ok(if lines.is_conflicted() { Merged::Conflict(merged) } else { Merged::Clean(merged) })
}

/// Whether `version` still has the markers that [`merge`] wrote.
pub fn has_markers(objects: &Objects, version: &Version) -> io::Result<bool> {
    let markers = [format!("<<<<<<< {MINE}"), format!(">>>>>>> {OTHER}")];
    let text = objects.read_text(version)?.unwrap_or_default();
    Ok(text.lines().any(|line| markers.iter().any(|marker| line == marker.as_bytes())))
}

fn as_file(version: Option<&Version>) -> Option<&Version> {
    version.filter(|version| version.kind == Kind::File)
}
