//! What a run has spent, and when. Sums over several runs, such as a day's total, are made of these.

use std::collections::BTreeMap;

use crate::facts::{Amounts, Cause, Charge, Counter, Entry, Recent, Record, ReturnedLoan, Usage};

/// Every time zone is a whole number of these from UTC, so each period lies within one local day.
const PERIOD_MILLISECONDS: u64 = 15 * 60 * 1000;

const MINUTE_MILLISECONDS: u64 = 60_000;
const KEPT_MINUTES: usize = 60;

/// A quarter of an hour of the work on one prompt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period {
    /// In milliseconds since the epoch.
    pub starts_at: u64,
    /// Counted from 1.
    pub prompt: u32,
}

/// The counters that calls and responses add to. Files, retries and time are not among them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Spending {
    pub periods: BTreeMap<Period, Amounts>,
    /// All input, cached included. No counter has it.
    pub input: BTreeMap<Period, u64>,
    pub total: Amounts,
    pub usage: Usage,
    /// The most that one response has spent.
    pub largest_response: Amounts,
    /// See [`Record::Reserved`]. It counts only while the run's host is alive.
    pub reserved: Amounts,
    /// Set while a run on a worker has no loan.
    pub returned_loan: Option<ReturnedLoan>,
    /// Some of the cost is an upper estimate.
    pub is_cost_estimated: bool,
    /// Each response's usage and cost so far.
    responses: Recent<String, (Usage, u64)>,
    /// The cost of nested agents, which the agent's own figure leaves out.
    nested_cost: u64,
    prompts: u32,
    /// By the minute since the epoch.
    tokens_by_minute: BTreeMap<u64, u64>,
    /// The daily caps that a person has raised, each with the end of its day.
    raised_caps: BTreeMap<Counter, (u64, u64)>,
}

/// How an entry has changed the counters.
#[derive(Default)]
pub struct Movement {
    pub added: Amounts,
    pub removed: Amounts,
}

impl Spending {
    /// The types of the records that [`Self::apply`] reads.
    pub const RECORD_TYPES: &[&str] = &[
        "task_started",
        "prompted",
        "task_opened",
        "call_admitted",
        "call_declined",
        "test_round_seen",
        "tokens_used",
        "cost_reported",
        "quota_seen",
        "reserved",
        "loan_returned",
        "loan_taken",
        "raised",
        "resumed",
    ];

    pub fn apply(&mut self, entry: &Entry) -> Movement {
        let mut movement = Movement::default();
        match &entry.record {
            Record::TaskStarted { .. } | Record::Prompted { .. } | Record::TaskOpened { .. } => {
                self.prompts += 1;
            }
            Record::CallAdmitted { call, steps } => movement.added = Amounts::of_call(call, *steps),
            Record::CallDeclined { refund, .. } => movement.removed.clone_from(refund),
            Record::TestRoundSeen { .. } => movement.added.set(Counter::TestRounds, 1),
            Record::TokensUsed(charge) => movement.added = self.use_tokens(charge, entry.at),
            Record::CostReported { cost } => {
                let ours = self.total.get(Counter::Cost).saturating_sub(self.nested_cost);
                movement.added.set(Counter::Cost, cost.saturating_sub(ours));
                movement.removed.set(Counter::Cost, ours.saturating_sub(*cost));
            }
            Record::QuotaSeen { charged, .. } => movement.added.set(Counter::Quota, *charged),
            Record::Reserved { amounts } => self.reserved.clone_from(amounts),
            Record::LoanReturned(returned) => self.returned_loan = Some(returned.clone()),
            Record::LoanTaken => self.returned_loan = None,
            Record::Resumed(_) => self.reserved = Amounts::default(),
            Record::Raised { cause: Cause::Daily(counter), to, until: Some(until) } => {
                self.raised_caps.insert(*counter, (*to, *until));
            }
            _ => {}
        }
        self.add(entry.at, &movement.added);
        for (counter, amount) in movement.removed.iter() {
            self.remove(counter, amount);
        }
        movement
    }

    /// What the response had used by its latest record.
    pub fn usage_of(&self, response: &String) -> Option<Usage> {
        self.responses.get(response).map(|(usage, _)| *usage)
    }

    /// The tokens of each of the latest minutes, oldest first. There are at most 60.
    pub fn recent_tokens(&self, now: u64, minutes: usize) -> Vec<u64> {
        let tokens_at =
            |ago| self.tokens_by_minute.get(&(now / MINUTE_MILLISECONDS).checked_sub(ago)?).copied();
        (0..minutes.min(KEPT_MINUTES) as u64).rev().map(|ago| tokens_at(ago).unwrap_or(0)).collect()
    }

    /// What was spent from `start` on, which must be the start of a local day.
    pub fn since(&self, start: u64) -> Amounts {
        let periods = self.periods.range(Period { starts_at: start, prompt: 0 }..);
        periods.flat_map(|(_, amounts)| amounts.iter()).collect()
    }

    /// The daily caps that a person has raised in this run, for the day of `now`.
    pub fn raised_daily_caps(&self, now: u64) -> Amounts {
        let current = self.raised_caps.iter().filter(|(_, (_, until))| now < *until);
        current.map(|(counter, (cap, _))| (*counter, *cap)).collect()
    }

    /// The run's host has ended, so nothing is reserved, and no response will be reported again.
    pub fn close(&mut self) {
        self.reserved = Amounts::default();
        self.responses = Recent::default();
    }

    fn use_tokens(&mut self, charge: &Charge, at: u64) -> Amounts {
        let cost = charge.cost.unwrap_or(0);
        let earlier = self.responses.insert(charge.response.clone(), (charge.usage, cost));
        let (usage_before, cost_before) = earlier.unwrap_or_default();
        let more_usage = charge.usage.combine(usage_before, u64::saturating_sub);
        self.usage = self.usage.combine(more_usage, u64::saturating_add);
        let input = self.input.entry(self.period_at(at)).or_default();
        *input = input.saturating_add(more_usage.input);
        self.is_cost_estimated |= charge.is_estimate;
        let more_cost = cost.saturating_sub(cost_before);
        if charge.thread.is_nested() {
            self.nested_cost = self.nested_cost.saturating_add(more_cost);
        }
        if !charge.is_sum {
            let whole =
                [(Counter::Requests, 1), (Counter::Tokens, charge.usage.charged()), (Counter::Cost, cost)];
            self.largest_response.raise_to(&whole.into_iter().collect());
        }
        let more_tokens = charge.usage.charged().saturating_sub(usage_before.charged());
        let requests = u64::from(earlier.is_none());
        [(Counter::Requests, requests), (Counter::Tokens, more_tokens), (Counter::Cost, more_cost)]
            .into_iter()
            .collect()
    }

    fn period_at(&self, at: u64) -> Period {
        Period { starts_at: at - at % PERIOD_MILLISECONDS, prompt: self.prompts.max(1) }
    }

    fn add(&mut self, at: u64, amounts: &Amounts) {
        if !amounts.is_empty() {
            self.periods.entry(self.period_at(at)).or_default().add_all(amounts);
            self.total.add_all(amounts);
        }
        if let tokens @ 1.. = amounts.get(Counter::Tokens) {
            let of_minute = self.tokens_by_minute.entry(at / MINUTE_MILLISECONDS).or_default();
            *of_minute = of_minute.saturating_add(tokens);
            if self.tokens_by_minute.len() > KEPT_MINUTES {
                self.tokens_by_minute.pop_first();
            }
        }
    }

    /// Takes the amount from the latest periods.
    fn remove(&mut self, counter: Counter, mut amount: u64) {
        self.total.set(counter, self.total.get(counter).saturating_sub(amount));
        for amounts in self.periods.values_mut().rev() {
            let taken = amounts.get(counter).min(amount);
            amounts.set(counter, amounts.get(counter) - taken);
            amount -= taken;
            if amount == 0 {
                break;
            }
        }
    }
}
