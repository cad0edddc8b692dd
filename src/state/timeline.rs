//! The run's latest calls in order, with what came of each, and figures over all of them.

use std::collections::{BTreeMap, BTreeSet};

use crate::facts::{Action, Call, CallId, Decision, Waste, push_bounded};
use crate::text::one_line;

const KEPT_MOMENTS: usize = 2_000;
const RECENT_MOMENTS: usize = 30;
const KEPT_DURATIONS: usize = 100_000;

#[derive(Debug, Clone, PartialEq)]
pub enum TimelineItem {
    Call(Box<CallRecord>),
    Refused(String),
    /// The answer to the pause with this number.
    Decided(u32, Decision),
    Mark(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct CallRecord {
    /// Once it has finished, only what is needed to show it.
    pub call: Call,
    /// The run's step that it belongs to.
    pub step: u64,
    /// On the working clock, in milliseconds.
    pub started_at: u64,
    pub finished_at: Option<u64>,
    pub succeeded: Option<bool>,
    pub finding: Option<Finding>,
    pub waste: Option<Waste>,
}

/// What a check showed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Finding {
    Passed,
    Failed { retries: u64 },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Timeline {
    /// The latest calls from before we attached.
    pub earlier_calls: Vec<String>,
    pub moments: Vec<TimelineItem>,
    /// Calls other than plans and polls.
    pub actions: u64,
    pub waste: BTreeMap<Waste, u64>,
    succeeded: u64,
    failed: u64,
    /// In milliseconds. A step lasts from the end of the one before, so it includes the model's thinking.
    step_durations: Vec<u64>,
    last_finish: u64,
    moments_pushed: usize,
}

impl CallRecord {
    /// What came of it, in a word or two.
    pub fn outcome(&self) -> &'static str {
        match (self.finding, self.waste, self.succeeded) {
            (Some(Finding::Failed { retries: 0 }), None, _) => "failed",
            (Some(Finding::Failed { retries: 1.. }), ..) => "failed again",
            (_, Some(Waste::RepeatedSearch | Waste::RepeatedTest), _) => "repeat",
            (_, Some(Waste::InvalidAttempt), Some(true)) if self.call.action == Action::Edit => "undone",
            (_, Some(Waste::InvalidAttempt), _) => "invalid",
            (_, Some(Waste::UnrelatedChange), _) => "unrelated",
            (Some(Finding::Passed), ..) => "passed",
            (None, None, Some(false)) if self.call.action != Action::Read => "error",
            (None, None, _) => "",
        }
    }
}

impl Timeline {
    /// The calls that were lately repeated to no purpose, each once.
    pub fn repeated_calls(&self) -> BTreeSet<String> {
        let repeated = self.moments.iter().rev().take(RECENT_MOMENTS).filter_map(|moment| match moment {
            TimelineItem::Call(made)
                if matches!(made.waste, Some(Waste::RepeatedSearch | Waste::RepeatedTest)) =>
            {
                Some(&made.call)
            }
            _ => None,
        });
        repeated.map(|call| one_line(&call.description(), 100)).collect()
    }

    /// Whether its earliest moments have been dropped.
    pub fn is_partial(&self) -> bool {
        self.moments_pushed > self.moments.len()
    }

    pub fn effective_actions(&self) -> u64 {
        self.actions.saturating_sub(self.waste.values().sum())
    }

    pub fn effective_rate(&self) -> Option<f64> {
        (self.actions > 0).then(|| self.effective_actions() as f64 / self.actions as f64)
    }

    /// The share of calls that their tool reported as successful, among those where it said.
    pub fn success_rate(&self) -> Option<f64> {
        Some(self.succeeded + self.failed)
            .filter(|known| *known > 0)
            .map(|known| self.succeeded as f64 / known as f64)
    }

    /// The median and the longest, in milliseconds.
    pub fn step_durations(&self) -> Option<(u64, u64)> {
        let mut durations = self.step_durations.clone();
        let (longest, middle) = (*durations.iter().max()?, durations.len() / 2);
        Some((*durations.select_nth_unstable(middle).1, longest))
    }

    pub fn start(&mut self, call: &Call, step: u64, is_new_step: bool, started_at: u64) {
        self.actions += u64::from(call.is_action());
        if is_new_step {
            push_bounded(&mut self.step_durations, 0, KEPT_DURATIONS);
        }
        let made = CallRecord {
            call: call.clone(),
            step,
            started_at,
            finished_at: None,
            succeeded: None,
            finding: None,
            waste: None,
        };
        self.push(TimelineItem::Call(Box::new(made)));
    }

    pub fn finish(&mut self, id: &CallId, succeeded: Option<bool>, at: u64) {
        self.succeeded += u64::from(succeeded == Some(true));
        self.failed += u64::from(succeeded == Some(false));
        if let Some(duration) = self.step_durations.last_mut() {
            *duration =
                duration.saturating_add(at.saturating_sub(std::mem::replace(&mut self.last_finish, at)));
        }
        if let Some(made) = self.call_mut(id) {
            (made.finished_at, made.succeeded) = (Some(at), succeeded);
            // These can be long, and nothing shows them.
            let call = &mut made.call;
            (call.commands, call.also_touches, call.plan, call.check) = Default::default();
        }
    }

    /// Notes what a call found, and returns its step.
    pub fn find(&mut self, id: &CallId, finding: Finding) -> Option<u64> {
        let made = self.call_mut(id)?;
        made.finding = Some(finding);
        Some(made.step)
    }

    /// A call's command, if it is only a test, and was stored whole.
    pub fn command_of(&mut self, id: &CallId) -> Option<String> {
        let call = &self.call_mut(id)?.call;
        (call.action == Action::Test && call.side_effects.is_empty() && !call.subject.contains('…'))
            .then(|| call.subject.clone())
    }

    /// A call is wasted once, for its first reason.
    pub fn note_waste(&mut self, id: &CallId, waste: Waste) {
        if let Some(made) = self.call_mut(id).filter(|made| made.waste.is_none() && made.call.is_action()) {
            made.waste = Some(waste);
            *self.waste.entry(waste).or_default() += 1;
        }
    }

    pub fn push(&mut self, moment: TimelineItem) {
        self.moments_pushed += 1;
        push_bounded(&mut self.moments, moment, KEPT_MOMENTS);
    }

    fn call_mut(&mut self, id: &CallId) -> Option<&mut CallRecord> {
        self.moments.iter_mut().rev().find_map(|moment| match moment {
            TimelineItem::Call(made) if made.call.id == *id => Some(&mut **made),
            _ => None,
        })
    }
}
