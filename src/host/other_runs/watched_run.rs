//! What another run has spent, as far as we have read its journal, and the sums of such runs.

use std::collections::HashMap;
use std::ops::Range;

use crate::engine::{OtherRuns, Sum};
use crate::facts::{Amounts, Counter, Launch, Record};
use crate::journal::{Contact, MirrorStatus, OpenLoan, Reader, RunDir, SideFile};
use crate::state::Spending;

pub struct WatchedRun {
    pub dir: RunDir,
    launch: Box<Launch>,
    spending: Spending,
    /// The tokens that the run has spent since our host started.
    recent_tokens: u64,
    /// `None` once the run's host has ended, so that a day of runs does not keep a day of files open.
    reader: Option<Reader>,
    /// The journal's length when its reader was closed.
    length: u64,
    /// For a run on a worker: its loan, until the loan is settled, and our contact with the worker.
    loan: Option<(OpenLoan, Contact)>,
}

impl WatchedRun {
    /// `None` if the journal cannot be read, or has no first entry yet.
    pub fn open(dir: RunDir) -> Option<Self> {
        let mut reader = Reader::open(&dir.journal()).ok()?;
        let Record::RunStarted(launch) = reader.next_entry().ok()??.record else { return None };
        Some(Self {
            dir,
            launch,
            spending: Spending::default(),
            recent_tokens: 0,
            reader: Some(reader),
            length: 0,
            loan: None,
        })
    }

    /// The figures of such a run change when the run's host ends.
    pub fn may_hold_reservation_or_loan(&self) -> bool {
        !self.spending.reserved.is_empty() || self.launch.worker().is_some()
    }

    /// Whether the figures stay as they are until the run is resumed.
    pub fn is_final(&self) -> bool {
        self.reader.is_none() && self.loan.is_none()
    }

    /// Whether the run may have changed since its reader was closed.
    pub fn is_outdated(&self, journal_length: u64) -> bool {
        self.reader.is_none() && (self.length != journal_length || self.loan.is_some() || self.dir.is_alive())
    }

    /// Reads the new entries. With `checks_host`, this also notices that the run's host has ended.
    pub fn read(&mut self, recent_since: u64, checks_host: bool) {
        let is_on_worker = self.launch.worker().is_some();
        let Some(reader) = &mut self.reader else { return };
        // Asked before reading, so that the host's last entries are not missed.
        let has_ended = checks_host && !self.dir.is_alive();
        // Read before the journal too. A loan is settled only after all its spending is in the journal.
        if is_on_worker {
            let status = MirrorStatus::read(&self.dir).ok().filter(|_| !has_ended);
            let contact = status.map_or(Contact::Overdue, |status| status.contact);
            let open = OpenLoan::read(&self.dir).ok().filter(|open| !open.loan.up_to.is_empty());
            self.loan = open.map(|open| (open, contact));
        }
        while let Ok(Some(entry)) = reader.next_of_types(Spending::RECORD_TYPES) {
            let tokens = self.spending.apply(&entry).added.get(Counter::Tokens);
            if entry.at >= recent_since {
                self.recent_tokens = self.recent_tokens.saturating_add(tokens);
            }
        }
        if has_ended {
            self.length = reader.length();
            self.reader = None;
            self.spending.close();
        }
    }

    fn add_to(&self, sum: &mut Sum, used: &Amounts) {
        sum.used.add_all(used);
        sum.largest_response.raise_to(&self.spending.largest_response);
        if self.loan.is_none() {
            sum.reserved.add_all(&self.spending.reserved);
        }
    }

    /// A loan covers the run's unanswered requests too.
    fn add_loan_to(&self, sum: &mut Sum, is_used_from: Contact) {
        let Some((open, contact)) = &self.loan else { return };
        let part = if *contact >= is_used_from { &mut sum.lent } else { &mut sum.reserved };
        for (counter, _) in open.loan.up_to.iter() {
            part.add(
                counter,
                open.loan.left(counter, self.spending.total.get(counter).max(open.spent.get(counter))),
            );
        }
    }
}

/// The figures of some runs, in a form that serves a run of any plan and any agent.
#[derive(Clone, Default)]
pub struct Sums {
    pub day: Range<u64>,
    today: Sum,
    raised_daily_caps: Amounts,
    by_plan: HashMap<Option<String>, Sum>,
    recent_tokens_by_agent: HashMap<String, u64>,
}

impl Sums {
    pub fn for_day(day: Range<u64>) -> Self {
        Self { day, ..Self::default() }
    }

    pub fn add(&mut self, run: &WatchedRun, loan_is_used_from: Contact) {
        let start = self.day.start;
        run.add_to(&mut self.today, &run.spending.since(start));
        self.raised_daily_caps.raise_to(&run.spending.raised_daily_caps(start));
        if run.loan.as_ref().is_some_and(|(open, _)| open.loan.until > Some(start)) {
            run.add_loan_to(&mut self.today, loan_is_used_from);
        }
        let plan = self.by_plan.entry(plan_of(&run.launch)).or_default();
        run.add_to(plan, &run.spending.total);
        run.add_loan_to(plan, loan_is_used_from);
        let tokens = self.recent_tokens_by_agent.entry(run.launch.agent.clone()).or_default();
        *tokens = tokens.saturating_add(run.recent_tokens);
    }

    pub fn seen_by(mut self, own: &Launch) -> OtherRuns {
        OtherRuns {
            day: self.day,
            today: self.today,
            raised_daily_caps: self.raised_daily_caps,
            plan: self.by_plan.remove(&plan_of(own)).unwrap_or_default(),
            tokens_of_same_agent: self.recent_tokens_by_agent.remove(&own.agent).unwrap_or(0),
            ..OtherRuns::default()
        }
    }
}

fn plan_of(launch: &Launch) -> Option<String> {
    launch.part_of.as_ref()?.plan.clone()
}
