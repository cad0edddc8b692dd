//! What is stored of our judgements on calls and failures, and of a person's corrections to them.

use serde::{Deserialize, Serialize};

use super::is_default;

/// Where a failure stands in the ledger.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Placing {
    pub hypothesis: u32,
    /// With this one.
    pub retries: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_investigation: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Correction {
    /// The latest try only looked closer: one retry fewer
    NotARetry,
    /// That idea is given up, and the next try is a new one: its count starts again
    RuledOut,
    /// The failure is gone, or was expected
    Solved,
    /// It is open after all
    Open,
}

/// Why a call was not effective.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Waste {
    RepeatedSearch,
    RepeatedTest,
    InvalidAttempt,
    UnrelatedChange,
}

impl Waste {
    pub const ALL: [Self; 4] =
        [Self::RepeatedSearch, Self::RepeatedTest, Self::InvalidAttempt, Self::UnrelatedChange];

    pub fn label(self) -> &'static str {
        match self {
            Self::RepeatedSearch => "repeated search",
            Self::RepeatedTest => "repeated test",
            Self::InvalidAttempt => "invalid attempt",
            Self::UnrelatedChange => "unrelated change",
        }
    }
}
