//! The files that ship inside the binary.

use include_dir::{Dir, include_dir};

static FOLDERS: [(&str, Dir<'_>); 4] = [
    ("jobs", include_dir!("$CARGO_MANIFEST_DIR/jobs")),
    ("lua", include_dir!("$CARGO_MANIFEST_DIR/lua")),
    ("prompts", include_dir!("$CARGO_MANIFEST_DIR/prompts")),
    ("skills", include_dir!("$CARGO_MANIFEST_DIR/skills")),
];

/// The text of a bundled file, by its path in the project, such as `lua/cargo.lua`.
pub fn file(path: &str) -> Option<&'static str> {
    let (top, rest) = path.split_once('/')?;
    folder(top)?.get_file(rest)?.contents_utf8()
}

/// The names of the files and folders directly in `jobs`, `lua`, `prompts` or `skills`.
pub fn names(top: &str) -> impl Iterator<Item = &'static str> {
    folder(top).into_iter().flat_map(Dir::entries).filter_map(|entry| entry.path().to_str())
}

fn folder(top: &str) -> Option<&'static Dir<'static>> {
    FOLDERS.iter().find(|(name, _)| *name == top).map(|(_, folder)| folder)
}
