//! A counter's use beside its limit.

use serde::{Deserialize, Serialize};

use crate::facts::{Counter, Limits};
use crate::state::State;
use crate::text::list_first;

/// A gauge warns from this share of its limit.
const NEAR: f64 = 0.8;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Gauge {
    pub counter: Counter,
    pub used: u64,
    pub limit: Option<u64>,
    /// For tokens: all input, cached included.
    pub input: Option<u64>,
    /// For cost: some of the cost is an upper estimate.
    pub is_estimate: bool,
}

impl Gauge {
    pub fn new(counter: Counter, used: u64, limit: Option<u64>) -> Self {
        Self { counter, used, limit, input: None, is_estimate: false }
    }

    /// Adds whichever of these facts is about the gauge's counter.
    pub fn with_usage(self, input: u64, is_cost_estimated: bool) -> Self {
        Self {
            input: (self.counter == Counter::Tokens && input > 0).then_some(input),
            is_estimate: self.counter == Counter::Cost && is_cost_estimated,
            ..self
        }
    }

    /// A gauge of the current task for each counter that this run knows.
    pub fn all(state: &State) -> impl Iterator<Item = Self> {
        let spending = &state.spending;
        let periods =
            spending.input.iter().filter(|(period, _)| period.prompt == state.since_prompt.number.max(1));
        let input = periods.map(|(_, input)| *input).fold(0, u64::saturating_add);
        Counter::ALL.into_iter().filter(|counter| state.knows(*counter)).map(move |counter| {
            Self::new(counter, state.used(counter), state.limits.get(counter))
                .with_usage(input, spending.is_cost_estimated)
        })
    }

    /// The whole run's use of a counter, with no limit.
    pub fn of_run(state: &State, counter: Counter) -> Self {
        Self::new(counter, state.total(counter), None)
            .with_usage(state.spending.usage.input, state.spending.is_cost_estimated)
    }

    /// Whether the gauge deserves room where room is short. Many tasks never move some of the counters.
    pub fn is_worth_showing(&self) -> bool {
        self.used > 0 || !matches!(self.counter, Counter::Requests | Counter::Subagents | Counter::Quota)
    }

    /// "9", or "~$0.84" for an upper estimate.
    pub fn amount(&self) -> String {
        format!("{}{}", estimate_mark(self.is_estimate), self.counter.format(self.used))
    }

    /// " (all input 14M)", " (upper estimate)" or nothing.
    pub fn remark(&self) -> String {
        match self.input {
            Some(input) => tr!(" (all input %{input})", input = Counter::Tokens.format(input)),
            None if self.is_estimate => tr!(" (upper estimate)").to_owned(),
            None => String::new(),
        }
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
        let used = self.amount();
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

/// What goes before a cost.
pub fn estimate_mark(is_estimate: bool) -> &'static str {
    if is_estimate { "~" } else { "" }
}

/// "tokens, cost": the counters that have no gauge in this run. `None` if every counter has one.
pub fn unknown_counters(state: &State) -> Option<String> {
    let unknown = Counter::ALL.into_iter().filter(|counter| !state.knows(*counter));
    let labels = list_first(unknown.map(Counter::label), usize::MAX);
    (!labels.is_empty()).then(|| labels.to_string())
}

/// Each counter whose limit differs, with the old and the new limit as text.
pub fn changed_limits(old: &Limits, new: &Limits) -> impl Iterator<Item = (Counter, String, String)> {
    let changed = Counter::ALL.into_iter().filter(|counter| old.get(*counter) != new.get(*counter));
    changed.map(|counter| (counter, limit_text(old, counter), limit_text(new, counter)))
}

pub fn limit_text(limits: &Limits, counter: Counter) -> String {
    limits.get(counter).map_or(tr!("off").to_owned(), |limit| counter.format(limit))
}
