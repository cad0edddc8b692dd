//! Follows a log's turns, and decides which of its silences were work.
//!
//! A live run sees a permission prompt, and sees whether a command is busy. A log shows neither, so a silence is
//! judged by the call that was open and by the event that ends the silence.

use std::collections::BTreeSet;
use std::time::Duration;

use super::read::Event;
use crate::facts::{Action, Call, CallId, Finality, Observation, Pace, ThreadId};

/// A longer silence in a log is taken for a wait on a person, or a sleep.
const LONGEST_WORK: Duration = Duration::from_mins(20);
/// A read or an edit that takes longer than this has waited for the person's permission.
const LONGEST_QUICK_CALL: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct Turn {
    pub is_open: bool,
    /// The main thread's latest act was a message, and not a call.
    pub has_answered: bool,
    /// The sub-agents that have made a call. Their logs seldom mark their end.
    pub subagents: BTreeSet<ThreadId>,
    /// The latest call, until its result comes.
    open_call: Option<(CallId, OpenCall)>,
    /// The calls whose sub-agents are at work. A sub-agent's log is read only at that call's result, or is missing.
    delegations: BTreeSet<CallId>,
    /// The time since the latest event.
    silence: Duration,
}

enum OpenCall {
    Quick,
    Slow,
}

/// A silence in which the agent worked.
pub struct Work {
    pub time: Duration,
    /// A call was running, and nothing shows that the call hung.
    pub is_busy: bool,
}

impl Turn {
    pub fn on_gap(&mut self, gap: Duration) {
        if gap <= LONGEST_WORK {
            self.silence += gap;
        }
    }

    /// Ends the silence before `event`. `None` if the agent was idle, or waited for a person.
    pub fn take_work_before(&mut self, event: &Event) -> Option<Work> {
        let time = std::mem::take(&mut self.silence);
        let (has_waited, was_ended) = match event {
            Event::Observed(Observation::Prompt(_) | Observation::PermissionAnswered) => (true, false),
            Event::Observed(Observation::Result(result)) => {
                (result.finality == Finality::Declined, result.finality == Finality::Interrupted)
            }
            _ => (false, false),
        };
        let has_asked = matches!(self.open_call, Some((_, OpenCall::Quick))) && time > LONGEST_QUICK_CALL;
        let is_busy = (self.open_call.is_some() && !was_ended) || !self.delegations.is_empty();
        (self.is_open && !has_waited && !has_asked).then_some(Work { time, is_busy })
    }

    pub fn observe(&mut self, observation: &Observation) {
        match observation {
            Observation::Prompt(_) => self.go_on(false),
            Observation::Said { thread, .. } if thread.is_main() => self.go_on(true),
            Observation::Call(call) => {
                if call.thread.is_main() {
                    self.go_on(false);
                } else {
                    self.subagents.insert(call.thread.clone());
                }
                if call.action == Action::Delegate {
                    self.delegations.insert(call.id.clone());
                }
                let kind = if is_quick(call) { OpenCall::Quick } else { OpenCall::Slow };
                self.open_call = Some((call.id.clone(), kind));
            }
            Observation::Result(result) => {
                self.open_call.take_if(|(id, _)| *id == result.id);
                self.delegations.remove(&result.id);
            }
            Observation::TurnEnded(Some(thread)) => _ = self.subagents.remove(thread),
            _ => {}
        }
    }

    fn go_on(&mut self, has_answered: bool) {
        self.is_open = true;
        self.has_answered = has_answered;
    }
}

fn is_quick(call: &Call) -> bool {
    if call.is_shell {
        call.pace() == Pace::Brief
    } else {
        matches!(call.action, Action::Read | Action::Edit | Action::Plan)
    }
}
