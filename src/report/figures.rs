//! Sums of what runs have spent, which keep track of what is unknown and what is estimated.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::gauge::estimate_mark;
use crate::facts::{Amounts, Counter};
use crate::state::State;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    pub amount: u64,
    /// Some run could not count all of its share, so the true amount may be higher.
    pub is_partial: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub tokens: Figure,
    /// All input, cached included.
    pub input: Figure,
    pub requests: Figure,
    pub cost: Figure,
    pub is_cost_estimated: bool,
}

impl Figure {
    /// `None` if nothing at all is known.
    pub fn known(self) -> Option<u64> {
        (self.amount > 0 || !self.is_partial).then_some(self.amount)
    }

    /// "84k", "84k+" if some share is unknown, or "-" if all of it is.
    pub fn text(self, counter: Counter) -> String {
        let more = if self.is_partial { "+" } else { "" };
        self.known().map_or("-".to_owned(), |amount| format!("{}{more}", counter.format(amount)))
    }

    pub fn json(self, counter: Counter) -> Value {
        self.known().map_or(Value::Null, |amount| counter.to_json(amount))
    }
}

impl Figures {
    /// A part of what the run has spent.
    pub fn of_part(state: &State, amounts: &Amounts, input: u64) -> Self {
        let figure = |counter, amount| Figure { amount, is_partial: !state.knows(counter) };
        let counted = |counter| figure(counter, amounts.get(counter));
        Self {
            tokens: counted(Counter::Tokens),
            input: figure(Counter::Tokens, input),
            requests: counted(Counter::Requests),
            cost: counted(Counter::Cost),
            is_cost_estimated: state.spending.is_cost_estimated,
        }
    }

    pub fn of_run(state: &State) -> Self {
        Self::of_part(state, &state.spending.total, state.spending.usage.input)
    }

    pub fn cost_text(&self) -> String {
        let mark = estimate_mark(self.is_cost_estimated && self.cost.known().is_some());
        format!("{mark}{}", self.cost.text(Counter::Cost))
    }
}

impl AddAssign for Figure {
    fn add_assign(&mut self, other: Self) {
        self.amount = self.amount.saturating_add(other.amount);
        self.is_partial = self.is_partial || other.is_partial;
    }
}

impl AddAssign for Figures {
    fn add_assign(&mut self, other: Self) {
        self.tokens += other.tokens;
        self.input += other.input;
        self.requests += other.requests;
        self.cost += other.cost;
        self.is_cost_estimated = self.is_cost_estimated || other.is_cost_estimated;
    }
}
