//! Confining the executor.

use crate::executor::Error;

pub fn gaps() -> Result<Vec<&'static str>, Error> {
    Ok(Vec::new())
}

pub fn shield() -> Result<(), Error> {
    Ok(())
}
