//! What checkpoints ask of an executor. None of these requests is observed, and none is refused for a protected path.

use nac_executor::Error;
use nac_executor::protocol::{Frame, Request};
pub use nac_executor::snapshot::*;

use super::client::Executor;

impl Executor {
    pub(crate) async fn scan(&self, scan: Scan) -> Result<Scanned, Error> {
        let scanned: Scanned = self.ask(Request::Scan(scan)).await?;
        // Names become paths on the user's machine, which a target is not trusted with.
        match scanned.files.iter().find(|seen| !seen.name.is_within()) {
            Some(seen) => Err(Error::Failed(format!("the executor named `{}`, outside the workspace", seen.name))),
            None => Ok(scanned),
        }
    }

    /// The kind and content of each of `names`, unless it is gone, unreadable or too large.
    pub(crate) async fn fetch(&self, names: Vec<Name>) -> Result<Vec<Option<(Kind, Vec<u8>)>>, Error> {
        let Frame { header: files, body } = self.call::<Vec<Option<(Kind, usize)>>>(Request::Fetch(names), &[]).await?;
        let mut rest = &body[..];
        let take = |file: Option<(Kind, usize)>| Some((file?.0, rest.split_off(..file?.1)?.to_vec()));
        Ok(files.into_iter().map(take).collect())
    }

    /// Whether anything is at `name`.
    pub(crate) async fn has(&self, name: &Name) -> Result<bool, Error> {
        self.ask(Request::Has(name.clone())).await
    }

    /// Replaces the file `name` with one that lacks the `withheld` permissions, or with no `version` removes it.
    pub(crate) async fn put(&self, name: &Name, version: Option<(Kind, &[u8])>, withheld: u32) -> Result<(), Error> {
        let (kind, content) = version.unzip();
        self.call::<()>(Request::Put { name: name.clone(), kind, withheld }, content.unwrap_or_default()).await?;
        Ok(())
    }
}
