//! `--set KEY=VALUE`: one key of a budget, changed by a person.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::source::Source;
use super::{ConfigError, keys};
use crate::facts::budget::Unit;
use crate::facts::{Budget, Counter, Limits, Signal, WHOLE_WINDOW};

/// One `KEY=VALUE`, kept as it was typed.
///
/// Parsing checks it in full. Deserializing does not, so that any journal loads; applying it checks again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Override(String);

impl Override {
    /// The overrides that give a run exactly this ceiling.
    pub fn of_ceiling(ceiling: &Limits) -> Vec<Self> {
        Self::of_table("ceiling", &Counter::ALL, ceiling)
    }

    pub fn of_daily_caps(caps: &Limits) -> Vec<Self> {
        Self::of_table("daily", &Counter::DAILY, caps)
    }

    fn of_table(table: &str, counters: &[Counter], limits: &Limits) -> Vec<Self> {
        let written = |counter: Counter, amount: u64| match counter.unit() {
            Unit::Milliseconds => format!("{amount}ms"),
            Unit::Points => format!("{}%", counter.to_json(amount.min(WHOLE_WINDOW))),
            _ => counter.to_json(amount).to_string(),
        };
        let value = |counter| limits.get(counter).map_or("off".to_owned(), |amount| written(counter, amount));
        counters
            .iter()
            .map(|counter| Self(format!("{table}.{}={}", counter.key(), value(*counter))))
            .collect()
    }

    pub fn key(&self) -> &str {
        self.0.split('=').next().unwrap_or_default().trim()
    }

    fn apply(&self, budget: &mut Budget) -> Result<(), ConfigError> {
        keys::apply(budget, &Entry::from_override(&Source::inline("--set", &self.0))?)
    }
}

/// Why a `--set` is refused, worded to follow clap's own "invalid value" line.
#[derive(Debug, thiserror::Error)]
#[error("{}\n  = {}", .0.message, tr!("hint: %{hint}", hint = _0.help))]
pub struct InvalidOverride(ConfigError);

impl FromStr for Override {
    type Err = InvalidOverride;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = Self(text.to_owned());
        parsed.apply(&mut Budget::default()).map_err(InvalidOverride)?;
        Ok(parsed)
    }
}

impl fmt::Display for Override {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Reads an amount of a counter as a budget would have it: `20`, `200k`, `30m` or `$5`.
pub fn parse_amount(counter: Counter, text: &str) -> Result<u64, String> {
    let setting: Override =
        format!("limits.{}={text}", counter.key()).parse().map_err(|error: InvalidOverride| error.0.help)?;
    let budget = Budget::default().with_overrides(&[setting]).map_err(|error| error.help)?;
    budget
        .limits
        .get(counter)
        .filter(|amount| *amount > 0)
        .ok_or_else(|| tr!("give an amount above 0").to_owned())
}

impl Budget {
    /// The changes after which nothing pauses a run.
    pub fn overrides_that_never_pause() -> Vec<Override> {
        let limits = Counter::ALL
            .into_iter()
            .flat_map(|counter| ["limits", "ceiling"].map(|table| format!("{table}.{}", counter.key())));
        let signals = Signal::all().map(|signal| format!("signals.{}", signal.key()));
        let others = ["checkpoint.every", "scope.confirm", "commands.confirm"].map(str::to_owned);
        limits.chain(signals).chain(others).map(|key| Override(format!("{key}=off"))).collect()
    }

    /// This budget with some keys changed. Of two overrides for one key, the later wins.
    pub fn with_overrides(&self, overrides: &[Override]) -> Result<Budget, ConfigError> {
        let mut budget = self.clone();
        overrides.iter().try_for_each(|change| change.apply(&mut budget))?;
        Ok(budget)
    }
}
