//! `costly_wait`: each poll of a job sends the whole conversation to the model again.

use std::collections::BTreeSet;

use super::Finding;
use crate::facts::{Action, Call, Counter, Signal, ThreadId};

/// Cached input counts too, since a subscription's quota and a bill both charge for it.
const INPUT_TOKENS: u64 = 3_000_000;

#[derive(Default)]
pub struct CostlyWaitDetector {
    /// The threads whose latest call was a poll.
    polling: BTreeSet<ThreadId>,
    /// The responses that followed a poll in this task, and their input.
    responses: u64,
    input: u64,
}

impl CostlyWaitDetector {
    pub fn on_call(&mut self, call: &Call) {
        if call.action == Action::Poll {
            self.polling.insert(call.thread.clone());
        } else {
            self.polling.remove(&call.thread);
        }
    }

    /// Reports once in a task. After that, `limits.requests` ends the waiting.
    pub fn on_response(&mut self, thread: &ThreadId, input: u64) -> Option<Finding> {
        if self.input >= INPUT_TOKENS || !self.polling.contains(thread) {
            return None;
        }
        self.responses += 1;
        self.input = self.input.saturating_add(input);
        (self.input >= INPUT_TOKENS).then(|| {
            let message = format!(
                "Costly wait: the agent has asked {} times whether a job is done, and that has sent {} tokens to the \
                 model again. Tell it to wait longer between checks.",
                self.responses,
                Counter::Tokens.format(self.input)
            );
            Finding::signal(Signal::CostlyWait, message)
        })
    }
}
