//! On a worker, a run spends only what the plan's machine has lent it. Without a loan, its agent is frozen.

use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use anyhow::Result;
use rustix::process::Signal;

use super::{Event, Supervisor};
use crate::engine::{Input, OtherRuns, Stop};
use crate::facts::{Amounts, Limits, Record, ReturnedLoan};
use crate::host::protocol::Control;
use crate::host::{Terms, wall_clock};
use crate::journal::{RunDir, SideFile};

const POLL: Duration = Duration::from_millis(10);
/// After this wait the run stops, so that a forgotten plan leaves no processes. Its plan can still resume it.
const LONGEST_WAIT: Duration = Duration::from_hours(24);

pub struct Borrower {
    terms: Terms,
    /// Whether what was left of the loan in `terms` has gone back.
    has_returned: bool,
    has_asked: bool,
    /// A request to stop has come. It must not wait for a loan.
    pub is_stopping: bool,
}

impl Borrower {
    /// `None` if the run shares no cap with runs on another machine.
    pub fn of(dir: &RunDir) -> Result<Option<Self>> {
        let terms = Terms::exists_in(dir).then(|| Terms::read(dir)).transpose()?;
        Ok(terms.map(|terms| Self { terms, has_returned: false, has_asked: false, is_stopping: false }))
    }

    /// Returns whether a later loan has come. A link that was cut may still deliver an earlier loan.
    fn read_terms(&mut self, dir: &RunDir) -> bool {
        let known = self.terms.loan.number;
        let Some(terms) = Terms::read(dir).ok().filter(|terms| terms.loan.number >= known) else {
            return false;
        };
        self.terms = terms;
        self.terms.loan.number > known
    }

    fn other_runs(&self) -> OtherRuns {
        let mut loan = self.terms.loan.clone();
        if self.has_returned {
            loan.up_to = Limits::default();
        }
        OtherRuns { loan: Some(loan), ..self.terms.others.clone() }
    }
}

impl Supervisor {
    /// Returns once the loan covers these inputs, or with a request to stop among them.
    pub(super) fn cover_by_loan(&mut self, borrower: &mut Borrower, inputs: &mut Vec<Input>) -> Result<()> {
        let is_stopping =
            inputs.iter().any(|it| matches!(it, Input::StopRequested(_) | Input::AgentExited(_)));
        if is_stopping || borrower.is_stopping || self.engine.state().ending.is_some() {
            return Ok(());
        }
        if !std::mem::replace(&mut borrower.has_asked, true) {
            self.return_loan(borrower, Amounts::default())?;
        }
        self.take_any_later_loan(borrower)?;
        if self.engine.state().open_pause().is_some() {
            // A pause may last for hours, and other runs must not wait for that.
            if !borrower.has_returned {
                self.return_loan(borrower, Amounts::default())?;
            }
            self.engine.set_other_runs(borrower.other_runs());
            return Ok(());
        }
        loop {
            if borrower.has_returned
                && let Some(stop) = self.wait_for_loan(borrower)?
            {
                inputs.push(Input::StopRequested(stop));
                return Ok(());
            }
            self.engine.set_other_runs(borrower.other_runs());
            match self.engine.need_beyond_loan(inputs, wall_clock()) {
                Some(needed) => self.return_loan(borrower, needed)?,
                None => return Ok(()),
            }
        }
    }

    fn return_loan(&mut self, borrower: &mut Borrower, needed: Amounts) -> Result<()> {
        borrower.has_returned = true;
        self.record(Record::LoanReturned(ReturnedLoan { number: borrower.terms.loan.number, needed }))
    }

    fn take_any_later_loan(&mut self, borrower: &mut Borrower) -> Result<()> {
        if borrower.read_terms(&self.side_files.dir) && std::mem::take(&mut borrower.has_returned) {
            self.record(Record::LoanTaken)?;
        }
        Ok(())
    }

    /// The agent stays frozen if the wait ends with a stop.
    fn wait_for_loan(&mut self, borrower: &mut Borrower) -> Result<Option<Stop>> {
        let mut wait = self.begin_wait();
        let began = wait.began;
        let mut stop = None;
        while borrower.has_returned && stop.is_none() {
            match self.inbox.receiver.recv_timeout(POLL) {
                Ok(Event::Signal(signal) | Event::Control(Control::Signalled(signal), _)) => {
                    stop = Some(Stop::for_signal(signal));
                }
                Ok(Event::Control(Control::Stop, _)) => {
                    stop = Some(Stop::because(msg!("A person stopped the run.")));
                }
                Ok(Event::Control(_, reply)) => {
                    let _ = reply.send(Err(tr!("the run waits for its share of the budget").to_owned()));
                }
                Ok(event) => self.inbox.deferred.push_back(event),
                Err(RecvTimeoutError::Timeout) if began.elapsed() < LONGEST_WAIT => {}
                Err(_) => stop = Some(Stop::for_signal(Signal::TERM.as_raw())),
            }
            self.hold_agent(&mut wait);
            self.take_any_later_loan(borrower)?;
        }
        self.end_wait(wait, stop.is_none());
        // The wait does not count as working time.
        self.started += began.elapsed();
        Ok(stop)
    }
}
