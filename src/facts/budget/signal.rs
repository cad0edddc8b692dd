//! Signs of trouble that no counter shows, and what a budget does about each.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

/// A sign that the agent may be off course.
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
    strum::Display,
    strum::IntoStaticStr,
    strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Signal {
    Cycle,
    NoNewEvidence,
    Drift,
    ScopeJump,
    Churn,
    WeakenedTests,
    NoHypothesis,
    Context,
    Stall,
    Blind,
    OnlyTalk,
    CostlyWait,
}

impl Signal {
    pub fn all() -> impl Iterator<Item = Self> {
        <Self as strum::IntoEnumIterator>::iter()
    }

    /// The name in TOML and JSON.
    pub fn key(self) -> &'static str {
        self.into()
    }

    fn default_response(self) -> Response {
        match self {
            Self::Cycle | Self::NoNewEvidence | Self::Drift | Self::Blind | Self::OnlyTalk => Response::Pause,
            Self::ScopeJump | Self::Churn | Self::WeakenedTests | Self::Stall | Self::CostlyWait => {
                Response::Warn
            }
            // A person cannot act on these: the form shows the first, and the agent compacts its context by itself.
            Self::NoHypothesis | Self::Context => Response::Off,
        }
    }
}

/// What happens when a signal fires.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Response {
    Pause,
    Warn,
    Off,
}

/// A budget's `[signals]`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Signals {
    /// Holds every signal, so that a new default never changes the record of an old run.
    #[serde(deserialize_with = "known_responses")]
    responses: BTreeMap<Signal, Response>,
    /// How long a working agent may do nothing before [`Signal::Stall`] fires.
    pub stall_after: Duration,
}

impl Signals {
    pub fn response(&self, signal: Signal) -> Response {
        self.responses[&signal]
    }

    pub fn set(&mut self, signal: Signal, response: Response) {
        self.responses.insert(signal, response);
    }
}

impl Default for Signals {
    fn default() -> Self {
        Self {
            responses: Signal::all().map(|signal| (signal, signal.default_response())).collect(),
            stall_after: Duration::from_mins(10),
        }
    }
}

/// Fills in signals that an earlier version lacked, and skips those of a later one.
fn known_responses<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<Signal, Response>, D::Error> {
    let stored = BTreeMap::<String, Response>::deserialize(from)?;
    let response = |signal: Signal| stored.get(signal.key()).copied().unwrap_or(signal.default_response());
    Ok(Signal::all().map(|signal| (signal, response(signal))).collect())
}
