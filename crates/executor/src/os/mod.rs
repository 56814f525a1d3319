//! All that differs between operating systems. A port adds a module beside `linux` that gives the same names.

#[cfg(target_os = "linux")]
mod linux;

#[cfg(target_os = "linux")]
use linux as system;

#[cfg(not(target_os = "linux"))]
compile_error!("nac's executor runs only on Linux");

pub use system::confine::{block_signals_to_executor, confine, gaps};
pub use system::files::{free_start, make_named_pipe, sync_file_system, widen_pipe};
pub use system::overlay::{is_opaque, is_whiteout, join_overlay, make_whiteout, mount_beneath, mount_overlay};
pub use system::paths::{ENDLESS_FOLDERS, TEMPORARY_FOLDERS, devices, own_binary, service_sockets};
pub use system::processes::{
    ProcessStatus, adopt_orphans, children, exit_notice, reap_orphans, return_freed_memory, withhold_descriptors,
};
pub use system::spawner::{fork_on_request, has_one_thread, request_fork};
