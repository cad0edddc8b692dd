//! The caps that a run shares with other runs: the day's, and its plan's.
//!
//! A response is paid for before we see its size. So each run reserves room for a request before it allows the
//! request, and waits while the reservations of others would fill the cap. Then all runs together pass a cap by
//! about one response.

mod loans;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::limits::Next;
use super::recorder::Recorder;
use crate::facts::budget::{MICROS_PER_DOLLAR, Needs};
use crate::facts::{Amounts, Cause, Counter, Limits, Loan, Reason};
use crate::state::State;
use crate::text::{Message, sentences};

/// What we expect of a response until we have seen one: a full context of 200k tokens, none of it cached.
const FIRST_RESPONSE: [(Counter, u64); 3] =
    [(Counter::Requests, 1), (Counter::Tokens, 200_000), (Counter::Cost, 2 * MICROS_PER_DOLLAR)];

/// What the person's other runs have spent, as the host has read it from their journals.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct OtherRuns {
    /// The present local day, in milliseconds since the epoch.
    pub day: Range<u64>,
    pub today: Sum,
    /// The daily caps that a person has raised in another run.
    pub raised_daily_caps: Amounts,
    /// The ceiling of the plan that this run is part of, and the plan's other runs.
    pub plan_ceiling: Limits,
    pub plan: Sum,
    /// The tokens of the runs that use the same agent, and so the same quota. Only its rises mean anything.
    pub tokens_of_same_agent: u64,
    /// On a worker: the part of the room under the caps that this run may use.
    pub loan: Option<Loan>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Sum {
    pub used: Amounts,
    pub reserved: Amounts,
    /// Lent to workers that we do not hear from. It counts as used, since it may have been.
    pub lent: Amounts,
    pub largest_response: Amounts,
}

/// One cap on one counter.
struct Cap {
    cause: Cause,
    counter: Counter,
    allowed: u64,
    /// By all runs, this one included.
    used: u64,
    /// The part of `used` that is only lent.
    lent: u64,
    reserved_by_others: u64,
    /// What this run's next response is expected to add.
    next_response: u64,
}

impl Cap {
    fn is_crossed_by(&self, amount: u64) -> bool {
        self.used.saturating_add(amount) > self.allowed
    }

    fn with_loans(&self, message: Message) -> Message {
        if self.lent == 0 {
            return message;
        }
        let lent = self.counter.format(self.lent);
        sentences([message, msg!("That includes %{lent} lent to workers that do not answer.", lent)])
    }
}

impl OtherRuns {
    /// The caps that are crossed, or that what comes next would cross.
    pub fn crossed(&self, run: &Recorder, next: Next) -> Vec<Reason> {
        let is_crossed = |cap: &Cap| {
            let added = match next {
                Next::Nothing => 0,
                Next::Call(call) => Amounts::of_call(call, run.state().steps_for(call)).get(cap.counter),
                // Any response spends something.
                Next::Request => u64::from(cap.counter.needs() == Needs::Usage),
            };
            cap.is_crossed_by(added)
        };
        self.caps(run.state(), run.wall()).filter(is_crossed).map(|cap| self.reason(run, &cap)).collect()
    }

    /// Whether another request may start, beside `own_requests` unanswered requests of this run.
    pub fn has_room(&self, run: &Recorder, own_requests: u64) -> bool {
        // A loan follows the lower of a counter's two caps. If it has all the room under that cap, no more will come.
        let has_last_room = |counter| {
            self.loan.is_some()
                && own_requests == 0
                && self.caps_on_usage(run).any(|cap| cap.counter == counter && cap.reserved_by_others == 0)
        };
        self.caps_on_usage(run).filter(|cap| !has_last_room(cap.counter)).all(|cap| {
            let reserved =
                cap.reserved_by_others.saturating_add(cap.next_response.saturating_mul(own_requests));
            reserved == 0
                || cap.used.saturating_add(reserved).saturating_add(cap.next_response) <= cap.allowed
        })
    }

    /// What this run must reserve for so many unanswered requests.
    pub fn reservation(&self, run: &Recorder, own_requests: u64) -> Amounts {
        let mut reservation = Amounts::default();
        for cap in self.caps_on_usage(run) {
            let amount = cap.next_response.saturating_mul(own_requests);
            reservation.set(cap.counter, amount.max(reservation.get(cap.counter)));
        }
        reservation
    }

    /// Whether a response that is not logged yet could decide a pause.
    pub fn is_near_cap(&self, run: &Recorder) -> bool {
        self.caps_on_usage(run).any(|cap| {
            let margin = cap.next_response.saturating_mul(2).max(cap.allowed / 4);
            cap.used.saturating_add(cap.reserved_by_others).saturating_add(margin) > cap.allowed
        })
    }

    fn caps_on_usage(&self, run: &Recorder) -> impl Iterator<Item = Cap> {
        self.caps(run.state(), run.wall()).filter(|cap| cap.counter.needs() == Needs::Usage)
    }

    fn caps(&self, state: &State, now: u64) -> impl Iterator<Item = Cap> {
        let cap = move |cause, counter, allowed: u64, own: u64, others: &Sum| {
            let seen = [&state.spending.largest_response, &others.largest_response]
                .map(|largest| largest.get(counter));
            let expected = || FIRST_RESPONSE.into_iter().collect::<Amounts>().get(counter);
            let lent = others.lent.get(counter);
            let used = own.saturating_add(others.used.get(counter)).saturating_add(lent);
            let reserved_by_others = match &self.loan {
                // Any room outside the loan may have gone to another run since we last heard.
                Some(loan) => {
                    allowed.saturating_sub(used).saturating_sub(loan.left(counter, state.total(counter)))
                }
                None => others.reserved.get(counter),
            };
            Cap {
                cause,
                counter,
                allowed,
                used,
                lent,
                reserved_by_others,
                next_response: seen.into_iter().find(|amount| *amount > 0).unwrap_or_else(expected),
            }
        };
        // Until the host has named the day, no daily cap can be judged.
        let daily =
            state.budget.daily.iter().filter(|_| !self.day.is_empty()).map(move |(counter, allowed)| {
                let raised = [&self.raised_daily_caps, &state.spending.raised_daily_caps(now)]
                    .map(|caps| caps.get(counter));
                let allowed = raised.into_iter().fold(allowed, u64::max);
                cap(
                    Cause::Daily(counter),
                    counter,
                    allowed,
                    state.spending.since(self.day.start).get(counter),
                    &self.today,
                )
            });
        let plan = self.plan_ceiling.iter().map(move |(counter, allowed)| {
            cap(Cause::PlanCeiling(counter), counter, allowed, state.spending.total.get(counter), &self.plan)
        });
        daily.chain(plan)
    }

    fn reason(&self, run: &Recorder, cap: &Cap) -> Reason {
        let label = cap.counter.label();
        let [used, allowed] = [cap.used, cap.allowed].map(|amount| cap.counter.format(amount));
        if cap.cause == Cause::PlanCeiling(cap.counter) {
            let message = msg!(
                "The plan's ceiling on %{label} %{used}/%{allowed}: its tasks have no more left.",
                label,
                used,
                allowed
            );
            return Reason::new(cap.cause, cap.with_loans(message));
        }
        let message = msg!(
            "Daily cap on %{label} %{used}/%{allowed}: all your runs together have spent that today.",
            label,
            used,
            allowed
        );
        let allowance = (run.state().budget.daily.get(cap.counter).unwrap_or(0) / 2).max(1);
        let raise_to = Some(cap.used.saturating_add(allowance));
        Reason { resets_at: Some(self.day.end), raise_to, ..Reason::new(cap.cause, cap.with_loans(message)) }
    }
}
