//! A counter's use beside its limit.

use serde::{Deserialize, Serialize};

use crate::facts::{Counter, Limits};
use crate::state::State;

/// A gauge warns from this share of its limit.
const NEAR: f64 = 0.8;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Gauge {
    pub counter: Counter,
    pub used: u64,
    pub limit: Option<u64>,
}

impl Gauge {
    /// A gauge of the current task for each counter that this run can count.
    pub fn all(state: &State) -> impl Iterator<Item = Self> {
        let gauge = |counter| Self { counter, used: state.used(counter), limit: state.limits.get(counter) };
        Counter::ALL.into_iter().filter(|counter| state.counted.contains(counter)).map(gauge)
    }

    pub fn share(&self) -> f64 {
        match self.limit {
            Some(limit) if self.used > 0 => self.used as f64 / limit as f64,
            _ => 0.0,
        }
    }

    /// A level with a small limit, such as 3 retries, is also near when one more would reach the limit.
    pub fn is_near(&self) -> bool {
        self.share() >= NEAR
            || (self.counter.is_level() && self.used > 0 && self.limit == Some(self.used + 1))
    }

    /// "9/100", or "9" without a limit.
    pub fn figures(&self) -> String {
        let used = self.counter.format(self.used);
        self.limit.map_or(used.clone(), |limit| format!("{used}/{}", self.counter.format(limit)))
    }

    /// Repeats in text what the gauge's colour shows, for people who cannot see the colour.
    pub fn mark(&self) -> &'static str {
        if self.share() >= 1.0 {
            return "!!";
        }
        if self.is_near() { "!" } else { "" }
    }

    /// "steps 9/10!".
    pub fn text(&self) -> String {
        format!("{} {}{}", self.counter.short_label(), self.figures(), self.mark())
    }
}

/// Each counter whose limit differs, with the old and the new limit as text.
pub fn changed_limits(old: &Limits, new: &Limits) -> impl Iterator<Item = (Counter, String, String)> {
    let changed = Counter::ALL.into_iter().filter(|counter| old.get(*counter) != new.get(*counter));
    changed.map(|counter| (counter, limit_text(old, counter), limit_text(new, counter)))
}

pub fn limit_text(limits: &Limits, counter: Counter) -> String {
    limits.get(counter).map_or("off".to_owned(), |limit| counter.format(limit))
}
