//! Charges tokens and their cost.

use super::{Engine, Stop};
use crate::facts::{Counter, Record, ResponseUsage, Usage};

impl Engine {
    pub(super) fn charge(&mut self, spending: ResponseUsage) {
        let ResponseUsage { thread, response, model, usage, cost, is_sum } = spending;
        // Lines that share a response repeat its usage, or bring it up to date.
        let before = self.state.responses.get(&response).map(|(usage, _)| *usage);
        let usage = usage.combine(before.unwrap_or_default(), u64::max);
        if before == Some(usage) {
            return;
        }
        if usage == Usage::default() {
            return self.thread(&thread).note_usage(0, 0);
        }
        if before.is_none() {
            self.sight.note_response();
        }
        if !model.is_empty() {
            self.model = model;
        }
        let cost = cost.or_else(|| self.prices.cost(&self.model, usage, !is_sum));
        self.thread(&thread).note_usage(usage.charged(), cost.unwrap_or(0));
        if cost.is_none() {
            self.require_price();
        }
        if thread.is_main() && !is_sum {
            self.watch_context(usage.input.saturating_add(usage.output));
        }
        self.record(Record::TokensUsed { thread, response, usage, cost });
    }

    /// Finds a missing price before any of the model's tokens are spent.
    pub(super) fn expect_model(&mut self, model: String) {
        self.model = model;
        if !self.prices.knows(&self.model) {
            self.require_price();
        }
    }

    fn require_price(&mut self) {
        if self.state.is_limited(Counter::Cost) {
            let model = if self.model.is_empty() {
                "the agent's model".to_owned()
            } else {
                format!("`{}`", self.model)
            };
            let message = format!(
                "The budget limits cost, but no price is known for {model}. Add one to prices.toml in supervise's settings folder, or limit tokens instead."
            );
            self.stop_by_request(Stop::for_failure(message));
        }
    }
}
