//! An executor and nothing else, for nac's `Program::Binary`.

use std::process::ExitCode;

fn main() -> ExitCode {
    nac_executor::enter();
    let version = env!("CARGO_PKG_VERSION");
    eprintln!("This is the executor of nac {version}. nac starts it, with the one argument `executor`.");
    ExitCode::FAILURE
}
