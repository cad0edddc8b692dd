//! Gives each response its cost, and notices a cost limit that cannot be enforced.

use super::detectors::Finding;
use crate::config::Prices;
use crate::facts::{Counter, ResponseUsage};
use crate::state::State;

pub struct Pricing {
    prices: Prices,
    /// The latest model that the agent was seen to use. Some logs do not name it with each response.
    model: String,
}

impl Pricing {
    pub fn new(prices: Prices) -> Self {
        Self { prices, model: String::new() }
    }

    /// Finds a missing price before any of the model's tokens are spent.
    pub fn on_model(&mut self, state: &State, model: String) -> Option<Finding> {
        self.model = model;
        if self.prices.knows(&self.model) { None } else { self.missing_price(state) }
    }

    pub fn cost_of(&mut self, response: &ResponseUsage) -> Option<u64> {
        if !response.model.is_empty() {
            self.model.clone_from(&response.model);
        }
        response.cost.or_else(|| self.prices.cost(&self.model, response.usage, !response.is_sum))
    }

    pub fn missing_price(&self, state: &State) -> Option<Finding> {
        if !state.is_limited(Counter::Cost) {
            return None;
        }
        let model =
            if self.model.is_empty() { "the agent's model".to_owned() } else { format!("`{}`", self.model) };
        Some(Finding::CannotGoOn(format!(
            "The budget limits cost, but no price is known for {model}. Add one to prices.toml in supervise's \
             settings folder, or limit tokens instead."
        )))
    }
}
