//! The three wire formats. Each turns a request into bytes, and a stream of events into a response; none does I/O.
//!
//! Requests borrow the history, and put what may vary between turns after it, so that each one's bytes extend the
//! last one's. Whatever a model wrote, the history that goes back is one that its server accepts.

mod anthropic;
mod chat;
mod decoder;
mod dialect;
mod history;
mod json;
mod responses;

pub(super) use decoder::{CallIds, Decoder, Progress};
pub(super) use dialect::Dialect;

use super::config::Format;
use crate::model::Request;

/// The body of a request, and the decoder of its answer.
pub(super) fn encode<'a>(dialect: &'a Dialect, request: &Request<'_>) -> (Vec<u8>, Box<dyn Decoder + 'a>) {
    match dialect.format {
        Format::Chat => chat::encode(dialect, request),
        Format::Responses => responses::encode(dialect, request),
        Format::Anthropic => anthropic::encode(dialect, request),
    }
}
