//! The command line. Progress goes to standard error; answers and data go to standard output.

mod appearance;
mod approval;
mod authoring;
mod changes;
mod doctor;
mod foreground;
mod init;
mod inspect;
mod job_source;
mod junit;
mod keyboard;
mod lines;
mod live;
mod log;
mod log_steps;
mod manage;
mod mcp;
mod models;
mod print;
mod report;
mod serve;
mod session_arg;
mod signals;
mod start;
mod summary;
mod template;
mod test_command;
mod validate;
mod watch;
mod watch_dialog;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use session_arg::SessionArg;
use tokio::signal::unix::{SignalKind, signal};

use crate::frontend::{DETACHED, Failure, Folders};

const EXIT_STATUS: &str = "Exit status: 0 accepted or finished, 1 not accepted, 2 bad job or usage, 3 a limit was \
reached, 4 the provider or nac failed, 5 waiting for your answer, 130 interrupted or cancelled.";

/// Carries a long engineering job to a checked result.
#[derive(Parser)]
#[command(name = "nac", version, after_help = EXIT_STATUS, max_term_width = 110)]
struct Cli {
    /// Work in DIR, not in the current directory
    #[arg(short = 'C', long = "directory", value_name = "DIR", global = true, display_order = 100)]
    directory: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a job file or a template
    Job(start::JobArgs),
    /// Run a job that is only an objective
    Run(start::RunArgs),
    /// Continue a stopped session, answer its question, or give it more to do
    Resume(start::ResumeArgs),
    /// Check a job's criteria against the workspace as it is
    Verify(start::VerifyArgs),
    /// Call one of a job's tools, as a worker would
    Tool(authoring::ToolArgs),
    /// Run Lua tests
    Test(authoring::TestArgs),
    /// Check a job, and show where each part of it comes from
    Validate(validate::ValidateArgs),
    /// Write a starter job, and set up editors for jobs and scripts
    Init(init::InitArgs),
    /// List templates, and share them through git
    #[command(subcommand)]
    Template(template::TemplateCommand),
    /// Print the JSON Schema of job files
    Schema,

    /// Send a message to the orchestrator or to a thread
    Steer(manage::SteerArgs),
    /// Stop a session's run and its kept processes
    Cancel(SessionArg),
    /// List sessions
    Ls(inspect::LsArgs),
    /// Show where a session stands
    Status(inspect::StatusArgs),
    /// Show what happened in a session
    Log(log::LogArgs),
    /// Show the episodes of all threads, or of one
    Episodes(inspect::EpisodesArgs),
    /// Show what the job has changed
    Diff(changes::DiffArgs),
    /// Take back what the job has changed, keeping your own edits
    Undo(changes::UndoArgs),
    /// Write a session as one HTML file, or as Markdown for a pull request
    Report(report::ReportArgs),
    /// Delete sessions
    Rm(manage::RmArgs),

    /// Serve MCP on standard input and output, for another agent
    Mcp(mcp::McpArgs),
    /// Serve the dashboard, and MCP over HTTP
    Serve(serve::ServeArgs),
    /// Try the sandbox, git and the choice of model, and say what is wrong
    Doctor(doctor::DoctorArgs),
    /// List providers, and the windows and prices of models
    Models(models::ModelsArgs),
    /// Print a script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
    #[command(name = DETACHED, hide = true)]
    Detached,
}

pub fn main() -> ExitCode {
    match run_on_tokio(Cli::parse()) {
        Ok(code) => ExitCode::from(code),
        Err(error) => {
            let failure = Failure::from(&error);
            print::error(&failure.message);
            ExitCode::from(failure.code)
        }
    }
}

fn run_on_tokio(cli: Cli) -> Result<u8> {
    let tokio = tokio::runtime::Runtime::new()?;
    let result = tokio.block_on(run(cli));
    tokio.shutdown_background();
    result
}

/// Carries out a command, and returns the exit status.
async fn run(cli: Cli) -> Result<u8> {
    // With a handler, a write past `ulimit -f` fails as on a full disk, and does not kill the process.
    let _file_too_large = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
    let folders = &Folders::find(cli.directory.as_deref())?;
    match cli.command {
        Command::Job(args) => start::job(args, folders).await,
        Command::Run(args) => start::run(args, folders).await,
        Command::Resume(args) => start::resume(args, folders).await,
        Command::Verify(args) => start::verify(args, folders).await,
        Command::Tool(args) => authoring::tool(args, folders).await,
        Command::Test(args) => authoring::test(args, folders).await,
        Command::Validate(args) => validate::validate(args, folders),
        Command::Init(args) => init::init(args, folders).await,
        Command::Template(command) => template::template(command, folders),
        Command::Schema => validate::schema(),
        Command::Detached => start::detached(folders).await,
        Command::Steer(args) => manage::steer(args, folders),
        Command::Cancel(session_arg) => manage::cancel(session_arg, folders).await,
        Command::Diff(args) => changes::diff(args, folders).await,
        Command::Undo(args) => changes::undo(args, folders).await,
        Command::Rm(args) => manage::rm(args, folders).await,
        Command::Ls(args) => inspect::ls(args, folders),
        Command::Status(args) => inspect::status(args, folders),
        Command::Log(args) => log::log(args, folders).await,
        Command::Episodes(args) => inspect::episodes(args, folders),
        Command::Mcp(args) => mcp::mcp(args, folders).await,
        Command::Report(args) => report::report(args, folders).await,
        Command::Serve(args) => serve::serve(args, folders).await,
        Command::Doctor(args) => doctor::doctor(args, folders).await,
        Command::Models(args) => models::models(args, folders).await,
        Command::Completions { shell } => {
            let mut script = vec![];
            clap_complete::generate(shell, &mut Cli::command(), "nac", &mut script);
            print::out(String::from_utf8(script)?);
            Ok(0)
        }
    }
}
