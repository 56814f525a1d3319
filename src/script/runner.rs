//! The thread that runs one context's VM.
//!
//! Calls that wait take turns on it, so a reply's read-only calls overlap. A VM that breaks a limit is dropped, and
//! the context's next call starts another.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::channel::{mpsc, oneshot};
use parking_lot::Mutex;
use serde_json::Value;

use super::meter::{self, Call, Meter};
use super::registry::Declared;
use super::scripts::Scripts;
use super::vm::Vm;
use crate::plugin::{Error, Host};
use crate::problem::Problem;

/// Most hooks are over sooner than a sleeping thread can be woken, so a caller stays awake this long.
const SPIN: Duration = Duration::from_micros(50);
/// How often a waiting caller looks whether its VM is stuck.
const STUCK_CHECK: Duration = Duration::from_millis(500);

/// Runs the scripts once, to learn what they declare. It blocks until they have run.
pub fn declarations(scripts: &Arc<Scripts>) -> Result<Vec<Declared>, Problem> {
    let (reply, result) = std::sync::mpsc::channel();
    let meter = Arc::<Meter>::default();
    let shared = scripts.clone();
    let metered = meter.clone();
    let run_scripts = move || {
        let declared = Vm::start(&shared, metered).map(|vm| vm.registry.declared());
        // The caller may have given up.
        let _ = reply.send(declared);
    };
    spawn(run_scripts).map_err(Problem::new)?;
    let declared = loop {
        match result.recv_timeout(STUCK_CHECK) {
            Ok(declared) => break declared,
            Err(std::sync::mpsc::RecvTimeoutError::Disconnected) => break Err(CRASHED.into()),
            Err(_) if meter.is_stuck() => break Err(meter::out_of_time()),
            Err(_) => {}
        }
    };
    let declared = declared.map_err(|error| scripts.problem(&error))?;
    Ok(scripts.declared.get_or_init(|| declared).clone())
}

const CRASHED: &str = "the Lua VM crashed";

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<(), String> {
    // Lua allows 200 nested native calls, which the default stack may not hold.
    let started = thread::Builder::new().name("nac-lua".into()).stack_size(16 << 20).spawn(work);
    started.map(drop).map_err(|error| format!("cannot start a thread for Lua: {error}"))
}

/// A function that a script registered, in whichever VM.
pub struct Callback {
    pub scripts: Arc<Scripts>,
    pub position: usize,
}

impl Callback {
    /// Calls it in the VM of `host`, and gives its first three results.
    pub async fn call(&self, argument: Value, host: &Host) -> Result<[Value; 3], Error> {
        let runner = host.local::<VmSlot>().runner(&self.scripts)?;
        let call = Call::new(Some(host.clone()));
        let _abandon = call.abandoned.clone().drop_guard();
        let (reply, mut result) = oneshot::channel();
        let request = Request { position: self.position, argument, call, reply };
        runner.requests.unbounded_send(request).map_err(|_| CRASHED)?;
        let began = Instant::now();
        while began.elapsed() < SPIN {
            if let Some(result) = result.try_recv().map_err(|_| CRASHED)? {
                return Ok(result?);
            }
            std::hint::spin_loop();
        }
        loop {
            match tokio::time::timeout(STUCK_CHECK, &mut result).await {
                Ok(result) => return Ok(result.map_err(|_| CRASHED)??),
                Err(_) if runner.meter.is_stuck() => {
                    runner.meter.retire();
                    return Err(meter::out_of_time().into());
                }
                Err(_) => {}
            }
        }
    }
}

struct Request {
    position: usize,
    argument: Value,
    call: Arc<Call>,
    reply: oneshot::Sender<Result<[Value; 3], String>>,
}

/// Lets `other` call into the VM of `host`.
pub fn share_vm(host: &Host, other: &Host) {
    let runner = host.local::<VmSlot>().0.lock().clone();
    *other.local::<VmSlot>().0.lock() = runner;
}

/// Where a context keeps its VM.
#[derive(Default)]
struct VmSlot(Mutex<Option<Arc<Runner>>>);

impl VmSlot {
    fn runner(&self, scripts: &Arc<Scripts>) -> Result<Arc<Runner>, String> {
        let mut slot = self.0.lock();
        // The run's own context outlives a reload of the job, which brings other scripts.
        let is_usable = |runner: &&Arc<Runner>| {
            Arc::ptr_eq(&runner.scripts, scripts) && !runner.meter.is_retired() && !runner.requests.is_closed()
        };
        match slot.as_ref().filter(is_usable) {
            Some(runner) => Ok(runner.clone()),
            None => Ok(slot.insert(Arc::new(Runner::start(scripts)?)).clone()),
        }
    }
}

/// The way to a VM. Its thread ends once this is dropped and its calls are over.
struct Runner {
    scripts: Arc<Scripts>,
    meter: Arc<Meter>,
    requests: mpsc::UnboundedSender<Request>,
}

impl Runner {
    fn start(scripts: &Arc<Scripts>) -> Result<Self, String> {
        let (requests, incoming) = mpsc::unbounded();
        let runner = Self { scripts: scripts.clone(), meter: Arc::default(), requests };
        let scripts = scripts.clone();
        let meter = runner.meter.clone();
        let runtime = tokio::runtime::Handle::current();
        spawn(move || {
            // Not `runtime.block_on`: a host function needs that for itself, where Lua cannot yield.
            let _runtime = runtime.enter();
            let vm = Vm::start(&scripts, meter);
            futures::executor::block_on(incoming.for_each_concurrent(None, |request| answer(&vm, request)));
        })?;
        Ok(runner)
    }
}

async fn answer(vm: &Result<Vm, String>, Request { position, argument, call, reply }: Request) {
    let result = match vm {
        Ok(vm) => vm.call(position, argument, call).await,
        Err(error) => Err(error.clone()),
    };
    // The caller may have gone.
    let _ = reply.send(result);
}
