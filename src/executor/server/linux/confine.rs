//! Having the kernel hold the executor and all its descendants to a [`Reach`].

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

use crate::executor::Error;
use crate::executor::server::reach::{Access, Reach};

/// The newest Landlock that nac knows. An older kernel enforces the part of it that it has.
const NEWEST: ABI = ABI::V9;

/// Before this one, any file could be emptied from inside.
const OLDEST: i64 = 3;

/// What each later version guards.
const GAPS: &[(i64, &str)] = &[
    (6, "before Linux 6.12, commands can signal your other processes and reach abstract Unix sockets"),
    (9, "before Linux 7.1, commands can reach Unix sockets, such as an ssh agent's, Docker's or D-Bus"),
];

type Failure = Box<dyn std::error::Error>;

/// What this kernel cannot guard; an error if it cannot confine at all.
pub fn gaps() -> Result<Vec<&'static str>, Error> {
    const ASK_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the call takes no attributes, and only returns a number.
    let version =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0_usize, ASK_VERSION) };
    if version < OLDEST {
        let state = if version < 0 { "is missing or turned off here" } else { "is too old in this kernel" };
        return Err(Error::Unconfined(format!("Landlock {state}, and nac needs that of Linux 6.2 or later")));
    }
    Ok(GAPS.iter().filter(|(since, _)| version < *since).map(|(_, gap)| *gap).collect())
}

/// Confines the calling thread, and all that it starts, for good.
pub fn confine(reach: &Reach) -> Result<(), Error> {
    gaps()?;
    let steps = || {
        restrict_files(reach)?;
        if !reach.network {
            forbid_network()?;
        }
        drop_capabilities()?;
        // Commands must not read or steer this process through /proc or ptrace.
        Ok(rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
    };
    steps().map_err(unconfined)
}

/// Puts the calling thread, and the commands that it starts, one layer further in. They can then signal each other
/// but not the executor, which has to outlive them to clean up.
pub fn shield() -> Result<(), Error> {
    let layer = || {
        // A layer that says nothing of moving files between folders forbids it.
        let mut ruleset = Ruleset::default().handle_access(AccessFs::Refer)?.scope(Scope::Signal)?.create()?;
        grant(&mut ruleset, Path::new("/"), AccessFs::Refer.into())?;
        enforce(ruleset)
    };
    layer().map_err(unconfined)
}

fn restrict_files(reach: &Reach) -> Result<(), Failure> {
    let all = AccessFs::from_all(NEWEST);
    let mut ruleset = Ruleset::default().handle_access(all)?.scope(Scope::from_all(NEWEST))?.create()?;
    let write = all & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::ResolveUnix);
    let mut outcome = grant(&mut ruleset, Path::new("/"), AccessFs::ReadDir.into());
    let mut add = |path: &Path, rights| {
        if outcome.is_ok() {
            outcome = grant(&mut ruleset, path, rights);
        }
    };
    reach.grants(&mut |path, access| {
        add(path, if access == Access::Write { write } else { AccessFs::from_read(NEWEST) })
    });
    reach.sockets.iter().for_each(|path| add(path, AccessFs::ResolveUnix.into()));
    outcome?;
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
fn forbid_network() -> Result<(), Failure> {
    let other_than = |family| SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family as u64);
    let outward = SeccompRule::new(vec![other_than(libc::AF_UNIX)?, other_than(libc::AF_NETLINK)?])?;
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

fn unconfined(failure: Failure) -> Error {
    Error::Unconfined(failure.to_string())
}
