//! The session commands with 1,000 sessions, one of which holds 100,000 events: `cargo bench --bench sessions`.
//!
//! Each figure is the median time of the whole process. A resume includes its run, which has nothing left to do.

mod support;

use support::{Crowd, measure};

fn main() -> anyhow::Result<()> {
    let crowd = Crowd::new()?;
    for (what, count, words) in [
        ("floor: nac --version", 21, &["--version"][..]),
        ("ls", 21, &["ls"]),
        ("status, of the latest", 21, &["status"]),
        ("status, by id", 21, &["status", "-s", &crowd.large]),
        ("episodes of one thread, 100,000 events", 5, &["episodes", "t1"]),
        ("resume, 100,000 events", 5, &["resume"]),
    ] {
        measure(what, count, || crowd.run(words))?;
    }
    Ok(())
}
