//! The built-in tools use only what a plugin can. Their source is compiled here a second time, outside the library,
//! where anything private is out of reach.

#![allow(dead_code, unused_imports, reason = "only the library calls most of this code")]

use nac::{executor, job, message, plugin, text};
use nac_executor::disk;

// It knows nothing of a run. A plugin would bring its own HTTP client.
#[path = "../src/net.rs"]
mod net;
#[path = "../src/tools/mod.rs"]
mod tools;

#[test]
fn the_built_in_tools_can_be_written_as_a_plugin() {
    let copies = tools::builtin(tools::Processes::new("unused".into()));
    let originals = nac::tools::builtin(nac::tools::Processes::new("unused".into()));
    assert!(copies.iter().map(|tool| tool.spec()).eq(originals.iter().map(|tool| tool.spec())));
}
