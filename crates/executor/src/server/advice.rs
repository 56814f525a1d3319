//! Telling which setting would allow what the sandbox blocked. The kernel only ever says "permission denied".

use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use super::environment::Environment;
use crate::access::{Access, Network};
use crate::error::Error;
use crate::paths::resolve;

/// How much of an output's end is looked at.
const END: usize = 32 << 10;

const DENIED: &[&str] = &["ermission denied", "EACCES", "ead-only file system", "EROFS"];

/// What is hidden in the view of the home folder is not there at all.
const MISSING: &[&str] = &["o such file", "ENOENT"];

const CROSS_DEVICE: &[&str] = &["ross-device link", "EXDEV"];

const OFFLINE: &[&str] = &[
    "etwork is unreachable",
    "ENETUNREACH",
    "EAI_AGAIN",
    "not resolve",
    "n't resolve",
    "name resolution",
    "t connect to",
];

impl Environment {
    /// A file operation's error in words, with the setting that would have allowed it.
    pub fn failure(&self, verb: &str, path: &str, error: &io::Error) -> Error {
        let blocked = || self.obstacle(&resolve(&self.path(path)).real, verb != "read");
        match error.kind() {
            io::ErrorKind::NotFound if !self.is_covered(path) => Error::Missing(path.into()),
            io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem
                if let Some(why) = blocked() =>
            {
                Error::Refused(format!("cannot {verb} `{path}`: {why}"))
            }
            _ => Error::Failed(format!("cannot {verb} `{path}`: {error}")),
        }
    }

    fn is_covered(&self, path: &str) -> bool {
        let real = resolve(&self.path(path)).real;
        let is_in_view = self.home_view.as_ref().is_some_and(|home| home.holds(&real));
        is_in_view && self.rules.as_ref().is_some_and(|rules| rules.at(&real) == Access::Hidden)
    }

    /// Why the sandbox keeps `real` from being read or, if `writing`, changed.
    pub fn obstacle(&self, real: &Path, writing: bool) -> Option<String> {
        let rules = self.rules.as_ref()?;
        let allow = |key: &str| format!("the user can allow it with `sandbox.{key}` in the job");
        let shown = real.display();
        let folder = real.ancestors().find(|it| it.exists()).unwrap_or(real);
        let is_socket = real.metadata().is_ok_and(|it| it.file_type().is_socket());
        Some(match rules.at(real) {
            _ if is_socket && !rules.sockets.iter().any(|open| real.starts_with(open)) => {
                format!("the sandbox keeps commands from the socket {shown}; {}", allow("write"))
            }
            Access::Hidden if self.tree.as_ref().is_some_and(|tree| tree.in_copy(real).is_some()) => {
                format!("you work in a copy of the workspace, at {}; use relative paths", self.workspace.display())
            }
            Access::Hidden => {
                let key = if real.starts_with("/dev") { "write" } else { "read" };
                format!("the sandbox hides {shown}; {}", allow(key))
            }
            _ if !writing => return None,
            Access::Read if real.starts_with(&self.workspace) => READ_ONLY.into(),
            Access::Read if self.home_view.as_ref().is_some_and(|home| home.is_new_for_tool(real)) => return None,
            Access::Read => format!("the sandbox does not allow writing to {shown}; {}", allow("write")),
            Access::Write if self.home_view.as_ref().is_some_and(|home| home.holds(real)) => return None,
            Access::Write if rules.throughout(folder) < Access::Write => format!(
                "the sandbox guards something inside {}, so nothing new can be made there; use $TMPDIR ({})",
                folder.display(),
                self.temp.display()
            ),
            Access::Write => return None,
        })
    }

    /// What to tell of a command that printed `errors`, if they look like the sandbox's doing.
    pub fn advice(&self, errors: &[u8], failed: bool) -> Option<String> {
        let errors = String::from_utf8_lossy(&errors[errors.len().saturating_sub(END)..]);
        let has = |text: &str, signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
        if let Some(notice) = self.notices.take() {
            return Some(notice);
        }
        match self.rules.as_ref().map(|rules| rules.network).filter(|_| has(&errors, OFFLINE)) {
            Some(Network::Loopback) => {
                return Some("the job sets `sandbox.network: false`, which leaves only its own loopback".into());
            }
            Some(Network::Closed) => {
                return Some("the job sets `sandbox.network: false`, which here also turns off loopback".into());
            }
            _ => {}
        }
        if self.tree.as_ref().is_some_and(|tree| tree.is_overlay()) && has(&errors, CROSS_DEVICE) {
            return Some("a folder that was there when you began cannot be renamed in one step; `mv` works".into());
        }
        if self.tree.as_ref().is_some_and(|tree| tree.is_overlay()) && errors.contains("hardlink different from") {
            return Some("in this tree, a local `git clone` needs `--no-hardlinks`".into());
        }
        if self.rules.is_some() && errors.contains("No usable sandbox") {
            return Some("Chromium cannot make its own sandbox inside this one; give it `--no-sandbox`".into());
        }
        let lines: Vec<&str> = errors.lines().collect();
        let denials = (0..lines.len()).filter(|at| has(lines[*at], DENIED));
        let blocked = denials.take(20).find_map(|at| {
            // Some tools name the path a few lines before the cause.
            match lines[at.saturating_sub(4)..=at].iter().rev().find_map(|line| last_path(line)) {
                Some(path) => self.obstacle(&resolve(&self.path_as_given(path)).real, true),
                None => (self.read_only && self.rules.is_some()).then(|| READ_ONLY.into()),
            }
        });
        let covered = || {
            let mut missing =
                lines.iter().filter(|line| has(line, MISSING)).take(20).filter_map(|line| last_path(line));
            let path = missing.find(|path| self.is_covered(path))?;
            self.obstacle(&resolve(&self.path(path)).real, false)
        };
        blocked.or_else(covered).or_else(|| {
            let mut words = errors.split(|c: char| !c.is_alphanumeric() && c != '_');
            let name = words.find(|word| failed && self.withheld.iter().any(|name| name == word))?;
            Some(format!("{name} is withheld from commands; the user can pass it with `sandbox.env` in the job"))
        })
    }
}

const READ_ONLY: &str =
    "this work is read-only (`read_only`); files can be made in $TMPDIR, such as a copy to build in";

/// The last word of a line that looks like a path, but for the program's own name at its start.
fn last_path(line: &str) -> Option<&str> {
    let program = line.split_once(": ").filter(|(name, _)| name.contains("bin/") && !name.contains(' '));
    let words =
        program.map_or(line, |(_, rest)| rest).rsplit(|c: char| c.is_whitespace() || "'\"`‘’:,()[]".contains(c));
    words.map(|word| word.trim_end_matches('.')).find(|word| word.contains('/') && !word.starts_with("//"))
}
