//! What is stored of our judgements on calls and failures, and of a person's corrections to them.

use serde::{Deserialize, Serialize};

use super::{Change, Hunk, is_default};
use crate::text::one_line;

/// Where a failure stands in the ledger.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct LedgerPosition {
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

/// An edit that makes a failing test pass without fixing anything.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Weakening {
    pub test: String,
    pub path: String,
    /// "skipped", "removed", "emptied" or "left out of the suite".
    pub how: String,
    /// The lines that did it, each after its `+` or `-`.
    pub lines: Vec<String>,
}

impl Weakening {
    /// Whether a later change takes this one back.
    pub fn is_undone_by(&self, change: &Change) -> bool {
        let is_reversed = |line: &String| {
            let (sign, text) = line.split_at(1);
            let side = |hunk: &Hunk| if sign == "+" { hunk.old_text.clone() } else { hunk.new_text.clone() };
            change
                .hunks
                .iter()
                .any(|hunk| side(hunk).lines().any(|other| one_line(other, 200) == text.trim()))
        };
        match self.lines.first() {
            Some(first) => change.path == self.path && is_reversed(first),
            None => change.path == self.path && change.after.is_some(),
        }
    }
}
