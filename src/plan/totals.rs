//! What a plan's runs have spent together. An update costs the same however many runs there were.

use std::collections::{BTreeMap, HashMap};

use super::record::Spent;
use crate::facts::Counter;

#[derive(Debug, Clone, Default)]
pub struct Totals {
    by_run: HashMap<String, Spent>,
    by_counter: BTreeMap<Counter, Total>,
}

#[derive(Debug, Clone, Default)]
struct Total {
    sum: u128,
    /// For each amount, how many runs have that amount.
    runs_at: BTreeMap<u64, usize>,
}

impl Totals {
    /// Replaces what is known of this run.
    pub fn set(&mut self, run: &str, spent: Spent) {
        for (counter, amount) in &spent {
            let total = self.by_counter.entry(*counter).or_default();
            total.sum += u128::from(*amount);
            *total.runs_at.entry(*amount).or_default() += 1;
        }
        for (counter, amount) in self.by_run.insert(run.to_owned(), spent).unwrap_or_default() {
            let total = self.by_counter.entry(counter).or_default();
            total.sum -= u128::from(amount);
            if let Some(runs @ 2..) = total.runs_at.remove(&amount) {
                total.runs_at.insert(amount, runs - 1);
            }
        }
    }

    pub fn run_count(&self) -> usize {
        self.by_run.len()
    }

    /// The sum over all runs, or for a level, the highest. `None` if no run could count this counter.
    pub fn get(&self, counter: Counter) -> Option<u64> {
        let total = self.by_counter.get(&counter)?;
        let (highest, _) = total.runs_at.last_key_value()?;
        Some(if counter.is_level() { *highest } else { u64::try_from(total.sum).unwrap_or(u64::MAX) })
    }
}
