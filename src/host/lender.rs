//! Lends slices of the shared caps to a plan's runs on workers.
//!
//! A loan is stored beside the run's journal before it is sent. So every host here counts the loan, and it still
//! counts after the scheduler has died.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::other_runs::OtherRunsWatch;
use super::{PlanCeiling, wall_clock};
use crate::engine::OtherRuns;
use crate::facts::{Amounts, Counter, Limits, Loan};
use crate::journal::{Contact, OpenLoan, RunDir, SideFile};
use crate::os::Durability;
use crate::state::StoredRun;

/// All that a run on a worker knows of the shared caps: the others' figures, and its loan.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub others: OtherRuns,
    pub loan: Loan,
}

impl SideFile for Terms {
    const NAME: &str = "terms.json";
    const DURABILITY: Durability = Durability::Cached;
}

pub struct Lender {
    watch: OtherRunsWatch,
    /// How many runs may hold a loan at once.
    borrowers: u64,
}

impl Lender {
    pub fn new(state_folder: &Path, plan_ceiling: PlanCeiling, borrowers: usize) -> Self {
        let mut watch = OtherRunsWatch::new(state_folder, "", Some(plan_ceiling));
        // A short break in a link must not stop the plan at a cap that is not reached.
        watch.loan_is_used_from = Contact::Overdue;
        Self { watch, borrowers: borrowers as u64 }
    }

    /// The terms with which a run starts or resumes. They lend nothing, so the run asks before it does anything.
    pub fn first_terms(dir: &RunDir) -> Result<Terms> {
        let earlier = if OpenLoan::exists_in(dir) { OpenLoan::read(dir)? } else { OpenLoan::default() };
        let open = OpenLoan { loan: Loan { number: earlier.loan.number + 1, ..Loan::default() }, ..earlier };
        open.write(dir)?;
        Ok(Terms { others: OtherRuns::default(), loan: open.loan })
    }

    /// Takes back the loan of a run whose host has ended. The run's whole journal must be here.
    pub fn settle(dir: &RunDir) -> Result<()> {
        if OpenLoan::exists_in(dir) { Self::first_terms(dir).map(drop) } else { Ok(()) }
    }

    /// The run's terms now, with a new loan if one is due. The inner error is the counter that the plan has used up.
    pub fn terms_for(&mut self, run: &StoredRun, plan_total: &Amounts) -> Result<Result<Terms, Counter>> {
        let state = &run.state;
        let (others, _lock) = self.watch.read(state, true);
        let stored = OpenLoan::read(&run.dir)?;
        let mut loan = stored.loan.clone();
        let is_returned = state.spending.returned_loan.as_ref().is_some_and(|it| it.number == loan.number);
        if is_returned {
            loan.up_to = Limits::default();
        }
        // Until the run has returned its first terms, its journal here may still be that of its earlier host.
        let has_asked = is_returned || !loan.up_to.is_empty();
        if has_asked && state.open_pause().is_none() && state.ending.is_none() {
            match others.lend(state, wall_clock(), &loan, plan_total, self.borrowers) {
                Ok(later) => loan = later.unwrap_or(loan),
                Err(counter) => return Ok(Err(counter)),
            }
        }
        if loan != stored.loan {
            let spent = Counter::ALL.into_iter().map(|counter| (counter, state.total(counter))).collect();
            OpenLoan { loan: loan.clone(), spent }.write(&run.dir)?;
        }
        Ok(Ok(Terms { others, loan }))
    }
}
