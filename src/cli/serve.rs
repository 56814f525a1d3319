//! `nac serve`.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use futures::StreamExt;
use tokio::net::TcpListener;

use super::mcp::AllowArgs;
use super::print::{self, DIM, paint};
use super::signals::stop_signals;
use crate::frontend::Folders;
use crate::web::{self, Token};

#[derive(clap::Args)]
pub struct ServeArgs {
    /// The port on 127.0.0.1; 0 takes any free one
    #[arg(long, short, value_name = "N", default_value_t = 7622)]
    port: u16,
    #[command(flatten)]
    allowed: AllowArgs,
}

pub async fn serve(ServeArgs { port, allowed }: ServeArgs, folders: &Folders) -> Result<u8> {
    let mcp = crate::mcp::http(folders, &allowed.roots(folders)?);
    let mut signals = stop_signals()?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {port}; choose another with --port"))?;
    let address = listener.local_addr()?;
    let token = Token::of(&folders.home, address.port())?;
    print::err(paint(DIM, "The dashboard is at this link. Keep it private: whoever has it can run jobs as you."));
    print::out(format_args!("http://{address}/?token={}", token.as_str()));

    let router = web::router(folders, token, mcp);
    // Events are small, and none should wait for the next.
    let listener = listener.tap_io(|connection| {
        let _ = connection.set_nodelay(true);
    });
    tokio::select! {
        served = axum::serve(listener, router) => served?,
        _ = signals.next() => {}
    }
    Ok(0)
}
