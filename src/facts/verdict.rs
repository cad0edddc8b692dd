//! What is stored of our judgements on calls and failures, and of a person's corrections to them.

use serde::{Deserialize, Serialize};

use super::{Change, is_default};
use crate::text::{Message, one_line};

/// The hypothesis that a failure belongs to in the ledger.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct LedgerPosition {
    pub hypothesis: u32,
    /// Including this try.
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
            Self::RepeatedSearch => tr!("repeated search"),
            Self::RepeatedTest => tr!("repeated test"),
            Self::InvalidAttempt => tr!("invalid attempt"),
            Self::UnrelatedChange => tr!("unrelated change"),
        }
    }
}

/// An edit that makes a failing test pass without fixing anything.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Weakening {
    pub test: String,
    /// Empty if no edit shows it, and we have only seen that fewer tests ran.
    pub path: String,
    /// As in "skipped", "removed", "emptied" or "left out of the suite".
    pub how: Message,
    /// The lines that weakened the test, each after its `+` or `-`.
    pub lines: Vec<String>,
    /// The test first failed after the agent had changed code. So the test may have been adapted to an intended change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub follows_own_code: bool,
}

impl Weakening {
    /// As in "test_a was skipped".
    pub fn describe(&self) -> Message {
        msg!("%{test} was %{how}", test = self.test, how = self.how)
    }

    /// Whether a later change undoes this edit.
    pub fn is_undone_by(&self, change: &Change) -> bool {
        let is_reversed = |line: &String| {
            let (sign, text) = line.split_at(1);
            let mut texts =
                change.hunks.iter().map(|hunk| if sign == "+" { &hunk.old_text } else { &hunk.new_text });
            texts.any(|side| side.lines().any(|other| one_line(other, 200) == text.trim()))
        };
        match self.lines.first() {
            Some(first) => change.path == self.path && is_reversed(first),
            None => change.path == self.path && change.after.is_some(),
        }
    }
}
