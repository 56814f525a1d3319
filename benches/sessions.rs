//! The session commands with 1,000 sessions, one of which holds 100,000 events: `cargo bench --bench sessions`.
//!
//! Each figure is the median time of the whole process. A resume includes its run, which has nothing left to do.

mod support;

use support::{Fixture, measure};

fn main() -> anyhow::Result<()> {
    let fixture = Fixture::new()?;
    measure("floor: nac --version", 21, || fixture.run(&["--version"]))?;
    measure("ls", 21, || fixture.run(&["ls"]))?;
    measure("status, of the latest", 21, || fixture.run(&["status"]))?;
    measure("status, by id", 21, || fixture.run(&["status", "-s", &fixture.large_session]))?;
    measure("episodes of one thread, 100,000 events", 5, || fixture.run(&["episodes", "t1"]))?;
    measure("resume, 100,000 events", 5, || fixture.run(&["resume"]))?;
    Ok(())
}
