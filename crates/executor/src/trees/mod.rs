//! Private trees: no command writes to the user's checkout. A worker changes a tree of its own, and a [`Keeper`] alone
//! lands what it made.
//!
//! A tree is an overlay or a copy. Either way it yields a list of edits, on which merging, protection, the diff and
//! undo work. Landed edits wait in a ledger, where later trees see them, until the checkout is brought up to date.
//!
//! A keeper runs where the files are, and is not confined. So it reads a tree only as bytes, and never lets git open
//! a repository that a worker could have written.

mod branches;
mod checkout;
mod collect;
mod copy;
mod diff;
mod disk;
mod displaced;
mod evidence;
mod git;
mod hidden;
mod history;
mod ignored;
mod index;
mod keeper;
mod landing;
mod ledger;
mod links;
mod losses;
mod make;
mod merge;
mod messages;
mod name;
mod objects;
mod operation;
mod origin;
mod outside;
mod overlay;
mod patterns;
mod project;
mod protection;
mod relocate;
mod remover;
mod repositories;
mod shared;
mod stack;
mod tree;
mod undo;
mod work;
mod writer;

pub use disk::remove_all;

pub use git::{PLAIN_GIT, follow_pointer, git_version, gitlinks, run_git_in};
pub use ignored::is_cache;
pub use keeper::Keeper;
pub use messages::*;
pub use name::Name;
pub use objects::{Kind, Version};
pub use patterns::Patterns;
pub use relocate::Relocation;
pub(crate) use tree::{open_lock, share_lock};
pub use work::{Author, Checkpoint, Edit, Owner};
