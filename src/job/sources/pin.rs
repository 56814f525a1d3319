//! One entry of the lock file, and the addresses that it may hold.

use serde::{Deserialize, Serialize};

use crate::job::amounts::bad;
use crate::problem::Problem;
use crate::secrets;

/// A source as the lock file pins it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Pin {
    /// The repository. A relative path starts at the project's root.
    pub url: String,
    /// The branch, tag or commit that updates follow; by default the repository's own default branch.
    #[serde(rename = "ref", default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// The commit in use.
    pub commit: String,
    /// The id of that commit's content.
    pub tree: String,
    /// The names of its templates, so that it is fetched only when one is wanted.
    pub templates: Vec<String>,
}

impl Pin {
    pub(super) fn check(&self) -> Result<(), Problem> {
        check_address(&self.url, self.reference.as_deref())?;
        check_id(&self.commit)?;
        check_id(&self.tree)
    }
}

fn check_id(id: &str) -> Result<(), Problem> {
    if id.len() == 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Ok(());
    }
    Err(bad(id, "a git id", "restore the lock file, or delete this entry and add the source again"))
}

pub(super) fn check_address(url: &str, reference: Option<&str>) -> Result<(), Problem> {
    if url.is_empty() || url.starts_with('-') || url.contains(char::is_control) {
        return Err(bad(url, "the address of a git repository", "give a URL or a path"));
    }
    let user = url.strip_prefix("https://").and_then(|rest| rest.split('/').next()?.split_once('@'));
    if secrets::looks_secret("URL", url) || user.is_some_and(|(user, _)| user.len() >= 32) {
        let problem =
            Problem::new("the address holds a password or a token, and the lock file is meant to be committed");
        return Err(problem.help("leave it out, and let a git credential helper or SSH supply it"));
    }
    let allowed = |character: char| character.is_alphanumeric() || "/._-+@".contains(character);
    match reference.filter(|name| !name.starts_with(char::is_alphanumeric) || !name.chars().all(allowed)) {
        Some(name) => Err(bad(name, "a branch, a tag or a commit", "write GIT-URL@REF")),
        None => Ok(()),
    }
}

/// The URL and the ref in `GIT-URL[@REF]`. An `@` before the path belongs to a user's name.
pub(super) fn split_address(address: &str) -> (&str, Option<&str>) {
    let path = match address.find("://") {
        Some(scheme) => address[scheme + 3..].find('/').map_or(address.len(), |slash| scheme + 3 + slash),
        None => address.find([':', '/']).filter(|at| address[*at..].starts_with(':')).unwrap_or(0),
    };
    match address[path..].find('@') {
        Some(at) => (&address[..path + at], Some(&address[path + at + 1..])),
        None => (address, None),
    }
}
