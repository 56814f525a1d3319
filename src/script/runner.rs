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
use super::program::Program;
use super::register::Declared;
use super::vm::Vm;
use crate::plugin::{Error, Host};
use crate::problem::Problem;

/// Most hooks are over sooner than a sleeping thread can be woken, so a caller stays awake this long.
const SPIN: Duration = Duration::from_micros(50);
/// How often a waiting caller looks whether its VM is stuck.
const WATCH: Duration = Duration::from_millis(500);

/// Runs the scripts once, to learn what they declare.
pub fn survey(program: &Arc<Program>) -> Result<Vec<Declared>, Problem> {
    let (reply, result) = std::sync::mpsc::channel();
    let meter = Arc::<Meter>::default();
    let shared = program.clone();
    let metered = meter.clone();
    spawn(move || drop(reply.send(Vm::start(&shared, metered).map(|vm| vm.registry.declared()))))
        .map_err(Problem::new)?;
    let declared = loop {
        match result.recv_timeout(WATCH) {
            Ok(declared) => break declared,
            Err(std::sync::mpsc::RecvTimeoutError::Disconnected) => break Err(CRASHED.into()),
            Err(_) if meter.stuck() => break Err(meter::out_of_time()),
            Err(_) => {}
        }
    };
    let declared = declared.map_err(|error| program.problem(&error))?;
    Ok(program.declared.get_or_init(|| declared).clone())
}

const CRASHED: &str = "the Lua VM crashed";

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<(), String> {
    // Lua allows 200 nested native calls, which the default stack may not hold.
    let started = thread::Builder::new().name("nac-lua".into()).stack_size(16 << 20).spawn(work);
    started.map(drop).map_err(|error| format!("cannot start a thread for Lua: {error}"))
}

/// A function that a script registered, in whichever VM.
pub struct Callback {
    pub program: Arc<Program>,
    pub position: usize,
}

impl Callback {
    /// Calls it in the VM of `host`, and gives its first three results.
    pub async fn call(&self, argument: Value, host: &Host) -> Result<[Value; 3], Error> {
        let runner = host.local::<Slot>().runner(&self.program)?;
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
            match tokio::time::timeout(WATCH, &mut result).await {
                Ok(result) => return Ok(result.map_err(|_| CRASHED)??),
                Err(_) if runner.meter.stuck() => {
                    runner.meter.spend();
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
pub fn share(host: &Host, other: &Host) {
    let runner = host.local::<Slot>().0.lock().clone();
    *other.local::<Slot>().0.lock() = runner;
}

/// Where a context keeps its VM.
#[derive(Default)]
struct Slot(Mutex<Option<Arc<Runner>>>);

impl Slot {
    fn runner(&self, program: &Arc<Program>) -> Result<Arc<Runner>, String> {
        let mut slot = self.0.lock();
        // The run's own context outlives a reload of the job, which brings another program.
        let fit = |runner: &&Arc<Runner>| {
            Arc::ptr_eq(&runner.program, program) && !runner.meter.spent() && !runner.requests.is_closed()
        };
        match slot.as_ref().filter(fit) {
            Some(runner) => Ok(runner.clone()),
            None => Ok(slot.insert(Arc::new(Runner::start(program)?)).clone()),
        }
    }
}

/// The way to a VM. Its thread ends once this is dropped and its calls are over.
struct Runner {
    program: Arc<Program>,
    meter: Arc<Meter>,
    requests: mpsc::UnboundedSender<Request>,
}

impl Runner {
    fn start(program: &Arc<Program>) -> Result<Self, String> {
        let (requests, incoming) = mpsc::unbounded();
        let runner = Self { program: program.clone(), meter: Arc::default(), requests };
        let program = program.clone();
        let meter = runner.meter.clone();
        let runtime = tokio::runtime::Handle::current();
        spawn(move || {
            // Not `runtime.block_on`: a host function needs that for itself, where Lua cannot yield.
            let _runtime = runtime.enter();
            let vm = Vm::start(&program, meter);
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
