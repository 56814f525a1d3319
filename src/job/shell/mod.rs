//! Reading shell commands, as far as quoting a parameter and judging a criterion need it.

mod scan;
mod strict;
mod tokens;

pub(super) use scan::hazard;
pub(crate) use strict::{NOT_INSTALLABLE, strict};
