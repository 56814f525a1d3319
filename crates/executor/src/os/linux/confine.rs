//! Having the kernel hold the executor and all its descendants to its [`AccessRules`].

use std::collections::BTreeMap;
use std::path::Path;

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetStatus, Scope,
};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::process::DumpableBehavior;
use rustix::thread::CapabilitySet;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use crate::access::{Access, AccessRules, Network};
use crate::error::Error;

/// The newest Landlock that nac knows. An older kernel enforces the part of it that it has.
const NEWEST: ABI = ABI::V9;

/// Before this one, any file could be emptied from inside.
const OLDEST: i64 = 3;

/// The one from which it guards signals and abstract sockets, and the one from which it guards sockets with a path.
const WITH_SCOPES: i64 = 6;
const WITH_SOCKET_FILES: i64 = 9;

type Failure = Box<dyn std::error::Error>;

/// What this kernel cannot guard; an error if it cannot confine at all.
pub fn gaps() -> Result<Vec<&'static str>, Error> {
    let version = version();
    if version < OLDEST {
        let state = if version < 0 { "is missing or turned off here" } else { "is too old in this kernel" };
        return Err(Error::Unconfined(format!("Landlock {state}, and nac needs that of Linux 6.2 or later")));
    }
    let gap = "before Linux 6.12, commands can signal your other processes and reach abstract Unix sockets";
    Ok(Vec::from_iter((version < WITH_SCOPES).then_some(gap)))
}

/// Whether [`confine`] itself keeps commands from Unix sockets that have a path.
pub fn guards_socket_files() -> bool {
    version() >= WITH_SOCKET_FILES
}

fn version() -> i64 {
    const ASK_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the call takes no attributes, and only returns a number.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0_usize, ASK_VERSION) }
}

/// Confines the calling thread, and all that it starts, for good.
pub fn confine(rules: &AccessRules) -> Result<(), Error> {
    gaps()?;
    restrict_files(rules).map_err(unconfined)?;
    if rules.network != Network::Open {
        forbid_network(rules.network).map_err(unconfined)?;
    }
    drop_capabilities().map_err(unconfined)?;
    // Commands must not read or steer this process through /proc or ptrace.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable).map_err(unconfined)
}

/// Puts the calling thread, and the commands that it starts, one layer further in. They can then signal each other
/// but not the executor, which has to outlive them to clean up.
pub fn block_signals_to_executor() -> Result<(), Error> {
    restrict_signals().map_err(unconfined)
}

fn restrict_signals() -> Result<(), Failure> {
    // A layer that says nothing of moving files between folders forbids it.
    let mut ruleset = Ruleset::default().handle_access(AccessFs::Refer)?.scope(Scope::Signal)?.create()?;
    grant(&mut ruleset, Path::new("/"), AccessFs::Refer.into())?;
    enforce(ruleset)
}

fn restrict_files(rules: &AccessRules) -> Result<(), Failure> {
    let all = AccessFs::from_all(NEWEST);
    let mut ruleset = Ruleset::default().handle_access(all)?.scope(Scope::from_all(NEWEST))?.create()?;
    let write = all & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::ResolveUnix);
    grant(&mut ruleset, Path::new("/"), AccessFs::ReadDir.into())?;
    rules.grants(&mut |path, access| {
        let rights = if access == Access::Write { write } else { AccessFs::from_read(NEWEST) };
        grant(&mut ruleset, path, rights)
    })?;
    for socket in &rules.sockets {
        grant(&mut ruleset, socket, AccessFs::ResolveUnix.into())?;
    }
    enforce(ruleset)
}

/// What is missing needs no rule. Neither does a link, whose target has its own, and which a worker may have made.
fn grant(ruleset: &mut RulesetCreated, path: &Path, rights: BitFlags<AccessFs>) -> Result<(), Failure> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    if let Ok(opened) = rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
        ruleset.add_rule(PathBeneath::new(opened, rights))?;
    }
    Ok(())
}

fn enforce(ruleset: RulesetCreated) -> Result<(), Failure> {
    match ruleset.restrict_self()?.ruleset {
        RulesetStatus::NotEnforced => Err("the kernel did not enforce the rules".into()),
        _ => Ok(()),
    }
}

/// Landlock cannot tell hosts apart and on most kernels knows only TCP, so no socket but a local one may be made.
fn forbid_network(network: Network) -> Result<(), Failure> {
    let other_than = |family| SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family as u64);
    let mut local = vec![libc::AF_UNIX, libc::AF_NETLINK];
    if network == Network::Loopback {
        local.extend([libc::AF_INET, libc::AF_INET6]);
    }
    let outward = SeccompRule::new(local.into_iter().map(other_than).collect::<Result<_, _>>()?)?;
    // io_uring can make sockets without the call.
    let mut calls = BTreeMap::from([(libc::SYS_socket, vec![outward]), (libc::SYS_io_uring_setup, Vec::new())]);
    if cfg!(target_arch = "x86_64") {
        const X32: i64 = 0x4000_0000;
        calls.extend(calls.clone().into_iter().map(|(call, rules)| (call | X32, rules)));
    }
    let refuse = SeccompAction::Errno(libc::ENETUNREACH as u32);
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}

/// Leaves root what it needs to work with files and users, and nothing that reaches past Landlock, such as loading
/// modules or reading other processes. Landlock has already ruled out gaining any back.
fn drop_capabilities() -> Result<(), Failure> {
    let needed = CapabilitySet::CHOWN
        | CapabilitySet::DAC_OVERRIDE
        | CapabilitySet::FOWNER
        | CapabilitySet::FSETID
        | CapabilitySet::KILL
        | CapabilitySet::SETGID
        | CapabilitySet::SETUID
        | CapabilitySet::NET_BIND_SERVICE;
    let mut held = rustix::thread::capabilities(None)?;
    held.effective &= needed;
    held.permitted &= needed;
    held.inheritable &= needed;
    Ok(rustix::thread::set_capabilities(None, held)?)
}

fn unconfined(failure: impl std::fmt::Display) -> Error {
    Error::Unconfined(failure.to_string())
}
