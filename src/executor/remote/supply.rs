//! Giving a target this very binary, so that nothing has to be installed there.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nac_executor::own_binary;
use nac_executor::protocol::VERSION;
use tokio::io::AsyncWrite;

use crate::executor::launcher::{Launcher, Program};

/// What `start.sh` prints when the binary is not there yet. Its bytes must follow, and then nothing until the greeting.
pub const REQUEST: &str = "nac wants its binary";

/// Where a target keeps nac's state, from its home folder. Workers cannot write there.
pub(super) const STATE: &str = ".local/state/nac";

/// The binary that serves as the executor on this machine.
pub(super) fn binary(launcher: &Launcher) -> Option<&Path> {
    match launcher.program() {
        Program::Itself => Some(own_binary()),
        Program::Binary(path) => Some(path),
        Program::InProcess => None,
    }
}

/// The arguments with which `sh` starts an executor on a target: from the binary that is `mounted` there, or else from
/// a copy that it asks for.
pub(super) fn arguments(launcher: &Launcher, mounted: Option<&str>) -> [String; 7] {
    let lines = include_str!("start.sh").lines().filter(|line| !line.starts_with('#'));
    let script = lines.map(str::trim).collect::<Vec<_>>().join(" ");
    let metadata = binary(launcher).and_then(|binary| binary.metadata().ok());
    let platform = if metadata.is_some() { platform() } else { "none".into() };
    let size = metadata.as_ref().map_or(0, MetadataExt::size);
    let built = metadata.as_ref().map_or(0, MetadataExt::mtime);
    let copy = PathBuf::from(STATE).join(format!("bin/nac-{VERSION}-{size:x}-{built:x}"));
    let path = mounted.map_or_else(|| copy.display().to_string(), String::from);
    ["-c".into(), script, "nac".into(), platform, path, size.to_string(), VERSION.into()]
}

/// Answers [`REQUEST`].
pub async fn send(launcher: &Launcher, to: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
    let binary = tokio::fs::File::open(binary(launcher).ok_or(io::ErrorKind::NotFound)?).await?;
    tokio::io::copy_buf(&mut tokio::io::BufReader::with_capacity(1 << 20, binary), to).await?;
    Ok(())
}

/// As `uname -sm` prints it.
fn platform() -> String {
    let system = rustix::system::uname();
    format!("{} {}", system.sysname().to_string_lossy(), system.machine().to_string_lossy())
}
