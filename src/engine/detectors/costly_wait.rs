//! `costly_wait`: each poll of a job sends the whole conversation to the model again.

use super::Finding;
use crate::facts::{Action, Call, CallId, Counter, Recent, Signal, ThreadId};

/// Cached input counts too, since a subscription's quota and a bill both charge for it.
const INPUT_TOKENS: u64 = 3_000_000;

#[derive(Default)]
pub struct CostlyWaitDetector {
    /// The threads that have polled, and have only read since.
    waits: Recent<ThreadId, Wait>,
    /// The responses that followed a repeated poll in this task, and their input.
    responses: u64,
    input: u64,
}

struct Wait {
    /// Any job needs one poll for its result, so only the later polls are waste.
    first_poll: CallId,
    /// The thread's latest call was one of the later polls.
    is_repeating: bool,
}

impl CostlyWaitDetector {
    pub fn on_call(&mut self, call: &Call) {
        let first_poll = match (self.waits.remove(&call.thread), call.action) {
            (Some(wait), Action::Poll | Action::Read) => wait.first_poll,
            (None, Action::Poll) => call.id.clone(),
            _ => return,
        };
        let is_repeating = call.action == Action::Poll && call.id != first_poll;
        self.waits.insert(call.thread.clone(), Wait { first_poll, is_repeating });
    }

    /// Reports once in a task. After that, `limits.requests` ends the waiting.
    pub fn on_response(&mut self, thread: &ThreadId, input: u64) -> Option<Finding> {
        if self.input >= INPUT_TOKENS || !self.waits.get(thread).is_some_and(|wait| wait.is_repeating) {
            return None;
        }
        self.responses += 1;
        self.input = self.input.saturating_add(input);
        (self.input >= INPUT_TOKENS).then(|| {
            let message = msg!("Waiting is costly: the agent has checked on a job %{responses} times, and that has sent %{input} tokens to the \
                 model again. Tell it to wait longer between checks.", responses = self.responses, input = Counter::Tokens.format(self.input));
            Finding::signal(Signal::CostlyWait, message)
        })
    }
}
