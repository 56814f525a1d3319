//! All that differs between operating systems. A port adds a module beside `linux` that gives the same names.

#[cfg(target_os = "linux")]
mod linux;

#[cfg(target_os = "linux")]
use linux as system;

#[cfg(not(target_os = "linux"))]
compile_error!("nac's executor runs only on Linux");

pub use system::confine::{block_signals_to_executor, confine, gaps};
pub use system::files::{free_start, is_on_nfs, make_named_pipe, widen_pipe};
pub use system::paths::{ENDLESS_FOLDERS, TEMPORARY_FOLDERS, devices, own_binary, service_sockets};
pub use system::processes::{
    ProcessStatus, adopt_orphans, children, exit_notice, orphans, reap_orphans, return_freed_memory,
    withhold_descriptors,
};
pub use system::spawner::{fork_on_request, has_one_thread, request_fork};
