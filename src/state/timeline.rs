//! The run's latest calls in order, with the outcome of each, and figures over all calls.

use std::collections::{BTreeMap, BTreeSet};

use crate::facts::{Action, Call, CallId, Decision, Waste, push_bounded};
use crate::text::{Message, one_line};

const KEPT_ITEMS: usize = 2_000;
const RECENT_ITEMS: usize = 30;
const KEPT_DURATIONS: usize = 100_000;

#[derive(Debug, Clone, PartialEq)]
pub enum TimelineItem {
    Call(Box<CallRecord>),
    Refused(String),
    /// The start of a later prompt of the person's.
    Prompt(String),
    /// The answer to the pause with this number.
    Decided(u32, Decision),
    Mark(Message),
}

#[derive(Debug, Clone, PartialEq)]
pub struct CallRecord {
    /// After the call has finished, this keeps only what is needed to show the call.
    pub call: Call,
    /// The run's step that the call belongs to.
    pub step: u64,
    /// On the working clock, in milliseconds.
    pub started_at: u64,
    pub finished_at: Option<u64>,
    pub succeeded: Option<bool>,
    pub finding: Option<CheckOutcome>,
    pub waste: Option<Waste>,
}

/// What a check showed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CheckOutcome {
    Passed,
    Failed { retries: u64 },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Timeline {
    /// The latest calls from before we attached.
    pub earlier_calls: Vec<String>,
    pub items: Vec<TimelineItem>,
    /// Calls other than plans and polls.
    pub actions: u64,
    pub waste: BTreeMap<Waste, u64>,
    succeeded: u64,
    failed: u64,
    /// In milliseconds. A step lasts from the end of the one before, so it includes the model's thinking.
    step_durations: Vec<u64>,
    last_finish: u64,
    items_pushed: usize,
}

impl CallRecord {
    /// The outcome of the call, in a word or two.
    pub fn outcome(&self) -> &'static str {
        match (self.finding, self.waste, self.succeeded) {
            (Some(CheckOutcome::Failed { retries: 0 }), None, _) => tr!("failed"),
            (Some(CheckOutcome::Failed { retries: 1.. }), ..) => tr!("failed again"),
            (_, Some(Waste::RepeatedSearch | Waste::RepeatedTest), _) => tr!("repeat"),
            (_, Some(Waste::InvalidAttempt), Some(true)) if self.call.action == Action::Edit => tr!("undone"),
            (_, Some(Waste::InvalidAttempt), _) => tr!("invalid"),
            (_, Some(Waste::UnrelatedChange), _) => tr!("unrelated"),
            (Some(CheckOutcome::Passed), ..) => tr!("passed"),
            (None, None, Some(false)) if self.call.action != Action::Read => tr!("error"),
            (None, None, _) => "",
        }
    }
}

impl Timeline {
    /// The calls that were recently repeated with the same result, each once.
    pub fn repeated_calls(&self) -> BTreeSet<String> {
        let repeated = self.items.iter().rev().take(RECENT_ITEMS).filter_map(|item| match item {
            TimelineItem::Call(record)
                if matches!(record.waste, Some(Waste::RepeatedSearch | Waste::RepeatedTest)) =>
            {
                Some(&record.call)
            }
            _ => None,
        });
        repeated.map(|call| one_line(&call.description().english(), 100)).collect()
    }

    /// Whether the earliest items have been dropped.
    pub fn is_partial(&self) -> bool {
        self.items_pushed > self.items.len()
    }

    pub fn effective_actions(&self) -> u64 {
        self.actions.saturating_sub(self.waste.values().sum())
    }

    pub fn effective_rate(&self) -> Option<f64> {
        (self.actions > 0).then(|| self.effective_actions() as f64 / self.actions as f64)
    }

    /// The share of calls that their tool reported as successful, among the calls that have a known result.
    pub fn success_rate(&self) -> Option<f64> {
        let known = self.succeeded + self.failed;
        (known > 0).then(|| self.succeeded as f64 / known as f64)
    }

    /// The median and the longest, in milliseconds.
    pub fn step_durations(&self) -> Option<(u64, u64)> {
        let mut durations = self.step_durations.clone();
        let longest = *durations.iter().max()?;
        let middle = durations.len() / 2;
        Some((*durations.select_nth_unstable(middle).1, longest))
    }

    pub fn start(&mut self, call: &Call, step: u64, is_new_step: bool, started_at: u64) {
        self.actions += u64::from(call.is_action());
        if is_new_step {
            push_bounded(&mut self.step_durations, 0, KEPT_DURATIONS);
        }
        let record = CallRecord {
            call: call.clone(),
            step,
            started_at,
            finished_at: None,
            succeeded: None,
            finding: None,
            waste: None,
        };
        self.push(TimelineItem::Call(Box::new(record)));
    }

    pub fn finish(&mut self, id: &CallId, succeeded: Option<bool>, at: u64) {
        self.succeeded += u64::from(succeeded == Some(true));
        self.failed += u64::from(succeeded == Some(false));
        if let Some(duration) = self.step_durations.last_mut() {
            *duration =
                duration.saturating_add(at.saturating_sub(std::mem::replace(&mut self.last_finish, at)));
        }
        if let Some(record) = self.call_mut(id) {
            record.finished_at = Some(at);
            record.succeeded = succeeded;
            // These fields can be large, and no view shows them.
            record.call.commands = Vec::new();
            record.call.also_touches = Vec::new();
            record.call.plan = Vec::new();
            record.call.check = None;
        }
    }

    /// The call did not run after all, so it is shown like a call that we refused.
    pub fn decline(&mut self, id: &CallId) {
        for item in self.items.iter_mut().rev() {
            if let TimelineItem::Call(record) = item
                && record.call.id == *id
            {
                self.actions -= u64::from(record.call.is_action());
                *item = TimelineItem::Refused(record.call.title());
                return;
            }
        }
    }

    /// Notes what a call found, and returns its step.
    pub fn find(&mut self, id: &CallId, finding: CheckOutcome) -> Option<u64> {
        let record = self.call_mut(id)?;
        record.finding = Some(finding);
        Some(record.step)
    }

    /// A call's command, if the command only runs a test and was stored whole.
    pub fn command_of(&mut self, id: &CallId) -> Option<String> {
        let call = &self.call_mut(id)?.call;
        (call.action == Action::Test && call.side_effects.is_empty() && !call.is_subject_altered)
            .then(|| call.subject.clone())
    }

    /// A call is wasted once, for its first reason.
    pub fn note_waste(&mut self, id: &CallId, waste: Waste) {
        if let Some(record) =
            self.call_mut(id).filter(|record| record.waste.is_none() && record.call.is_action())
        {
            record.waste = Some(waste);
            *self.waste.entry(waste).or_default() += 1;
        }
    }

    pub fn push(&mut self, item: TimelineItem) {
        self.items_pushed += 1;
        push_bounded(&mut self.items, item, KEPT_ITEMS);
    }

    fn call_mut(&mut self, id: &CallId) -> Option<&mut CallRecord> {
        self.items.iter_mut().rev().find_map(|item| match item {
            TimelineItem::Call(record) if record.call.id == *id => Some(&mut **record),
            _ => None,
        })
    }
}
