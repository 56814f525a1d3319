//! The owner's side of these requests. None is observed, and none is refused for a protected path.

use super::{Kind, Name, Scan, Scanned};
use crate::executor::protocol::Request;
use crate::executor::{Error, Executor};

impl Executor {
    pub(crate) async fn scan(&self, scan: Scan) -> Result<Scanned, Error> {
        let (scanned, _): (Scanned, _) = self.call(Request::Scan(scan), &[]).await?;
        // Names become paths on the user's machine, which a target is not trusted with.
        match scanned.files.iter().find(|seen| !seen.name.is_within()) {
            Some(seen) => Err(Error::Failed(format!("the executor named `{}`, outside the workspace", seen.name))),
            None => Ok(scanned),
        }
    }

    /// The kind and content of each of `names`, unless it is gone, unreadable or too large.
    pub(crate) async fn fetch(&self, names: Vec<Name>) -> Result<Vec<Option<(Kind, Vec<u8>)>>, Error> {
        let (files, body): (Vec<Option<(Kind, usize)>>, _) = self.call(Request::Fetch(names), &[]).await?;
        let mut rest = &body[..];
        let take = |file: Option<(Kind, usize)>| Some((file?.0, rest.split_off(..file?.1)?.to_vec()));
        Ok(files.into_iter().map(take).collect())
    }

    /// Whether anything is at `name`.
    pub(crate) async fn has(&self, name: &Name) -> Result<bool, Error> {
        Ok(self.call(Request::Has(name.clone()), &[]).await?.0)
    }

    /// Replaces the file `name` with one that lacks the `withheld` permissions, or with no `version` removes it.
    pub(crate) async fn put(&self, name: &Name, version: Option<(Kind, &[u8])>, withheld: u32) -> Result<(), Error> {
        let (kind, content) = version.unzip();
        self.call::<()>(Request::Put(name.clone(), kind, withheld), content.unwrap_or_default()).await.map(drop)
    }
}
