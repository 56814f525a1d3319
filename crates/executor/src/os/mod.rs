//! All that differs between operating systems. A port adds a module beside `linux` that gives the same names.

#[cfg(target_os = "linux")]
mod linux;

#[cfg(target_os = "linux")]
use linux as system;

#[cfg(not(target_os = "linux"))]
compile_error!("nac's executor runs only on Linux");

pub use system::confine::{block_signals_to_executor, confine, gaps, guards_socket_files};
pub use system::connections::{Peer, watch_connections};
pub use system::files::{free_start, make_named_pipe, sync_file_system, widen_pipe};
pub use system::mounts::{Detached, make_all_read_only, make_read_only, may_hold_mount, mount_empty, own_terminals};
pub use system::namespaces::{drop_borrowed_capabilities, join, own_mounts, own_network};
pub use system::overlay::{is_opaque, is_whiteout, make_whiteout, mount_beneath, mount_overlay};
pub use system::paths::{ENDLESS_FOLDERS, TEMPORARY_FOLDERS, devices, own_binary, service_sockets};
pub use system::processes::{
    Memory, ProcessStatus, adopt_orphans, be_killed_first, children, exit_notice, reap_orphans, return_freed_memory,
    withhold_descriptors,
};
pub use system::spawner::{fork_on_request, has_one_thread, request_fork};
