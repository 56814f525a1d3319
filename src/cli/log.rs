//! `nac log`: a session's events or, in full, the steps of its workers and auditors.

use anyhow::Result;
use futures::StreamExt;
use nac::session::{Event, Record, Session};

use super::lines::{self, Detail, time_of_day};
use super::log_steps::print_steps;
use super::{SessionArg, print};
use crate::frontend::{AgentFilter, Folders};

#[derive(clap::Args)]
pub struct LogArgs {
    #[command(flatten)]
    session_arg: SessionArg,
    #[command(flatten)]
    filter: AgentFilter,
    /// Show every step of workers and auditors, each call with its arguments and result
    #[arg(long)]
    full: bool,
    /// Go on until the run ends
    #[arg(long, short)]
    follow: bool,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

pub async fn log(args: LogArgs, folders: &Folders) -> Result<u8> {
    let session = args.session_arg.find(folders)?;
    let may_be_yet_to_come = args.follow && session.is_live();
    if !args.filter.is_everyone() && !may_be_yet_to_come {
        let (view, _) = session.view()?;
        args.filter.check(&view)?;
    }
    let shown = async {
        if args.full {
            print_steps(&session, &args.filter, args.follow, args.json).await
        } else {
            print_events(&session, &args).await
        }
    };
    tokio::select! {
        biased;
        shown = shown => shown?,
        () = print::stdout_closed() => {}
    }
    Ok(0)
}

async fn print_events(session: &Session, args: &LogArgs) -> Result<()> {
    let show = |record: Record| {
        if !concerns(&args.filter, &record.event) {
            return;
        }
        if args.json {
            print::json(&record);
        } else if let Some(line) = lines::line(&record, Detail::All) {
            print::out(format_args!("{} {line}", time_of_day(record.at)));
        }
    };
    let mut reader = session.reader()?;
    reader.read(show)?;
    if args.follow {
        let mut records = std::pin::pin!(session.follow(reader));
        while let Some(record) = records.next().await {
            show(record?);
        }
    }
    Ok(())
}

fn concerns(filter: &AgentFilter, event: &Event) -> bool {
    match event {
        Event::CallStarted { speaker, .. }
        | Event::CallEnded { speaker, .. }
        | Event::ToolStarted { speaker, .. }
        | Event::ToolEnded { speaker, .. } => filter.covers(speaker),
        Event::AuditStarted { name, .. } | Event::CheckStarted { name, .. } => filter.covers_criterion(name),
        Event::Checked { result, .. } => filter.covers_criterion(&result.name),
        Event::Steered { thread: Some(thread), .. } => filter.covers_thread(thread),
        event => event.thread().map_or(filter.is_everyone(), |thread| filter.covers_thread(thread)),
    }
}
