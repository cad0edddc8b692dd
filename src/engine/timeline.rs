//! The run's calls in order, with what came of each.

use crate::evidence::Check;
use crate::journal::{Call, CallId};

#[derive(Debug, Clone, PartialEq)]
pub enum Moment {
    Call(Box<MadeCall>),
    Refused(String),
    /// A decision, or the start of a task.
    Mark(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct MadeCall {
    pub call: Call,
    /// The run's step that it belongs to.
    pub step: u64,
    pub started_at: u64,
    pub finished_at: Option<u64>,
    pub succeeded: Option<bool>,
    pub finding: Option<Finding>,
}

/// What a check showed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Finding {
    Passed { tests: Option<u32> },
    Failed { retries: u64 },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Timeline {
    pub moments: Vec<Moment>,
}

impl Timeline {
    pub fn calls(&self) -> impl DoubleEndedIterator<Item = &MadeCall> {
        self.moments.iter().filter_map(|moment| match moment {
            Moment::Call(made) => Some(&**made),
            _ => None,
        })
    }

    pub fn has_passed(&self, check: &Check) -> bool {
        self.calls().any(|made| {
            matches!(made.finding, Some(Finding::Passed { .. }))
                && made.call.check.as_ref().is_some_and(|passed| passed.is_same(check))
        })
    }

    pub(super) fn start(&mut self, call: &Call, step: u64, started_at: u64) {
        let made = MadeCall {
            call: call.clone(),
            step,
            started_at,
            finished_at: None,
            succeeded: None,
            finding: None,
        };
        self.moments.push(Moment::Call(Box::new(made)));
    }

    pub(super) fn finish(&mut self, id: &CallId, succeeded: Option<bool>, at: u64) {
        if let Some(made) = self.call_mut(id) {
            made.finished_at = Some(at);
            made.succeeded = succeeded;
        }
    }

    /// Notes what a call found, and returns its step.
    pub(super) fn find(&mut self, id: &CallId, finding: Finding) -> u64 {
        self.call_mut(id).map_or(0, |made| {
            made.finding = Some(finding);
            made.step
        })
    }

    pub(super) fn refuse(&mut self, call: &Call) {
        self.moments.push(Moment::Refused(call.title()));
    }

    pub(super) fn mark(&mut self, text: String) {
        self.moments.push(Moment::Mark(text));
    }

    fn call_mut(&mut self, id: &CallId) -> Option<&mut MadeCall> {
        self.moments.iter_mut().rev().find_map(|moment| match moment {
            Moment::Call(made) if made.call.id == *id => Some(&mut **made),
            _ => None,
        })
    }
}
