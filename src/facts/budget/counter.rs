//! What a budget counts, and a limit for each.
//!
//! Every amount is a `u64`, so sums are exact: time is in milliseconds, cost in millionths of a dollar.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

pub const MILLIS_PER_SECOND: u64 = 1000;
pub const MICROS_PER_DOLLAR: u64 = 1_000_000;

/// Something that an agent spends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Counter {
    Steps,
    Files,
    Retries,
    TestRounds,
    ToolCalls,
    Tokens,
    Time,
    Cost,
}

impl Counter {
    pub const ALL: [Counter; 8] = [
        Self::Steps,
        Self::Files,
        Self::Retries,
        Self::TestRounds,
        Self::ToolCalls,
        Self::Tokens,
        Self::Time,
        Self::Cost,
    ];

    /// The name in TOML and JSON.
    pub fn key(self) -> &'static str {
        match self {
            Self::Steps => "steps",
            Self::Files => "files",
            Self::Retries => "retries",
            Self::TestRounds => "test_rounds",
            Self::ToolCalls => "tool_calls",
            Self::Tokens => "tokens",
            Self::Time => "time",
            Self::Cost => "cost",
        }
    }

    pub fn from_key(key: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|counter| counter.key() == key)
    }

    /// The name in a sentence.
    pub fn label(self) -> &'static str {
        match self {
            Self::TestRounds => "test rounds",
            Self::ToolCalls => "tool calls",
            single_word => single_word.key(),
        }
    }

    /// A short form for the screen. It rounds down, so it never shows more than was spent.
    pub fn format(self, amount: u64) -> String {
        match self {
            Self::Tokens => format_tokens(amount),
            Self::Time => format_seconds(amount / MILLIS_PER_SECOND),
            Self::Cost => format_cost(amount),
            _ => amount.to_string(),
        }
    }

    /// The amount as the JSON summary gives it: time in seconds, cost in dollars.
    pub fn to_json(self, amount: u64) -> serde_json::Value {
        match self {
            Self::Time => (amount as f64 / MILLIS_PER_SECOND as f64).into(),
            Self::Cost => (amount as f64 / MICROS_PER_DOLLAR as f64).into(),
            _ => amount.into(),
        }
    }
}

fn format_tokens(tokens: u64) -> String {
    let (unit, suffix) = match tokens {
        0..1_000 => return tokens.to_string(),
        1_000..1_000_000 => (1_000, 'k'),
        _ => (1_000_000, 'M'),
    };
    match (tokens / unit, tokens % unit * 10 / unit) {
        (whole @ ..10, tenths @ 1..) => format!("{whole}.{tenths}{suffix}"),
        (whole, _) => format!("{whole}{suffix}"),
    }
}

fn format_seconds(seconds: u64) -> String {
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, seconds) => format!("{seconds}s"),
        (0, minutes @ ..10, seconds @ 1..) => format!("{minutes}m {seconds}s"),
        (0, minutes, _) => format!("{minutes}m"),
        (hours, 0, _) => format!("{hours}h"),
        (hours, minutes, _) => format!("{hours}h {minutes}m"),
    }
}

fn format_cost(micros: u64) -> String {
    let cents = micros / (MICROS_PER_DOLLAR / 100);
    format!("${}.{:02}", cents / 100, cents % 100)
}

/// The most that may be spent of each counter. All are off by default.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Limits(BTreeMap<Counter, u64>);

impl Limits {
    pub fn get(&self, counter: Counter) -> Option<u64> {
        self.0.get(&counter).copied()
    }

    /// Sets a limit, or turns it off.
    pub fn set(&mut self, counter: Counter, limit: Option<u64>) {
        match limit {
            Some(limit) => self.0.insert(counter, limit),
            None => self.0.remove(&counter),
        };
    }

    /// The limits that are on, in the order of [`Counter::ALL`].
    pub fn iter(&self) -> impl Iterator<Item = (Counter, u64)> + '_ {
        self.0.iter().map(|(&counter, &limit)| (counter, limit))
    }

    /// Keeps the lower of each pair of limits.
    pub fn lower_to(&mut self, other: &Limits) {
        for (counter, limit) in other.iter() {
            self.0.entry(counter).and_modify(|own| *own = limit.min(*own)).or_insert(limit);
        }
    }
}

/// Skips unknown counters, so that a journal from a later version still loads.
impl<'de> Deserialize<'de> for Limits {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = BTreeMap::<String, Option<u64>>::deserialize(deserializer)?;
        let known = stored.into_iter().filter_map(|(key, limit)| Counter::from_key(&key).zip(limit));
        Ok(Self(known.collect()))
    }
}
