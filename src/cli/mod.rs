//! The command line. Progress goes to standard error; answers and data go to standard output.

mod attend;
mod authoring;
mod changes;
mod closing;
mod doctor;
mod init;
mod inspect;
mod junit;
mod keyboard;
mod lines;
mod live;
mod log;
mod manage;
mod mcp;
mod models;
mod print;
mod report;
mod serve;
mod start;
mod template;
mod validate;
mod watch;
mod watching;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use nac::session::Session;
use tokio::signal::unix::{SignalKind, signal};

use crate::frontend::{DETACHED, Failure, Places};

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
    Cancel(Which),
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

/// Which session a command is about.
#[derive(clap::Args)]
struct Which {
    /// The session's id, or its start [default: this directory's latest]
    #[arg(long, short, value_name = "ID")]
    session: Option<String>,
}

impl Which {
    fn find(&self, places: &Places) -> Result<Session, nac::session::Error> {
        let sessions = places.sessions();
        self.session.as_ref().map_or_else(|| sessions.latest(&places.workspace), |id| sessions.find(id))
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let result = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|tokio| {
        let result = tokio.block_on(run(cli));
        tokio.shutdown_background();
        result
    });
    ExitCode::from(result.unwrap_or_else(|error| {
        let failure = Failure::from(&error);
        print::error(&failure.message);
        failure.code
    }))
}

/// Carries out a command, and returns the exit status.
async fn run(cli: Cli) -> Result<u8> {
    // With a handler, a write past `ulimit -f` fails as on a full disk, and does not kill the process.
    drop(signal(SignalKind::from_raw(libc::SIGXFSZ))?);
    let places = &Places::find(cli.directory.as_deref())?;
    match cli.command {
        Command::Job(args) => start::job(args, places).await,
        Command::Run(args) => start::run(args, places).await,
        Command::Resume(args) => start::resume(args, places).await,
        Command::Verify(args) => start::verify(args, places).await,
        Command::Tool(args) => authoring::tool(args, places).await,
        Command::Test(args) => authoring::test(args, places).await,
        Command::Validate(args) => validate::validate(args, places),
        Command::Init(args) => init::init(args, places),
        Command::Template(command) => template::template(command, places),
        Command::Schema => validate::schema(),
        Command::Detached => start::detached(places).await,
        Command::Steer(args) => manage::steer(args, places),
        Command::Cancel(which) => manage::cancel(which, places).await,
        Command::Diff(args) => changes::diff(args, places).await,
        Command::Undo(args) => changes::undo(args, places).await,
        Command::Rm(args) => manage::rm(args, places).await,
        Command::Ls(args) => inspect::ls(args, places),
        Command::Status(args) => inspect::status(args, places),
        Command::Log(args) => log::log(args, places).await,
        Command::Episodes(args) => inspect::episodes(args, places),
        Command::Mcp(args) => mcp::mcp(args, places).await,
        Command::Report(args) => report::report(args, places).await,
        Command::Serve(args) => serve::serve(args, places).await,
        Command::Doctor(args) => doctor::doctor(args, places).await,
        Command::Models(args) => models::models(args, places).await,
        Command::Completions { shell } => {
            let mut script = vec![];
            clap_complete::generate(shell, &mut Cli::command(), "nac", &mut script);
            print::out(String::from_utf8(script)?);
            Ok(0)
        }
    }
}
