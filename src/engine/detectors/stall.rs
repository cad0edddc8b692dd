//! `stall`: a working agent does nothing for a long time.

use std::time::Duration;

use super::Finding;
use crate::engine::calls::Calls;
use crate::engine::recorder::{Recorder, milliseconds};
use crate::facts::{Action, Counter, Signal};
use crate::text::excerpt;

#[derive(Default)]
pub struct StallDetector {
    /// On the working clock.
    last_sign_of_life: Duration,
    has_reported: bool,
}

impl StallDetector {
    pub fn on_sign_of_life(&mut self, worked: Duration) {
        self.last_sign_of_life = worked;
        self.has_reported = false;
    }

    pub fn check(&mut self, run: &Recorder, calls: &Calls, is_verifying: bool) -> Option<Finding> {
        let state = run.state();
        let silence = run.worked().saturating_sub(self.last_sign_of_life);
        if self.has_reported || silence < state.budget.signals.stall_after {
            return None;
        }
        let cause = match calls.all().last() {
            Some(call) if call.action == Action::Poll => return None,
            _ if is_verifying => msg!("The done_when command is still running."),
            Some(call) => msg!(
                "Its last call has not returned, and may be waiting for input: %{description}.",
                description = call.description().map_text(&|text| excerpt(text, 120))
            ),
            None if state.launch.has_piped_input && state.task.number == 0 => {
                msg!(
                    "Its stdin is a pipe that is still open, so it is probably waiting for the end of that. Close it, \
                 or add `</dev/null`."
                )
            }
            None if state.task.number == 0 => msg!("It may be waiting for input, or for the network."),
            None => msg!("It is probably waiting for the model."),
        };
        self.has_reported = true;
        let silence = Counter::Time.format(milliseconds(silence));
        Some(Finding::signal(
            Signal::Stall,
            msg!("The agent has done nothing for %{silence}. %{cause}", silence, cause),
        ))
    }
}
