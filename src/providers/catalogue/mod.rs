//! The windows and prices of known models.

mod listing;
mod source;
mod table;

pub use listing::{Listing, Tariff, Tier};
pub use source::CATALOGUE_SOURCE;
pub(super) use source::refresh;
pub(super) use table::Catalogue;
