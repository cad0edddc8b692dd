//! Finds the tightest budget that would have left a share of past runs alone.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::Replayed;
use crate::facts::{Cause, Counter, Signal};
use crate::state::State;

const FITTED: [Counter; 9] = [
    Counter::Steps,
    Counter::Files,
    Counter::Retries,
    Counter::TestRounds,
    Counter::ToolCalls,
    Counter::Requests,
    Counter::Subagents,
    Counter::Tokens,
    Counter::Time,
];

/// The least that a budget must allow, to leave one run alone.
#[derive(Debug, Default)]
pub struct Demand {
    pub limits: BTreeMap<Counter, u64>,
    /// The signals that paused the run, which no higher limit would prevent.
    pub signals: BTreeSet<Signal>,
}

impl Demand {
    pub fn of_replay(replayed: &Replayed) -> Self {
        let mut demand = Self::of(&replayed.state);
        demand.limits.retain(|counter, _| replayed.counts(*counter));
        demand
    }

    pub fn of(state: &State) -> Self {
        // The last allowed retry pauses when it fails, so a run needs one more than it used.
        let limit = |counter: Counter| {
            state.peaks.get(&counter).map(|peak| (counter, peak + u64::from(counter == Counter::Retries)))
        };
        let causes = state.pauses.iter().flat_map(|(pause, _)| &pause.reasons).map(|reason| reason.cause);
        Self {
            limits: FITTED.into_iter().filter(|counter| state.knows(*counter)).filter_map(limit).collect(),
            signals: causes
                .filter_map(|cause| {
                    if let Cause::Signal(
                        signal @ (Signal::Cycle | Signal::NoNewEvidence | Signal::OnlyTalk),
                    ) = cause
                    {
                        Some(signal)
                    } else {
                        None
                    }
                })
                .collect(),
        }
    }

    fn is_met_by(&self, limits: &BTreeMap<Counter, u64>) -> bool {
        self.limits.iter().all(|(counter, needed)| limits.get(counter).is_none_or(|limit| limit >= needed))
    }
}

/// The budget's TOML. `runs` is not empty, and `percent` is above 0 and at most 100.
pub fn calibrate(runs: &[Demand], percent: f64) -> String {
    let wanted = (runs.len() as f64 * percent / 100.0 - 1e-9).ceil() as usize;
    let has_room_for_signals = runs.iter().filter(|run| run.signals.is_empty()).count() >= wanted;
    let left_alone = |limits: &BTreeMap<Counter, u64>| {
        runs.iter()
            .filter(|run| run.is_met_by(limits) && (run.signals.is_empty() || !has_room_for_signals))
            .count()
    };
    let mut needs: BTreeMap<Counter, Vec<u64>> = BTreeMap::new();
    for (counter, needed) in runs.iter().flat_map(|run| &run.limits) {
        needs.entry(*counter).or_default().push(*needed);
    }
    for needs in needs.values_mut() {
        needs.sort_unstable();
    }

    // Each limit pauses different runs, so all limits are raised together until few enough runs are paused.
    let limits_at = |rank: usize| -> BTreeMap<Counter, u64> {
        let at_rank = |needs: &Vec<u64>| needs[(rank * needs.len()).div_ceil(runs.len()).max(1) - 1];
        needs.iter().map(|(counter, needs)| (*counter, rounded_up(*counter, at_rank(needs)))).collect()
    };
    let ranks: Vec<usize> = (wanted..=runs.len()).collect();
    let limits = limits_at(wanted + ranks.partition_point(|rank| left_alone(&limits_at(*rank)) < wanted));

    let mut toml = format!(
        "# It would have left {} of {} alone.\n\ndescription = \"Calibrated to leave {percent}% of past runs alone\"\n\n[limits]\n",
        left_alone(&limits),
        plural!(runs.len(), "past run"),
    );
    for (counter, limit) in &limits {
        let value = if matches!(counter, Counter::Tokens | Counter::Time) {
            format!("\"{}\"", written(*counter, *limit))
        } else {
            limit.to_string()
        };
        let needs = &needs[counter];
        let [median, most] =
            [needs[needs.len() / 2], needs[needs.len() - 1]].map(|amount| counter.format(amount));
        let _ = writeln!(
            toml,
            "{:26}# half needed {median} or less, and the most was {most}",
            format!("{} = {value}", counter.key())
        );
    }
    if !has_room_for_signals {
        toml.push_str("\n[signals]                 # these alone would have paused too many\n");
        for signal in runs.iter().flat_map(|run| &run.signals).collect::<BTreeSet<_>>() {
            let _ = writeln!(toml, "{} = \"warn\"", signal.key());
        }
    }
    toml
}

/// Rounds up to a figure that a person would write, and never to zero.
fn rounded_up(counter: Counter, amount: u64) -> u64 {
    let unit = match counter {
        Counter::Tokens => 10_000,
        Counter::Time => 300_000,
        _ if amount > 20 => 5,
        _ => 1,
    };
    amount.max(1).div_ceil(unit).saturating_mul(unit)
}

/// The exact amount, which `Counter::format` would round down.
fn written(counter: Counter, amount: u64) -> String {
    if counter == Counter::Tokens { format!("{}k", amount / 1000) } else { counter.format(amount) }
}
