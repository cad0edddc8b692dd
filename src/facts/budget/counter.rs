//! What a budget counts, and a limit for each.
//!
//! Every amount is a `u64`, so sums are exact: time is in milliseconds, cost in millionths of a dollar, and quota
//! in hundredths of a percent.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use strum::{EnumCount, EnumString, IntoStaticStr, VariantArray};

use crate::facts::{Action, Call, POINT};
use crate::text::Message;

const MILLIS_PER_SECOND: u64 = 1000;
pub const MICROS_PER_DOLLAR: u64 = 1_000_000;

/// Something that an agent spends. Its name in TOML and JSON is the variant's name in snake case.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    EnumCount,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Counter {
    Steps,
    Files,
    Retries,
    TestRounds,
    ToolCalls,
    Requests,
    Subagents,
    Tokens,
    Time,
    Cost,
    Quota,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Unit {
    Count,
    Tokens,
    Milliseconds,
    /// Millionths of a dollar.
    Microdollars,
    /// Hundredths of a percent of a subscription's weekly window.
    Points,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    /// Adds up over calls, tasks and runs. A run pauses before it would pass the limit.
    Sum,
    /// Rises and falls, so several runs have the highest of their levels. A run pauses when it reaches the limit.
    Level,
}

/// What we must be able to see in order to count a counter.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Needs {
    /// The host measures it, with no help from the agent.
    Nothing,
    Calls,
    CallsAndResults,
    Usage,
    Quota,
}

/// All that the rest of the program knows about one counter.
struct Row {
    unit: Unit,
    kind: Kind,
    needs: Needs,
    /// What a call adds when it is admitted, if the call alone decides that.
    per_call: fn(&Call) -> u64,
}

impl Counter {
    pub const ALL: [Self; Self::COUNT] = *Self::VARIANTS.first_chunk().expect("COUNT counts the variants");
    /// The counters that `[daily]` can cap.
    pub const DAILY: [Self; 2] = [Self::Tokens, Self::Cost];

    /// The table of counters.
    fn row(self) -> Row {
        use Kind::{Level, Sum};
        use Needs::{Calls, CallsAndResults, Nothing, Quota, Usage};
        use Unit::{Count, Microdollars, Milliseconds, Points, Tokens};
        let row = |unit, kind, needs| Row { unit, kind, needs, per_call: |_| 0 };
        match self {
            Self::Steps => row(Count, Sum, Calls),
            Self::Files => row(Count, Sum, Nothing),
            Self::Retries => row(Count, Level, CallsAndResults),
            Self::TestRounds => {
                Row { per_call: |call| call.is_test_round.into(), ..row(Count, Sum, CallsAndResults) }
            }
            Self::ToolCalls => Row { per_call: |_| 1, ..row(Count, Sum, Calls) },
            Self::Requests => row(Count, Sum, Usage),
            Self::Subagents => {
                Row { per_call: |call| (call.action == Action::Delegate).into(), ..row(Count, Sum, Calls) }
            }
            Self::Tokens => row(Tokens, Sum, Usage),
            Self::Time => row(Milliseconds, Sum, Nothing),
            Self::Cost => row(Microdollars, Sum, Usage),
            Self::Quota => row(Points, Sum, Quota),
        }
    }

    /// The name in TOML and JSON.
    pub fn key(self) -> &'static str {
        self.into()
    }

    pub fn from_key(key: &str) -> Option<Self> {
        key.parse().ok()
    }

    /// The name in a sentence.
    pub fn label(self) -> Message {
        match self {
            Self::Steps => msg!("steps"),
            Self::Files => msg!("files"),
            Self::Retries => msg!("retries"),
            Self::TestRounds => msg!("full test runs"),
            Self::ToolCalls => msg!("tool calls"),
            Self::Requests => msg!("requests"),
            Self::Subagents => msg!("sub-agents"),
            Self::Tokens => msg!("tokens"),
            Self::Time => msg!("time"),
            Self::Cost => msg!("cost"),
            Self::Quota => msg!("weekly quota"),
        }
    }

    /// The name in a narrow column.
    pub fn short_label(self) -> String {
        match self {
            Self::TestRounds => tr!("suites").to_owned(),
            Self::ToolCalls => tr!("calls").to_owned(),
            Self::Subagents => tr!("agents").to_owned(),
            Self::Quota => tr!("quota").to_owned(),
            _ => self.label().to_string(),
        }
    }

    pub fn unit(self) -> Unit {
        self.row().unit
    }

    pub fn is_level(self) -> bool {
        self.row().kind == Kind::Level
    }

    pub fn needs(self) -> Needs {
        self.row().needs
    }

    pub fn per_call(self, call: &Call) -> u64 {
        (self.row().per_call)(call)
    }

    /// A short form for the screen. It rounds down, so it never shows more than was spent.
    pub fn format(self, amount: u64) -> String {
        match self.unit() {
            Unit::Count => amount.to_string(),
            Unit::Tokens => format_tokens(amount),
            Unit::Milliseconds => format_seconds(amount / MILLIS_PER_SECOND),
            Unit::Microdollars => format_cost(amount),
            Unit::Points => format_points(amount),
        }
    }

    /// The amount as the JSON summary gives it: time in seconds, cost in dollars, quota in percent.
    pub fn to_json(self, amount: u64) -> serde_json::Value {
        match self.unit() {
            Unit::Count | Unit::Tokens => amount.into(),
            Unit::Milliseconds => (amount as f64 / MILLIS_PER_SECOND as f64).into(),
            Unit::Microdollars => (amount as f64 / MICROS_PER_DOLLAR as f64).into(),
            Unit::Points if amount.is_multiple_of(POINT) => (amount / POINT).into(),
            Unit::Points => (amount as f64 / POINT as f64).into(),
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

fn format_points(amount: u64) -> String {
    match (amount / POINT, amount % POINT * 10 / POINT) {
        (whole @ ..10, tenths @ 1..) => format!("{whole}.{tenths}%"),
        (whole, _) => format!("{whole}%"),
    }
}

/// An amount of each counter. A counter that is left out is 0.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Amounts(Limits);

impl Amounts {
    pub fn get(&self, counter: Counter) -> u64 {
        self.0.get(counter).unwrap_or(0)
    }

    pub fn set(&mut self, counter: Counter, amount: u64) {
        self.0.set(counter, Some(amount).filter(|amount| *amount > 0));
    }

    pub fn add(&mut self, counter: Counter, amount: u64) {
        self.set(counter, self.get(counter).saturating_add(amount));
    }

    pub fn add_all(&mut self, other: &Self) {
        for (counter, amount) in other.iter() {
            self.add(counter, amount);
        }
    }

    /// Keeps the higher of each pair of amounts.
    pub fn raise_to(&mut self, other: &Self) {
        for (counter, amount) in other.iter() {
            self.set(counter, self.get(counter).max(amount));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The amounts that are not 0.
    pub fn iter(&self) -> impl Iterator<Item = (Counter, u64)> + '_ {
        self.0.iter()
    }

    /// What a call adds when it is admitted.
    pub fn of_call(call: &Call, steps: u64) -> Self {
        let per_call = Counter::ALL.map(|counter| (counter, counter.per_call(call)));
        per_call.into_iter().chain([(Counter::Steps, steps)]).collect()
    }
}

impl FromIterator<(Counter, u64)> for Amounts {
    fn from_iter<I: IntoIterator<Item = (Counter, u64)>>(amounts: I) -> Self {
        let mut sum = Self::default();
        for (counter, amount) in amounts {
            sum.add(counter, amount);
        }
        sum
    }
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

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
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
