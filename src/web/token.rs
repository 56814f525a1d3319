//! The server's token, and the key that it is made from.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

const KEY_FILE: &str = "serve.key";
const KEY_BYTES: usize = 32;

/// The secret that every request must carry.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// The token for `port`, which is the same each time. It comes from a key in `home`, where workers cannot look.
    ///
    /// Each port has its own, so that a server on one cannot be made to vouch for an impostor on another.
    pub fn of(home: &Path, port: u16) -> Result<Self> {
        let path = home.join(KEY_FILE);
        let failure = || format!("cannot keep the server's key in {}", path.display());
        make_key(home, &path).with_context(failure)?;
        let key = fs::read(&path).with_context(failure)?;
        ensure!(key.len() == KEY_BYTES, "{} is damaged; delete it, and a new key is made", path.display());
        Ok(Self(digest(&port.to_be_bytes(), &key)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Compares in constant time.
    pub fn matches(&self, given: &str) -> bool {
        given.trim().as_bytes().ct_eq(self.0.as_bytes()).into()
    }

    /// An answer to `challenge` that only a holder of the token can give.
    pub fn proof(&self, challenge: &[u8]) -> String {
        digest(challenge, self.0.as_bytes())
    }
}

/// Makes the key unless it exists. It appears whole or not at all, so servers that start together agree.
fn make_key(home: &Path, path: &Path) -> std::io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    nac_executor::disk::private_folder(home)?;
    let mut file = tempfile::NamedTempFile::new_in(home)?;
    let mut key = [0; KEY_BYTES];
    getrandom::fill(&mut key).map_err(|error| std::io::Error::other(error.to_string()))?;
    file.write_all(&key)?;
    file.as_file().sync_data()?;
    match file.persist_noclobber(path) {
        Ok(_) => Ok(()),
        // Another server made it first.
        Err(_) if path.exists() => Ok(()),
        Err(failure) => Err(failure.error),
    }
}

/// The secret comes last, so that one digest cannot be extended into another.
fn digest(subject: &[u8], secret: &[u8]) -> String {
    format!("{:x}", Sha256::new().chain_update(subject).chain_update(secret).finalize())
}
