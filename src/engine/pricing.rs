//! Gives each response its cost.

use crate::config::Prices;
use crate::facts::{Charge, ResponseUsage};
use crate::text::excerpt;

const MODEL_CHARS: usize = 200;

pub struct Pricing {
    prices: Prices,
    /// The latest model that the agent was seen to use. Some logs do not name it with each response.
    pub model: String,
}

impl Pricing {
    pub fn new(prices: Prices) -> Self {
        Self { prices, model: String::new() }
    }

    pub fn charge_for(&mut self, mut response: ResponseUsage) -> Charge {
        if !response.thread.is_nested() {
            if response.model.is_empty() {
                response.model.clone_from(&self.model);
            } else {
                self.model.clone_from(&response.model);
            }
        }
        let listed = self.prices.cost(&response);
        let ResponseUsage { thread, response, model, usage, cost, is_sum, .. } = response;
        let model = excerpt(&model, MODEL_CHARS);
        let is_estimate = cost.is_none() && listed.is_estimate;
        Charge { thread, response, model, usage, cost: cost.or(Some(listed.amount)), is_estimate, is_sum }
    }
}
