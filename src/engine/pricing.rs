//! Gives each response its cost.

use crate::config::Prices;
use crate::facts::{Charge, ResponseUsage};

pub struct Pricing {
    prices: Prices,
    /// The latest model that the agent was seen to use. Some logs do not name it with each response.
    pub model: String,
}

impl Pricing {
    pub fn new(prices: Prices) -> Self {
        Self { prices, model: String::new() }
    }

    pub fn charge_for(&mut self, response: ResponseUsage) -> Charge {
        let ResponseUsage { thread, response, model, usage, cost, is_sum, .. } = response;
        if !model.is_empty() && !thread.is_nested() {
            self.model.clone_from(&model);
        }
        let model = if thread.is_nested() { &model } else { &self.model };
        let known = cost.or_else(|| self.prices.cost(model, usage, !is_sum));
        let cost = known.unwrap_or_else(|| self.prices.upper_estimate(usage));
        Charge { thread, response, usage, cost: Some(cost), is_estimate: known.is_none(), is_sum }
    }
}
