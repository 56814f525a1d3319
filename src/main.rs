//! The `nac` binary: frontends on the library, which see only its public API.

mod cli;
mod frontend;
mod mcp;
mod web;

fn main() -> std::process::ExitCode {
    nac::executor::enter();
    cli::main()
}
