//! A counter's use beside its limit.

use serde::{Deserialize, Serialize};

use crate::facts::Counter;
use crate::state::State;

/// The share of a limit from which its gauge warns.
const NEAR: f64 = 0.8;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Gauge {
    pub counter: Counter,
    pub used: u64,
    pub limit: Option<u64>,
}

impl Gauge {
    /// For the current task. `None` if the counter cannot be seen.
    pub fn of(state: &State, counter: Counter) -> Option<Self> {
        let (used, limit) = (state.used(counter), state.limits.get(counter));
        state.counted.contains(&counter).then_some(Self { counter, used, limit })
    }

    pub fn name(&self) -> &'static str {
        match self.counter {
            Counter::TestRounds => "tests",
            Counter::ToolCalls => "calls",
            other => other.key(),
        }
    }

    pub fn share(&self) -> f64 {
        match self.limit {
            Some(limit) if self.used > 0 => self.used as f64 / limit as f64,
            _ => 0.0,
        }
    }

    pub fn is_near(&self) -> bool {
        self.share() >= NEAR
            || (self.counter == Counter::Retries && self.used > 0 && self.limit == Some(self.used + 1))
    }

    /// "9/100", or "9" without a limit.
    pub fn figures(&self) -> String {
        let used = self.counter.format(self.used);
        self.limit.map_or(used.clone(), |limit| format!("{used}/{}", self.counter.format(limit)))
    }

    /// Says what the colour says, for those who cannot see it.
    pub fn mark(&self) -> &'static str {
        match (self.share() >= 1.0, self.is_near()) {
            (true, _) => "!!",
            (false, true) => "!",
            (false, false) => "",
        }
    }
}
