//! A slice of the shared caps, lent to a run on a worker. A worker that is cut off can spend no more than its slice.

use serde::{Deserialize, Serialize};

use super::{Amounts, Counter, Limits};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Loan {
    /// Each loan replaces the run's loans with lower numbers.
    pub number: u64,
    /// The totals that the run may reach, with all that it has spent before.
    pub up_to: Limits,
    /// A slice of a daily cap ends with its day. In milliseconds since the epoch.
    pub until: Option<u64>,
}

impl Loan {
    /// What a run that has spent so much may still spend. A counter that is not lent has nothing left.
    pub fn left(&self, counter: Counter, spent: u64) -> u64 {
        self.up_to.get(counter).unwrap_or(0).saturating_sub(spent)
    }

    pub fn has_expired(&self, now: u64) -> bool {
        self.until.is_some_and(|until| now >= until)
    }
}

/// A run has given back what is left of a loan, and spends nothing until it has a later loan.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ReturnedLoan {
    pub number: u64,
    /// What the run must get in order to go on. For tokens, cost and requests, 1 stands for one response.
    pub needed: Amounts,
}
