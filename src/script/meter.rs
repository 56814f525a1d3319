//! The bounds on one call into Lua. Only the thread's own CPU time counts, so waiting and a busy machine are free.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::plugin::Host;

/// The CPU time of one call.
pub const CPU: Duration = Duration::from_secs(5);
/// The bytes that one VM may hold.
pub const MEMORY: usize = 256 << 20;
/// How long one built-in function may overrun the limit before its VM is given up. Lua cannot be stopped inside one.
const GRACE: Duration = Duration::from_secs(3);

pub const ABANDONED: &str = "the call was abandoned";

/// One call of a tool, hook or check, or the running of the scripts' top level.
#[derive(Default)]
pub struct Call {
    /// `None` while the scripts load.
    host: Option<Host>,
    /// Set once nobody waits for the result.
    pub abandoned: CancellationToken,
    /// The lines that it has logged.
    pub logged: AtomicUsize,
    used: Mutex<Duration>,
}

impl Call {
    pub fn new(host: Option<Host>) -> Arc<Self> {
        Arc::new(Self { host, ..Self::default() })
    }

    pub fn host(&self) -> mlua::Result<&Host> {
        let advice = "this cannot be used while the script loads, which it does again for each worker; \
                      call it inside a tool, a hook or a check";
        self.host.as_ref().ok_or_else(|| mlua::Error::runtime(advice))
    }
}

/// Keeps the account of whichever call one VM is running.
#[derive(Default)]
pub struct Meter {
    running: Mutex<Option<Stretch>>,
    retired: AtomicBool,
}

/// A stretch of a call between two waits.
struct Stretch {
    call: Arc<Call>,
    /// The thread's CPU clock when the account was last settled.
    settled: Duration,
    /// The call cannot be out of CPU time before this, which spares reading that slower clock.
    deadline: Instant,
}

impl Stretch {
    fn begin(call: Arc<Call>) -> Self {
        let deadline = Instant::now() + CPU.saturating_sub(*call.used.lock());
        Self { call, settled: thread_cpu(), deadline }
    }

    /// Charges the call for the time since the last settling, and returns what it has left.
    fn settle(&mut self) -> Duration {
        let now = thread_cpu();
        let mut used = self.call.used.lock();
        *used += now.saturating_sub(self.settled);
        self.settled = now;
        let left = CPU.saturating_sub(*used);
        self.deadline = Instant::now() + left;
        left
    }
}

impl Meter {
    /// Does `work` on the account of `call`, or with `None` on nobody's.
    pub fn charge<T>(&self, call: Option<Arc<Call>>, work: impl FnOnce() -> T) -> T {
        let outer = self.switch(call);
        let result = work();
        self.switch(outer);
        result
    }

    fn switch(&self, call: Option<Arc<Call>>) -> Option<Arc<Call>> {
        let mut ended = std::mem::replace(&mut *self.running.lock(), call.map(Stretch::begin))?;
        ended.settle();
        Some(ended.call)
    }

    /// The call that is running.
    pub fn call(&self) -> Arc<Call> {
        self.running.lock().as_ref().map(|stretch| stretch.call.clone()).unwrap_or_default()
    }

    /// Lua asks this at each loop and call. Once it fails it keeps failing, so no `pcall` can hold on.
    pub fn check(&self) -> Result<(), String> {
        let mut running = self.running.lock();
        let Some(stretch) = running.as_mut() else { return Ok(()) };
        if stretch.call.abandoned.is_cancelled() {
            return Err(ABANDONED.into());
        }
        if Instant::now() >= stretch.deadline && stretch.settle().is_zero() {
            self.retire();
            return Err(out_of_time());
        }
        Ok(())
    }

    /// Whether the VM is inside one built-in function, well past its call's limit.
    pub fn is_stuck(&self) -> bool {
        self.running.lock().as_ref().is_some_and(|stretch| stretch.deadline.elapsed() > GRACE)
    }

    /// Marks the VM as not to be used again: it broke a limit, and may be left half-way or full.
    pub fn retire(&self) {
        self.retired.store(true, Ordering::Relaxed);
    }

    pub fn is_retired(&self) -> bool {
        self.retired.load(Ordering::Relaxed)
    }
}

pub fn out_of_time() -> String {
    format!(
        "the script used more than {} s of CPU and was stopped; look for an endless loop or a runaway pattern, \
         and leave heavy work to nac.exec",
        CPU.as_secs()
    )
}

pub fn out_of_memory() -> String {
    format!("the script used more than {} MB of memory and was stopped; leave heavy work to nac.exec", MEMORY >> 20)
}

fn thread_cpu() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the write, and this POSIX clock exists for every thread.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
