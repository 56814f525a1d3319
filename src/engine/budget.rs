//! Keeps spending within the limits, however many calls run at once.
//!
//! A call starts only if its worst case fits beside what is spent, what other calls may yet take, and what is kept
//! back so that each active worker can hand off. A call that is cut off counts as its worst case.

use std::sync::Arc;

use tokio::sync::watch;

use super::Halt;
use crate::model::Prices;
use crate::session::Amount;

/// A reply with less room than this is not worth asking for.
pub(super) const SMALLEST_REPLY: u64 = 1024;
/// What a handoff adds to a conversation: the request for it with the last results cut short, and the episode.
const HANDOFF_INPUT: u64 = 2000;
const HANDOFF_OUTPUT: u64 = 1500;

#[derive(Clone)]
pub(super) struct Budget(Arc<watch::Sender<Ledger>>);

#[derive(Default)]
struct Ledger {
    limit: Amount,
    used: Amount,
    in_flight: Amount,
    kept_back: Amount,
}

/// A call that wants to start.
#[derive(Clone, Copy)]
pub(super) struct Bid {
    /// The most input tokens that it can have.
    pub input: u64,
    /// The output tokens that it would like.
    pub output: u64,
    pub prices: Option<Prices>,
    /// Whether a handoff must still be possible after it.
    pub keeps_back: bool,
}

/// One conversation's share of the budget, which is given back when it is dropped.
pub(super) struct Account {
    budget: Budget,
    in_flight: Amount,
    kept_back: Amount,
}

/// Why a call cannot start now.
pub(super) enum Refusal {
    /// Others may free the room.
    NotYet,
    Never(Halt),
}

impl Budget {
    pub fn new(limit: Amount, used: Amount) -> Self {
        Self(Arc::new(watch::Sender::new(Ledger { limit, used, ..Ledger::default() })))
    }

    pub fn set_limit(&self, limit: Amount) {
        self.0.send_modify(|ledger| ledger.limit = limit);
    }

    pub fn account(&self) -> Account {
        Account { budget: self.clone(), in_flight: Amount::default(), kept_back: Amount::default() }
    }
}

impl Bid {
    /// The most that the call can take if its reply may have `output` tokens.
    pub fn worst(&self, output: u64) -> Amount {
        self.price(self.input, output)
    }

    /// The most that a handoff can take after `output` more tokens.
    fn handoff(&self, output: u64) -> Amount {
        if self.keeps_back {
            self.price(self.input + output + HANDOFF_INPUT, HANDOFF_OUTPUT)
        } else {
            Amount::default()
        }
    }

    fn price(&self, input: u64, output: u64) -> Amount {
        let dollars = |p: Prices| (input as f64 * p.input.max(p.cache_write) + output as f64 * p.output) / 1e6;
        Amount { tokens: input.saturating_add(output), dollars: self.prices.map_or(0.0, dollars) }
    }
}

impl Ledger {
    /// The limit that `more` would pass.
    fn passed_by(&self, more: Amount) -> Option<&'static str> {
        let total = self.used + self.in_flight + more;
        let tokens = (total.tokens > self.limit.tokens).then_some("tokens");
        (total.dollars > self.limit.dollars).then_some("cost").or(tokens)
    }
}

impl Account {
    /// Reserves the worst case of `bid`, and returns how long its reply may be.
    pub fn try_admit(&mut self, bid: Bid) -> Result<u64, Refusal> {
        let mut answer = Err(Refusal::NotYet);
        // Taking room frees none, so nobody is woken.
        self.budget.0.send_if_modified(|ledger| {
            let others = ledger.kept_back - self.kept_back;
            let passed = |output| ledger.passed_by(others + bid.worst(output) + bid.handoff(output));
            let smaller = |output: &u64| (*output > SMALLEST_REPLY).then(|| (output * 3 / 4).max(SMALLEST_REPLY));
            let fitting = std::iter::successors(Some(bid.output), smaller).find(|&output| passed(output).is_none());
            // A worker that has not begun also waits for those that have, since they are sure to end.
            let has_not_begun = bid.keeps_back && self.kept_back.tokens == 0;
            let may_be_freed = ledger.in_flight.tokens > 0 || (has_not_begun && others.tokens > 0);
            answer = match fitting {
                Some(output) if output == bid.output || !may_be_freed => Ok(output),
                _ if may_be_freed => Err(Refusal::NotYet),
                _ => Err(Refusal::Never(Halt::Limit(passed(bid.output.min(SMALLEST_REPLY)).unwrap_or("tokens")))),
            };
            if let Ok(output) = answer {
                self.in_flight = bid.worst(output);
                self.kept_back = bid.handoff(output);
                ledger.in_flight = ledger.in_flight + self.in_flight;
                ledger.kept_back = others + self.kept_back;
            }
            false
        });
        answer
    }

    /// Waits until `bid` is admitted, or never can be.
    pub async fn admit(&mut self, bid: Bid) -> Result<u64, Halt> {
        let mut changes = self.budget.0.subscribe();
        loop {
            match self.try_admit(bid) {
                Ok(output) => return Ok(output),
                Err(Refusal::Never(halt)) => return Err(halt),
                Err(Refusal::NotYet) => drop(changes.changed().await),
            }
        }
    }

    /// Ends the call in flight, which took `taken` or, if that is unknown, its worst case. From here on only a
    /// handoff after `next` is kept back.
    pub fn settle(&mut self, taken: Option<Amount>, next: Option<Bid>) {
        let kept_back = next.map(|bid| bid.handoff(0)).filter(|less| less.tokens < self.kept_back.tokens);
        self.close(taken.unwrap_or(self.in_flight), kept_back.unwrap_or(self.kept_back));
    }

    fn close(&mut self, taken: Amount, kept_back: Amount) {
        self.budget.0.send_modify(|ledger| {
            ledger.used = ledger.used + taken;
            ledger.in_flight = ledger.in_flight - std::mem::take(&mut self.in_flight);
            ledger.kept_back = ledger.kept_back - std::mem::replace(&mut self.kept_back, kept_back) + kept_back;
        });
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.close(self.in_flight, Amount::default());
    }
}
